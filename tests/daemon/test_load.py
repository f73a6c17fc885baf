"""More than the daemon can take: it sheds fairly and visibly, and recovers."""

import signal
import time
from collections import Counter

import pytest
import zmq

from harness.running import Daemon, events_until, eventually
from spkd.daemon import backlog
from spkd.daemon.backlog import Backlog
from spkd.daemon.run import Source
from spkd.daemon.streams import Streams
from spkd.dsp import RATE
from spkd_client import Refusal, limits
from spkd_client.messages import Audio
from tests import clips
from tests.daemon import hindered
from tests.daemon.peers import TENTH, Peer, audio, end, messages, named, repeating, talking


class Simulation:
    """The daemon's queues on a clock of the test's, before a core that holds `capacity` streams."""

    def __init__(self, capacity):
        self.backlog = Backlog()
        self.streams = Streams(self.backlog)
        self.capacity = capacity
        self.now = self.busy_until = self.worst_lag_s = 0.0
        self.served_s = Counter()

    def send(self, name, pcm, rate=RATE):
        offset = run.next_offset if (run := self.streams.live.get(name)) else 0
        message = Audio(name, 1, offset, rate, 1, "s16le", pcm, v=1)
        self.streams.accept(message, Source(b"peer"), self.now)

    def run(self, seconds, speeds):
        """Each stream sends at its multiple of real time."""
        for _ in range(seconds * 10):
            for name, speed in speeds.items():
                self.send(name, bytes(2 * TENTH * speed))
            self.busy_until = max(self.busy_until, self.now)
            self.now += 0.1
            while self.backlog and self.busy_until < self.now:
                batch = self.backlog.take(self.busy_until)
                took_s = sum(chunk.frames for _, chunk in batch) / RATE / self.capacity
                self.backlog.adapt(took_s)
                self.busy_until += took_s
                for run, chunk in batch:
                    self.served_s[run.name] += chunk.frames / RATE
                    self.worst_lag_s = max(self.worst_lag_s, self.busy_until - chunk.arrived)


def test_minutes_at_three_times_the_capacity_are_shared_equally_with_bounded_lag():
    daemon = Simulation(capacity=10)
    daemon.run(300, {f"room {i}": 1 for i in range(30)})
    assert list(daemon.served_s.values()) == pytest.approx([100] * 30, rel=0.03)
    assert daemon.worst_lag_s < limits.MAX_DELAY_S + 0.2
    for run in daemon.streams.live.values():
        waiting_s = len(run.chunks) / 10
        assert daemon.served_s[run.name] + run.dropped_s + waiting_s == pytest.approx(300)

    daemon.run(5, {"room 1": 1})
    daemon.worst_lag_s, shed_s = 0, daemon.backlog.shed_s
    daemon.run(5, {"room 1": 1})
    assert daemon.worst_lag_s < 0.1 and daemon.backlog.shed_s == shed_s


def test_a_sender_far_ahead_of_real_time_loses_its_own_audio_only():
    daemon = Simulation(capacity=10)
    daemon.run(60, {"flood": 100, "a": 1, "b": 1, "c": 1})
    assert {run.name for run in daemon.streams.live.values() if run.dropped_s} == {"flood"}
    assert daemon.worst_lag_s < 5.2


def test_the_backlog_has_a_size_and_the_largest_streams_give_way():
    daemon = Simulation(capacity=0)
    daemon.send("modest", bytes(20 * RATE))
    for count in range(100):
        daemon.send(f"large {count // 10}", bytes(2**22))
        queued = [run.queued_bytes for run in daemon.streams.live.values()]
        assert max(queued) <= backlog.MAX_RUN_BYTES and sum(queued) <= backlog.MAX_TOTAL_BYTES
    assert daemon.streams.live["modest"].dropped_s == 0 < daemon.backlog.shed_s


def test_there_is_a_limit_on_streams_and_ended_ones_make_room():
    daemon = Simulation(capacity=0)
    for count in range(limits.MAX_STREAMS):
        daemon.send(str(count), b"\0\0")
    with pytest.raises(Refusal, match=f"limit of {limits.MAX_STREAMS} streams"):
        daemon.send("one more", b"\0\0")
    daemon.streams.expire(limits.STREAM_TIMEOUT_S)
    daemon.send("one more", b"\0\0")
    assert list(daemon.streams.live) == ["one more"]


def test_runs_that_end_faster_than_they_are_closed_are_refused():
    streams = Streams(Backlog())
    with pytest.raises(Refusal, match="slow down"):
        for run in range(33):
            streams.accept(Audio("a", run, 0, RATE, 1, "s16le", b"\0\0", v=1), Source(b"p"), 0)
    assert run == 32


def test_an_overloaded_daemon_says_what_it_drops_and_recovers(enrolled):
    names = [f"room {i}" for i in range(12)]
    tenths = messages("", clips.enrolment("John"))[:-1]

    def send_to_all(count):
        for name in names:
            peer.send(audio(name, count * TENTH, tenths[count % len(tenths)]["pcm"]))

    with (
        Daemon(enrolled, command=hindered.COMMAND, env={"CAPACITY": "4"}) as daemon,
        Peer(daemon.home.audio) as peer,
    ):
        with repeating(send_to_all, 0.1):
            eventually(lambda: daemon.control.status()["shed_s"] > 2 * len(names))
            shown = daemon.spkd("status").stdout
        dropped = [peer.ask(end(name))["dropped_s"] for name in names]
        assert min(dropped) > max(dropped) / 2
        assert sum(dropped) == pytest.approx(daemon.control.status()["shed_s"], abs=0.1)
        assert "under load" in shown and daemon.logs("overloaded, dropping audio")

        with daemon.sender("after") as sender:
            sender.send(clips.talk("Linda", 1))
            assert {"speaker": "Linda", "dropped_s": 0}.items() <= sender.end().items()


def test_peers_that_never_read_harm_nobody(daemon):
    count = 2 * limits.MAX_STREAMS
    with (
        Peer(daemon.home.events, zmq.SUB, subscribe=b"", rcvhwm=1) as stalled,
        Peer(daemon.home.audio, rcvhwm=1) as deaf,
        Peer(daemon.home.audio) as busy,
        daemon.subscriber(["stream"]) as healthy,
    ):
        stalled.receive()
        for _ in range(20_000):
            deaf.send({"v": 1, "type": "ping"})
        numbers = []
        for run in range(count * 2 // 3):  # two events each, which is more than any queue holds
            busy.send(audio("busy", pcm=b"\0\0", run=run))
            if run % 20 == 19:
                numbers += [event["seq"] for event in events_until(healthy, run=run)]
        assert numbers == list(range(1, len(numbers) + 1))
        assert named(daemon, "John") == "John"

        kept = 0
        while stalled.socket.poll(300):
            kept += stalled.receive()["type"] == "stream"
        assert kept < len(numbers)


def test_audio_that_waited_for_a_frozen_daemon_is_not_taken_for_live(daemon):
    with daemon.subscriber() as events, talking(daemon.sender("live"), "John"):
        events_until(events, speaker="John")
        daemon.process.send_signal(signal.SIGSTOP)
        time.sleep(limits.MAX_DELAY_S + 1)
        daemon.process.send_signal(signal.SIGCONT)
        eventually(lambda: daemon.control.status()["refused"].get("stale"))
        audio_s = daemon.control.status()["audio_s"]
        eventually(lambda: daemon.control.status()["audio_s"] > audio_s + 1)
