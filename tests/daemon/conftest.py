import shutil
import tempfile

import pytest

from tests.running import Daemon


@pytest.fixture
def daemon(enrolled):
    """A daemon of this test's own, which knows Linda and John."""
    with Daemon(enrolled) as running:
        yield running


@pytest.fixture(scope="module")
def shared(_enrolled_store):
    """The same for a whole file. Its tests change no voice, and use stream names of their own."""
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder:
        shutil.copy(_enrolled_store, folder)
        with Daemon(folder) as running:
            yield running
            assert running.stop() == 0
            assert "Traceback" not in running.stderr()
