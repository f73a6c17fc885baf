"""The daemon's own microphone, through PyAudio and a real sound server."""

import os
import subprocess
import time

import pytest

from harness.running import PATIENCE_S, Daemon, events_until, eventually
from harness.virtual_mic import VirtualMic
from spkd import demo
from tests.command import run
from tests.daemon.peers import Peer, audio, named


@pytest.fixture
def mic():
    with VirtualMic(48000, 2) as virtual:
        yield virtual


def becomes(daemon, state):
    eventually(lambda: daemon.control.status()["microphone"]["state"] == state)


def hears(daemon, mic, voice):
    becomes(daemon, "open")
    with daemon.subscriber(["decision"], ["mic"]) as events:
        player = mic.play(demo.enrolment(voice))
        events_until(events, speaker=voice)
        player.kill()


def recorders(mic):
    command = ["pactl", "list", "short", "source-outputs"]
    return len(subprocess.check_output(command, env=os.environ | mic.env).splitlines())


def test_the_microphone_is_heard_beside_nodes_and_a_pause_closes_it(enrolled, mic):
    with Daemon(enrolled, "--mic", mic.device, env=mic.env) as daemon:
        hears(daemon, mic, "Linda")
        assert named(daemon, "John") == "John"
        assert recorders(mic) == 1
        daemon.control.pause()
        assert recorders(mic) == 0 and daemon.stream("mic") is None
        time.sleep(1)  # in which a device that was wrongly reopened would show
        assert recorders(mic) == 0 and daemon.control.status()["microphone"]["state"] == "paused"
        daemon.control.resume()
        hears(daemon, mic, "John")
        assert daemon.stop() == 0
        assert len(daemon.logs()) == len(daemon.output().splitlines())  # nothing from ALSA


def test_a_sound_server_that_dies_is_reported_and_reopened(enrolled, mic):
    with Daemon(enrolled, "--mic", mic.device, env=mic.env) as daemon:
        becomes(daemon, "open")
        mic.stop_server()
        becomes(daemon, "lost")
        assert "lost" in run("status").out and daemon.stream("mic") is None
        assert named(daemon, "John") == "John"
        mic.start_server()
        hears(daemon, mic, "Linda")
        assert len(daemon.logs("microphone lost, will reopen")) == 1


def test_a_reload_opens_and_closes_the_microphone(enrolled, mic):
    with Daemon(enrolled, env=mic.env) as daemon:
        daemon.home.config.write_text(f'mic = "{mic.device}"')
        daemon.control.reload()
        becomes(daemon, "open")
        daemon.home.config.write_text("")
        daemon.control.reload()
        assert recorders(mic) == 0 and daemon.control.status()["microphone"] is None


def test_a_missing_device_is_an_error_at_a_terminal_and_awaited_by_a_service(enrolled, mic):
    done = Daemon(enrolled, env=mic.env).spkd("serve", "--mic", "absent", timeout=PATIENCE_S)
    assert done.returncode == 1 and "absent" in done.stderr.splitlines()[-1]
    supervised = mic.env | {"NOTIFY_SOCKET": str(enrolled / "notify")}
    with Daemon(enrolled, "--mic", "absent", env=supervised) as daemon:
        becomes(daemon, "lost")
        assert named(daemon, "John") == "John"
        with Peer(daemon.home.audio) as peer:
            assert peer.refusals(audio("mic")) == ["taken"]
