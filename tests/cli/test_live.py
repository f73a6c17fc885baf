"""The commands beside a running daemon, and with a real microphone."""

import os
import pty
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from harness.running import Daemon, eventually
from harness.virtual_mic import VirtualMic
from spkd import SpkdError, Voices, demo
from spkd.dsp import RATE
from spkd.voices.records import ENOUGH_SPEECH_S
from tests import clips
from tests.command import finish, run, start
from tests.daemon.peers import all_of, talking


@pytest.fixture
def mic(monkeypatch):
    with VirtualMic(48000, 2) as virtual:
        for variable, value in virtual.env.items():
            monkeypatch.setenv(variable, value)
        yield virtual


def named_by(daemon, voice):
    with daemon.sender("test") as sender:
        sender.send(clips.talk(voice, 2))
        return sender.end()["speaker"]


def test_each_change_is_live_when_its_command_ends(daemon, tmp_path):
    for words, name in [
        (["enroll", "Cori", demo.enrolment("Cori")], "Cori"),
        (["speakers", "rename", "cori", "Zoë"], "Zoë"),
        (["speakers", "export", tmp_path / "all.zip"], "Zoë"),
        (["speakers", "forget", "Zoë", "--yes"], None),
        (["speakers", "import", tmp_path / "all.zip"], "Zoë"),
        (["speakers", "undo", "Zoë"], None),
    ]:
        assert run(*words).status == 0
        assert named_by(daemon, "Cori") == name


def test_a_change_that_the_daemon_cannot_take_up_is_not_passed_over(daemon, enrolled):
    voices = Voices()
    identity = voices.recogniser().engine.identity
    (enrolled / "calibrations").mkdir()
    (enrolled / "calibrations" / f"{identity}.calibration.npz").write_text("damaged")
    with pytest.raises(SpkdError, match="stored, but the daemon"):
        voices.rename("John", "Jack")


def test_the_system_daemon_is_reached_through_its_socket_alone(daemon, tmp_path, monkeypatch):
    monkeypatch.setattr("spkd_client.home.SYSTEM_HOME", Voices().home)
    monkeypatch.setattr("os.geteuid", lambda: 54321)
    monkeypatch.setattr("sqlite3.connect", None)
    monkeypatch.delenv("SPKD_HOME")
    for variable in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    for words in (
        ["enroll", "Cori", demo.enrolment("Cori")],
        ["speakers", "export", tmp_path / "all.zip"],
        ["speakers", "undo", "Linda"],
        ["speakers", "forget", "Cori", "--yes"],
        ["speakers", "import", tmp_path / "all.zip"],
        ["speakers", "rename", "Cori", "Zoë"],
        ["doctor"],
    ):
        done = run(*words)
        assert done.status == 0, done
    assert [s["name"] for s in run("speakers", "list", "--json").objects] == [
        "John",
        "Linda",
        "Zoë",
    ]
    assert run("identify", demo.enrolment("Cori")).out.endswith("Zoë\n")
    assert named_by(daemon, "Cori") == "Zoë"
    assert "sudo -u spkd" in run("model", "pull").refusal
    # PulseAudio's library makes itself a folder when `doctor` looks for a microphone.
    assert {path.name for path in tmp_path.iterdir()} - {"pulse"} == {"all.zip"}


def test_enrolling_from_a_stream_stops_when_there_is_enough(daemon):
    process = start("enroll", "Cori", "--stream", "kitchen")
    assert "talk as you usually do" in process.stderr.readline()
    assert "waiting for the stream" in process.stderr.readline()
    with daemon.sender("kitchen") as sender:
        for second in np.resize(all_of("Cori"), (100, RATE)):
            if process.poll() is None:
                sender.send(second)
                time.sleep(0.1)
    done = finish(process)
    assert done.status == 0 and " dB" in done.err
    assert Voices().speaker("Cori").speech_s == pytest.approx(ENOUGH_SPEECH_S, rel=0.3)
    assert named_by(daemon, "Cori") == "Cori"


def test_enrolling_from_a_stream_needs_a_daemon(home):
    assert "spkd serve" in run("enroll", "Ada", "--stream", "kitchen").refusal


def test_a_guest_is_listed_and_can_be_enrolled_from_what_they_said(home, model):
    assert "add --stream" in run("enroll", "Cori", "--guest", "guest-1").refusal
    with (
        Daemon(home, env={"SPKD_MODEL": str(model)}) as daemon,
        talking(daemon.sender("hall"), clips.whole_turn("Cori"), speed=2),
    ):
        eventually(lambda: "(guests: guest-1" in run("status").out)
        naming = "enroll", "Cori", "--stream", "hall", "--guest"
        assert 'no guest "guest-99"' in run(*naming, "guest-99").refusal
        eventually(lambda: "Enrolled Cori" in run(*naming, "guest-1").out)
        eventually(lambda: run("status").out.endswith("  Cori\n"))


def test_enrolling_from_a_microphone_shows_a_meter_and_stops_by_itself(enrolled, mic):
    # The microphone runs at its real pace, so this asks for less than a person would give.
    program = "import spkd.cli, spkd.voices.records as r; r.ENOUGH_SPEECH_S = 6; spkd.cli.main()"
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", program, "enroll", "Cori", "--mic", mic.device]
    process = subprocess.Popen(
        command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    shown = b""
    while b"talk as you usually do" not in shown:
        shown += os.read(screen, 4096)
    mic.play(demo.enrolment("Cori"))
    while b"Enrolled Cori" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 0
    assert b"level" in shown and b" dB" in shown and b"3 of 6 s" in shown
    assert Voices().speaker("Cori").speech_s == pytest.approx(6, abs=1)
    assert Voices().identify(demo.sentences("Cori")[0])[0].speaker == "Cori"
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("mishap", ["Ctrl-C", "unplugged"])
def test_an_enrolment_that_is_cut_short_stores_nothing(home, mic, mishap):
    process = start("enroll", "Cori", "--mic", mic.device)
    assert "talk as you usually do" in process.stderr.readline()
    if mishap == "Ctrl-C":
        process.send_signal(signal.SIGINT)
    else:
        mic.stop_server()
    done = finish(process)
    assert done.status == (130 if mishap == "Ctrl-C" else 1) and "Traceback" not in done.err
    assert not list(home.iterdir())


def test_a_bare_mic_option_means_the_configured_microphone(home, mic):
    (home / "config.toml").write_text('mic = "webcam"')
    assert 'matches "webcam"' in finish(start("enroll", "Ada", "--mic")).refusal
    assert 'matches "webcam"' in finish(start("doctor", "--mic")).out


def test_a_muted_microphone_is_pointed_out_while_the_speaker_waits(home, mic):
    program = "import spkd.cli.recording as r, spkd.cli; r._SPEECHLESS_S = 0; spkd.cli.main()"
    command = [sys.executable, "-c", program, "enroll", "Cori", "--mic", mic.device]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        lines = [process.stderr.readline() for _ in range(3)]
        process.kill()
    assert "unmuted" in lines[-1]
