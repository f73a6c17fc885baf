import pytest

from harness.home_assistant import Mosquitto, Watcher


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture
def watcher(broker):
    with Watcher(broker) as watcher:
        yield watcher
