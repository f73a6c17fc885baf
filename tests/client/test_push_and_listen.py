"""The commands as processes, with a real daemon between them."""

import csv
import fcntl
import io
import json
import os
import pty
import signal
import socket
import struct
import tempfile
import termios
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
import soxr

from harness.running import PATIENCE_S, Daemon, events_until, eventually
from harness.virtual_mic import VirtualMic
from spkd import demo
from spkd.dsp import RATE
from spkd_client.pcm import encode_pcm
from tests import clips, recordings
from tests.command import finish, run, start
from tests.daemon.peers import talking

AWKWARD = "=Zoë <b>O'Neil"  # Linda's name here


@pytest.fixture(scope="module")
def daemon():
    with tempfile.TemporaryDirectory(prefix="spkd-") as folder, Daemon(folder) as daemon:
        for name, voice in [(AWKWARD, "Linda"), ("John", "John")]:
            daemon.spkd("enroll", name, demo.enrolment(voice), check=True)
        yield daemon


@pytest.fixture
def spkd(daemon):
    """Starts a command in the daemon's home, and sees to it that it ends with the test."""
    with ExitStack() as cleanup:

        def start_command(*words, env=None, **options):
            process = start(*words, env=daemon.env | (env or {}), **options)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        yield start_command


def listening(process):
    assert process.stderr.readline().startswith("connected")
    return process


def stopped(process, how=signal.SIGINT):
    process.send_signal(how)
    outcome = finish(process)
    assert (outcome.status, outcome.err) == (0, "")
    return outcome.out


def read_until(descriptor, text):
    seen = b""
    while text.encode() not in seen:
        seen += os.read(descriptor, 4096)
    return seen.decode(errors="replace")


def test_a_file_goes_at_its_real_pace_and_every_kind_of_listener_hears_it(spkd, tmp_path):
    samples = clips.taking_turns("Linda", "John", rounds=1)
    plain, as_json, as_csv, summary, elsewhere = [
        listening(spkd("listen", *options))
        for options in ([], ["--json"], ["--format=csv"], ["--format=summary"], ["--stream=tal"])
    ]
    assert finish(spkd("push", clips.write(tmp_path / "talk.flac", samples))).status == 0

    events = []
    while not events or events[-1].get("state") != "ended":
        events.append(json.loads(as_json.stdout.readline()))
    started, ended = [event for event in events if event["type"] == "stream"]
    assert (ended["t"], ended["dropped_s"]) == (pytest.approx(len(samples) / RATE, abs=0.1), 0)
    assert ended["time"] - started["time"] > ended["t"] - 1

    names = [line.split("\t")[3] for line in stopped(plain).splitlines()]
    assert names.index(AWKWARD) < names.index("John")
    rows = list(csv.DictReader(io.StringIO(stopped(as_csv, signal.SIGTERM))))
    turns = [event for event in events if event["type"] == "turn"]
    assert [row["speaker"] for row in rows if row["speaker"]] == [f"'{AWKWARD}", "John"]
    assert float(rows[0]["start"]) == pytest.approx(turns[0]["start"], abs=0.001)
    assert {line.split(None, 3)[3] for line in stopped(summary).splitlines()[1:]} == {
        AWKWARD,
        "John",
    }
    assert stopped(elsewhere) == ""


def test_standard_input_may_be_raw_pcm_or_a_piped_wav(spkd, tmp_path):
    john, linda = (clips.talk(voice, 1)[: 3 * RATE] for voice in ("John", "Linda"))
    array = soxr.resample(np.stack([linda, john, linda], 1), RATE, 48000)
    wav = io.BytesIO()
    soundfile.write(wav, soxr.resample(john, RATE, 44100), 44100, format="WAV")
    nodes = {}
    for stream, data, options in [
        ("plain", encode_pcm(john) + b"\0", ""),
        ("array", array.tobytes(), "--rate 48000 --channels 3 --format f32le --channel 2"),
        ("wav", wav.getvalue(), ""),
        ("opposed", encode_pcm(np.stack([john, -john], 1)), "--channels 2"),
    ]:
        (tmp_path / stream).write_bytes(data)
        with (tmp_path / stream).open() as stdin:
            nodes[stream] = spkd("push", "--stream", stream, *options.split(), "-", stdin=stdin)
    for stream, node in nodes.items():
        assert finish(node).out.startswith(f"{stream}: John (")


def test_a_damaged_file_is_sent_and_its_loss_is_reported(spkd, tmp_path):
    data = recordings.encode("flac", "flac", [(0, clips.talk("John")[: 6 * RATE])], rate=RATE)
    (tmp_path / "memo.flac").write_bytes(data[: len(data) // 2])
    done = finish(spkd("push", tmp_path / "memo.flac"))
    assert done.out.startswith("memo: John (")
    assert (done.status, " s could not be decoded" in done.err) == (1, True)


def test_a_microphone_node_is_named_outlives_its_sound_server_and_tells_systemd(daemon, spkd):
    with (
        VirtualMic() as mic,
        daemon.subscriber(streams=["desk"]) as events,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(address := str(mic.folder / "notify"))
        systemd.settimeout(PATIENCE_S)
        env = mic.env | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
        node = spkd("push", "--stream", "desk", "--mic", mic.device, env=env)
        notices = [systemd.recv(100) for _ in range(4)]
        assert sorted(notices) == [b"READY=1", *[b"WATCHDOG=1"] * 3]
        first = events_until(events, state="started")[-1]

        mic.stop_server()
        read_until(node.stderr.fileno(), "reopening")
        mic.start_server()
        read_until(node.stderr.fileno(), "is back")
        mic.play(clips.talk("John"))
        assert events_until(events, type="decision", speaker="John")[-1]["run"] != first["run"]

        node.terminate()
        assert node.wait() == 0
        assert any(event["type"] == "turn" for event in events_until(events, state="ended"))


def test_a_terminal_gets_the_live_view_while_turns_go_to_a_file_and_ctrl_c_loses_none(
    spkd, tmp_path
):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    listener = spkd(
        "listen", "--stream=view", "--format=vtt", stderr=terminal, env={"TERM": "xterm"}
    )
    os.close(terminal)
    read_until(screen, "Talk time")
    spkd("push", clips.write(tmp_path / "view.wav", clips.talk("Linda", 6)))
    assert AWKWARD in read_until(screen, "0:02")
    listener.send_signal(signal.SIGINT)
    read_until(screen, "\x1b[?25h")  # The cursor is back.
    os.close(screen)
    assert "<v =Zoë &lt;b&gt;O'Neil>" in finish(listener).out


def test_the_open_turn_is_written_when_the_daemon_is_killed(enrolled):
    with Daemon(enrolled) as doomed, start("listen", "--format", "rttm") as listener:
        try:
            listening(listener)
            with doomed.subscriber(["decision"]) as events, talking(doomed.sender("hall"), "John"):
                for _ in range(4):
                    events_until(events, speaker="John")
                doomed.stop(signal.SIGKILL)
            assert any(" John " in line for line in listener.stdout)  # while `listen` still runs
        finally:
            listener.kill()


def test_both_wait_for_a_daemon_that_starts_later(home):
    with ExitStack() as cleanup, open("/dev/zero") as silence:  # noqa: PTH123
        listener = start("listen", "--json")
        node = start("push", "--stream", "early", "-", stdin=silence)
        for process in (listener, node):
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            assert "waiting" in process.stderr.readline()
        with Daemon(home) as late:
            assert eventually(lambda: late.stream("early"))
            assert any("early" in line for line in listener.stdout)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["push"], "one of --mic, FILE, -"),
        (["push", "--stream", "a/b", "a.wav"], "cannot name a stream"),
        (["push", "absent.wav"], "No such file"),
        (["push", __file__], "not audio"),
        (["push", "--channel", "2", demo.enrolment("John")], "no channel 2"),
        (["push", "--credentials", __file__, "a.wav"], "not a credentials file"),
        (["listen", "--json", "--format", "vtt"], "not both"),
    ],
)
def test_bad_input_gets_one_line(words, cause, home):
    assert cause in run(*words).refusal
