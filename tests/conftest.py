"""Fixtures for every test."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import spkd  # turns library telemetry off before any test imports those libraries
from harness.needs import need
from harness.running import Daemon
from spkd import demo
from tests.command import finish, start

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_installation(tmp_path_factory):
    """No test, and no process that it starts, sees the settings or voices of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for variable in list(os.environ):
            if variable.startswith("SPKD_") and variable != "SPKD_TEST_DATA":
                patch.delenv(variable)
        patch.setenv("SPKD_HOME", folder)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def home(monkeypatch):
    """An empty SPKD_HOME, on a path short enough for sockets."""
    folder = Path(tempfile.mkdtemp(prefix="spkd-"))
    monkeypatch.setenv("SPKD_HOME", str(folder))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def _enrolled_store(tmp_path_factory):
    voices = spkd.Voices(tmp_path_factory.mktemp("enrolled"))
    for name in ("Linda", "John"):
        voices.enroll(name, demo.enrolment(name))
    voices.recogniser()
    return voices.home.data / "voices.db"


@pytest.fixture
def enrolled(home, _enrolled_store):
    """`home` with the bundled voices Linda and John in it. Cori is a stranger."""
    shutil.copy(_enrolled_store, home)
    return home


@pytest.fixture
def daemon(enrolled):
    with Daemon(enrolled) as running:
        yield running


def _test_data(part):
    root = os.environ.get("SPKD_TEST_DATA")
    need(root and Path(root, part).exists(), f"$SPKD_TEST_DATA/{part}")
    return Path(root, part).resolve()


@pytest.fixture(scope="session")
def speech():
    """Real speech: enroll/SPEAKER/, test/SPEAKER/, noise/, rooms/ and not-speech/."""
    return _test_data("speech/dev")


@pytest.fixture(scope="session")
def model():
    """A real neural speaker model."""
    return _test_data("models/campplus-zh-en.onnx")


@pytest.fixture(scope="session")
def segmentation(tmp_path_factory):
    """The segmentation model, from the real hub. Only tests that were asked to download it."""
    need(os.environ.get("TEST_DOWNLOADS") == "1", "TEST_DOWNLOADS=1, to reach the model hub")
    folder = tmp_path_factory.mktemp("segmentation")
    done = finish(start("model", "pull", "segmentation", env=os.environ | {"SPKD_HOME": folder}))
    assert done.status == 0, done.err
    return folder / "models" / "segmentation.onnx"


@pytest.fixture
def other_model(model, tmp_path):
    """The same network and size with some weights of its last layer zeroed."""
    data = bytearray(model.read_bytes())
    data[-300_000:-100_000] = bytes(200_000)
    (tmp_path / "other.onnx").write_bytes(data)
    return tmp_path / "other.onnx"
