"""Number events and send them, and bring each new subscriber up to date."""

import time
from collections.abc import Callable, Iterable, Sequence

import zmq

from spkd.daemon.door import Door, Options
from spkd.daemon.run import Run
from spkd.stamper import Stamper
from spkd_client import limits, wire
from spkd_client.messages import Fields, Status, as_fields

OPTIONS: Options = {
    zmq.XPUB_VERBOSE: 1,  # report every subscription, not only the first to a topic
    # Room for a snapshot of every stream. Beyond it a stalled subscriber loses events, alone.
    zmq.SNDHWM: 2 * limits.MAX_STREAMS,
    zmq.MAXMSGSIZE: 1024,  # subscribers send only subscriptions
}

_STATUS_S = 2.0
_STATUS_TOPIC = wire.topic("status")
# Subscribing again and again must not keep the daemon busy with snapshots.
_GREETING_REST = 20  # times as long as the last greeting took
_MAX_JOINS = 256
_MORE = int(zmq.SNDMORE)


class Publisher:
    def __init__(self, doors: Sequence[Door], status: Callable[[], Status]) -> None:
        self._doors = doors
        self._status = status
        self._stamper = Stamper()
        self._joined: set[bytes] = set()
        self._greeting_due = self._status_due = 0.0
        self.decisions: dict[str, Fields] = {}  # each open stream's present one

    def publish(self, events: Iterable[tuple[Run, Fields]]) -> None:
        for run, event in events:
            kind, stream = event["type"], event["stream"]
            if kind == "decision":
                self.decisions[stream] = event
            elif kind == "stream":
                self.decisions.pop(stream, None)
            self._send(wire.topic(kind, stream), event, run.epoch)

    def publish_status(self) -> None:
        self._status_due = time.monotonic() + _STATUS_S
        self._send(_STATUS_TOPIC, as_fields(self._status()))

    def watch(self) -> None:
        for door in self._doors:
            door.watch()

    def attend(self, now: float) -> bool:
        """Send the status and the snapshots that are due, and say whether more is waiting."""
        if now >= self._status_due:
            self.publish_status()
        more = self._note_joins()
        if self._joined and now >= self._greeting_due:
            self._greet(tuple(self._joined))
            self._joined.clear()
            self._greeting_due = now + min(1.0, (time.monotonic() - now) * _GREETING_REST)
            more = self._note_joins()
        return more

    def _note_joins(self) -> bool:
        more = False
        for door in self._doors:
            for _ in range(_MAX_JOINS):
                if not door.has_message():
                    break
                change = door.socket.recv()
                if change.startswith(b"\1"):
                    self._joined.add(change[1:] if len(self._joined) < _MAX_JOINS else b"")
            else:
                more = True
        return more

    def _greet(self, prefixes: tuple[bytes, ...]) -> None:
        for stream, decision in self.decisions.items():
            if (topic := wire.topic("decision", stream)).startswith(prefixes):
                self._send(topic, {**decision, "snapshot": True})
        if _STATUS_TOPIC.startswith(prefixes):
            self.publish_status()

    def _send(self, topic: bytes, event: Fields, epoch: float | None = None) -> None:
        body = wire.encode(self._stamper.stamp(event, epoch))
        for door in self._doors:
            door.socket.send(topic, _MORE)
            door.socket.send(body)
