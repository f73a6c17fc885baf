import shutil
import tempfile

import pytest

from harness.running import Daemon


@pytest.fixture(scope="module")
def shared(_enrolled_store):
    """`daemon` for a whole file, whose tests change no voice and use stream names of their own."""
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder:
        shutil.copy(_enrolled_store, folder)
        with Daemon(folder) as running:
            yield running
            assert running.stop() == 0
