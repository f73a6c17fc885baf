"""Fixtures for every test."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import spkd  # noqa: F401  (turns library telemetry off before any test imports those libraries)
from tests.needs import need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_installation():
    """No test, and no process that it starts, sees the settings or voices of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for variable in list(os.environ):
            if variable.startswith("SPKD_") and variable != "SPKD_TEST_DATA":
                patch.delenv(variable)
        patch.setenv("SPKD_HOME", folder)
        yield


@pytest.fixture
def home(monkeypatch):
    """An empty SPKD_HOME, on a path short enough for sockets."""
    folder = Path(tempfile.mkdtemp(prefix="spkd-"))
    monkeypatch.setenv("SPKD_HOME", str(folder))
    yield folder
    shutil.rmtree(folder)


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
