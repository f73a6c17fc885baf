import shutil
import tempfile

import pytest

from harness.api import Api
from harness.running import Daemon, free_port


@pytest.fixture(scope="session")
def served(_enrolled_store):
    """One daemon with the API for all these tests, each of which leaves the voices as they were."""
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder:
        shutil.copy(_enrolled_store, folder)
        with Daemon(folder, "--http", free_port()) as daemon:
            yield daemon
            assert daemon.stop() == 0
            assert not daemon.logs("request failed")


@pytest.fixture
def api(served, monkeypatch):
    monkeypatch.setenv("SPKD_HOME", str(served.home.data))
    with Api(served) as api:
        yield api


@pytest.fixture
def manager(served, api):
    with Api(served, ["send", "listen", "manage"]) as manager:
        yield manager
    served.control.resume()
    for speaker in served.control.speakers():
        if speaker["name"] not in ("John", "Linda"):
            served.control.forget(speaker["name"])
