"""Starting, stopping, pausing, and what the daemon tells its operator."""

import fcntl
import json
import os
import pty
import resource
import signal
import socket
import stat
import subprocess
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
import zmq
from prometheus_client.parser import text_string_to_metric_families

from harness.running import PATIENCE_S, SPKD, Daemon, events_until, eventually, free_port
from spkd.daemon.sockets import zmq_context
from spkd_client import Sender, Subscriber
from tests import clips
from tests.command import run
from tests.daemon import hindered
from tests.daemon.peers import Peer, audio, messages, named, talking


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_empty_home_serves_privately_names_nobody_and_keeps_no_audio(home):
    careless = ("sh", "-c", 'umask 0; exec "$@"', "sh", *SPKD)
    with Daemon(home / "new", command=careless) as daemon:
        before = files(home)
        with daemon.sender("hall") as sender:
            sender.send(clips.talk("John"))
            assert sender.end()["state"] == "unknown"
        assert files(home) == before
        assert psutil.Process(daemon.process.pid).net_connections("inet") == []
        assert [path for path in home.rglob("*") if mode(path) & 0o077] == []


def test_the_daemon_cannot_dump_core(home):
    with Daemon(home) as daemon:
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE) == (1, 1)


def test_under_the_system_unit_the_sockets_admit_its_group(home):
    (runtime := home / "run").mkdir(0o750)
    with Daemon(home, env={"RUNTIME_DIRECTORY": str(runtime)}):
        assert [mode(path) for path in runtime.iterdir()] == [0o660] * 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_stopping_publishes_the_last_turn_and_leaves_no_socket(daemon, how):
    with daemon.subscriber() as events, Peer(daemon.home.audio) as peer:
        peer.refusals(*messages("hall", clips.enrolment("John")[:48000]))
        assert daemon.stop(how) == 0
        told = events_until(events, state="ended")
    assert [event["speaker"] for event in told if event["type"] == "turn"] == ["John"]
    assert not list(daemon.home.runtime.iterdir())
    assert "John" not in daemon.output()


def test_stopping_does_not_wait_for_a_socket_that_zeromq_never_finishes_closing():
    with zmq_context() as context:
        stuck = context.socket(zmq.PAIR)
    assert not context.closed
    stuck.close()
    eventually(lambda: context.closed)


def test_clients_find_a_daemon_that_was_killed_and_started_again(daemon):
    with daemon.subscriber() as events, talking(daemon.sender("hall"), "John"):
        events_until(events, speaker="John")
        daemon.stop(signal.SIGKILL)
        started = daemon.start().control.status()["started"]
        events_until(events, started=started)
        events_until(events, speaker="John")


def test_a_sender_keeps_nothing_for_a_daemon_that_is_away(enrolled):
    daemon = Daemon(enrolled)
    with Sender("early", home=daemon.home) as sender:
        assert not sender.send(clips.talk("John"))
        with daemon:
            sender.wait(PATIENCE_S)
            sender.send(clips.talk("Linda", 1))
            assert sender.end()["speaker"] == "Linda"
            assert daemon.control.status()["audio_s"] == len(clips.talk("Linda", 1)) / 16000


def test_a_second_daemon_takes_neither_the_home_nor_a_socket(shared, home):
    second = shared.spkd("serve")
    assert second.returncode == 1 and "already running" in second.stderr
    for path in (shared.home.runtime / "audio", clips.write(home / "a.wav", clips.talk("John"))):
        other = Daemon(home, env={"SPKD_AUDIO": f"ipc://{path}"}).spkd("serve")
        assert other.returncode == 1 and "is in use" in other.stderr
    assert (home / "a.wav").is_file() and named(shared, "John") == "John"


@pytest.mark.parametrize(
    ("setting", "value", "reason"),
    [
        ("SPKD_EVENTS", "tcp://0.0.0.0:5556", "without keys"),
        ("SPKD_AUDIO", "ipc://@abstract", "not a local endpoint"),
        ("SPKD_AUDIO", "ipc:///tmp/" + "x" * 110, "too long"),
        ("SPKD_LISTEN", "127.0.0.1:http", "not an address"),
    ],
)
def test_an_endpoint_that_will_not_do_is_refused_in_one_line(home, setting, value, reason):
    done = Daemon(home, env={setting: value}).spkd("serve", timeout=PATIENCE_S)
    assert done.returncode == 1 and reason in done.stderr and done.stderr.count("\n") == 1


def test_local_endpoints_may_be_loopback_tcp(enrolled, monkeypatch):
    port = free_port()
    monkeypatch.setenv("SPKD_AUDIO", f"tcp://127.0.0.1:{port}")
    monkeypatch.setenv("SPKD_EVENTS", f"tcp://127.0.0.1:{port + 1}")
    with Daemon(enrolled) as daemon, Subscriber() as events, Sender("tcp") as sender:
        events.wait(PATIENCE_S)
        sender.send(clips.talk("John"))
        assert events_until(events, type="turn")[-1]["speaker"] == "John"
        assert named(daemon, "Linda") == "Linda"  # the usual socket is still there


def test_a_hangup_during_start_up_does_not_end_the_daemon(enrolled):
    daemon = Daemon(enrolled).start(wait=False)
    try:
        eventually(lambda: "numpy" in Path(f"/proc/{daemon.process.pid}/maps").read_text())
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.logs("reloaded") or daemon.process.poll() is not None)
    finally:
        assert daemon.stop() == 0 and daemon.logs("reloaded")


def test_a_pause_ends_the_streams_discards_audio_and_outlasts_a_restart(daemon):
    with daemon.subscriber() as events, talking(daemon.sender("hall"), "John"):
        events_until(events, speaker="John")
        assert run("pause").status == 0
        events_until(events, stream="hall", state="ended")
        daemon.stop()
        daemon.start()
        with Peer(daemon.home.audio) as peer:
            assert peer.refusals(audio("other")) == ["paused"]
        assert "PAUSED" in run("status").out and daemon.control.status()["audio_s"] == 0
        assert run("resume").status == 0
        events_until(events, stream="hall", state="started")
        events_until(events, speaker="John")


def test_status_and_metrics_show_level_lag_and_drops(enrolled):
    port = free_port()
    with Daemon(enrolled, "--metrics", str(port)) as daemon:
        sender = daemon.sender('Zoë\'s "hall"')
        sender.send(bytes(3200))
        sender.skip(8000)
        with talking(sender, "John"), Peer(daemon.home.audio) as peer:
            peer.refusals(b"rubbish")
            eventually(lambda: (daemon.stream(sender.stream) or {}).get("speaker"))
            shown, (report,) = run("status").out, run("status", "--json").objects
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        listening = psutil.Process(daemon.process.pid).net_connections("inet")

    (stream,) = report["streams"]
    assert -100 < stream["level_db"] < 0 < stream["lag_s"] and stream["dropped_s"] == 0.5
    assert all(part in shown for part in (sender.stream, " dB", " ms", "0.5 s", "1 bad_message"))
    samples = {s.name: s for f in text_string_to_metric_families(page) for s in f.samples}
    assert samples["spkd_stream_dropped_seconds"][1:3] == ({"stream": sender.stream}, 0.5)
    assert samples["spkd_refused_messages_total"].value == samples["spkd_streams"].value == 1
    assert "John" not in page and {each.laddr.ip for each in listening} == {"127.0.0.1"}


@pytest.mark.parametrize("command", ["status", "reload", "pause", "resume"])
def test_without_a_daemon_a_command_says_how_to_start_one(home, command):
    assert "spkd serve" in run(command).refusal


def test_the_log_is_json_in_a_pipe(shared):
    named(shared, "John")
    lines = [json.loads(line) for line in shared.output().splitlines()]
    assert all(line.keys() >= {"event", "level", "timestamp"} for line in lines)
    assert {"ready", "stream started"} <= {line["event"] for line in lines}


def test_the_log_is_readable_on_a_terminal_and_may_be_lost(enrolled):
    screen, terminal = pty.openpty()
    daemon = Daemon(enrolled)
    daemon.process = subprocess.Popen([*SPKD, "serve"], stderr=terminal)
    try:
        shown = b""
        while b"\n" not in shown:
            shown += os.read(screen, 4096)
        assert b"ready" in shown and b"{" not in shown
        os.close(screen)
        assert named(daemon, "John") == "John"
    finally:
        os.close(terminal)
        assert daemon.stop() == 0


@pytest.fixture
def full_pipe():
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    yield writing
    os.close(reading)
    os.close(writing)


def test_a_blocked_log_stops_neither_the_daemon_nor_its_exit(enrolled, full_pipe):
    daemon = Daemon(enrolled)
    daemon.process = subprocess.Popen([*SPKD, "serve"], stderr=full_pipe)
    try:
        assert named(daemon, "John") == "John"
        for _ in range(1100):  # more lines than it keeps waiting
            daemon.control.resume()
    finally:
        assert daemon.stop() == 0


def test_a_daemon_that_cannot_print_its_failure_can_be_stopped(enrolled, full_pipe):
    (enrolled / "config.toml").write_text("oops")
    daemon = Daemon(enrolled)
    daemon.process = subprocess.Popen([*SPKD, "serve"], stderr=full_pipe)
    try:
        eventually(lambda: "numpy" in Path(f"/proc/{daemon.process.pid}/maps").read_text())
    finally:
        assert daemon.stop() == -signal.SIGTERM


class Systemd:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.env = {"NOTIFY_SOCKET": str(path), "WATCHDOG_USEC": "400000"}

    def next(self, key, timeout=PATIENCE_S):
        """The next notice that has this key, or None."""
        deadline = time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            self.socket.settimeout(left)
            try:
                lines = self.socket.recv(4096).decode().splitlines()
            except TimeoutError:
                break
            if key in (notice := dict(line.split("=", 1) for line in lines)):
                return notice
        return None


def test_systemd_hears_of_readiness_reloads_and_a_moving_pipeline(enrolled):
    systemd = Systemd(enrolled / "notify")
    with systemd.socket, Daemon(enrolled, env=systemd.env, command=hindered.COMMAND) as daemon:
        assert "2 enrolled" in systemd.next("READY")["STATUS"]
        assert systemd.next("WATCHDOG") and systemd.next("WATCHDOG")  # with no audio too

        for config, status in [("", "2 enrolled"), ("oops", "Reload failed")]:
            daemon.home.config.write_text(config)
            daemon.process.send_signal(signal.SIGHUP)
            assert 0 < int(systemd.next("RELOADING")["MONOTONIC_USEC"]) < time.monotonic() * 1e6
            assert status in systemd.next("READY")["STATUS"]

        (enrolled / "hang").touch()
        with Peer(daemon.home.audio) as peer:
            peer.refusals(audio("hall"))
        eventually(lambda: not systemd.next("WATCHDOG", timeout=1))
        assert daemon.control.status()["audio_s"] > 0  # the loop itself is well
        (enrolled / "hang").unlink()
        assert systemd.next("WATCHDOG")

        daemon.process.terminate()
        assert systemd.next("STOPPING")
