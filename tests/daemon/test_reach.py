"""A command reaches the daemon that holds its store, wherever its sockets are, or it fails."""

import shutil

import pytest

from harness.running import PATIENCE_S, Daemon, free_port
from spkd_client import Control, Sender, home
from tests import clips
from tests.command import run
from tests.daemon.peers import named


@pytest.fixture
def session(enrolled, monkeypatch):
    """A login shell's environment, whose voices are in `enrolled/spkd`."""
    (enrolled / "spkd").mkdir()
    (enrolled / "voices.db").rename(enrolled / "spkd/voices.db")
    (runtime := enrolled / "session").mkdir()
    monkeypatch.delenv("SPKD_HOME")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(enrolled))
    monkeypatch.setenv("XDG_DATA_HOME", str(enrolled))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(runtime))
    monkeypatch.setattr(home, "_START_OR_STOP_S", 0.2)
    monkeypatch.chdir(enrolled)
    return runtime


def serving(session, **env):
    listen = f"127.0.0.1:{free_port()}"
    return Daemon(session.parent / "spkd", "--listen", listen, env={"SPKD_HOME": "", **env})


def test_commands_reach_a_daemon_that_was_started_outside_the_session(session):
    with serving(session, XDG_RUNTIME_DIR=str(session / "missing")) as daemon:
        assert not list(session.iterdir())
        assert run("node", "add", "hall").status == 0
        with Sender("hall", credentials="hall.key") as node, Sender("local") as local:
            node.wait(PATIENCE_S)
            assert node.send(clips.talk("John", 1)) and local.send(bytes(3200))
            assert run("node", "revoke", "hall").status == 0
            assert daemon.stream("hall") is None
        assert run("speakers", "forget", "John", "--yes").status == 0
        assert named(daemon, "John") is None


def test_commands_fail_when_the_daemons_sockets_are_gone(session):
    with serving(session) as daemon:
        assert run("node", "add", "hall").status == 0
        shutil.rmtree(session)
        for command in ("node revoke hall", "node add b", "speakers forget John --yes", "pause"):
            assert f"(process {daemon.process.pid}) has lost" in run(*command.split()).refusal
    assert not Control().is_running()


def test_a_daemon_of_another_store_is_not_taken_for_ours(session, monkeypatch):
    with serving(session):
        monkeypatch.setenv("XDG_DATA_HOME", str(session))
        assert "does not use the voices in" in run("node", "add", "hall").refusal


def test_a_copy_of_a_served_home_does_not_lead_to_its_daemon(shared, home):
    shutil.copy(shared.home.lock, home)
    assert not Control().is_running()
