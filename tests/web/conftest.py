import shutil
import tempfile

import pytest
from playwright.sync_api import sync_playwright

from harness.api import Api
from harness.needs import need
from harness.running import Daemon, free_port
from spkd.dsp import RATE
from tests import clips
from tests.daemon.peers import all_of


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Starts a Chromium whose microphone is a file in which Cori talks."""
    need(program := shutil.which("chromium") or shutil.which("chromium-browser"), "chromium")

    def launch(speed=1):
        file = tmp_path_factory.mktemp("microphone") / "cori.wav"
        clips.write(file, all_of("Cori"), speed * RATE)
        fakes = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={file}"]
        return playwright.chromium.launch(executable_path=program, args=fakes)

    with sync_playwright() as playwright:
        yield launch


@pytest.fixture(scope="module")
def browser(launch):
    return launch()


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
