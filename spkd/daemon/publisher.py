"""Publish events, and send each new subscriber a snapshot."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import zmq

from spkd.daemon.audience import Audience
from spkd.daemon.run import Run
from spkd.daemon.watched_socket import Options, WatchedSocket
from spkd.stamper import Stamper
from spkd_client import limits, wire
from spkd_client.messages import Fields, Status, as_fields

OPTIONS: Options = {
    zmq.XPUB_VERBOSE: 1,  # report every subscription, not only the first to a topic
    # Room for a snapshot of every stream. Beyond it, only a stalled subscriber loses events.
    zmq.SNDHWM: 2 * limits.MAX_STREAMS,
    zmq.MAXMSGSIZE: 1024,  # subscribers send only subscriptions
}

_STATUS_S = 2.0
_STATUS_TOPIC = wire.topic("status")
# Subscribing again and again must not keep the daemon busy with snapshots.
_SNAPSHOT_PAUSE = 20  # times as long as the last snapshot took
_MAX_SUBSCRIPTIONS = 256
_MORE = int(zmq.SNDMORE)


class Publisher:
    def __init__(
        self, sockets: Sequence[tuple[WatchedSocket, Audience | None]], status: Callable[[], Status]
    ) -> None:
        self._sockets = sockets
        self._status = status
        self._stamper = Stamper()
        self._listeners: set[Callable[[Fields], object]] = set()
        self._subscribed: set[bytes] = set()
        self._snapshot_due = self._status_due = 0.0
        self.decisions: dict[str, Fields] = {}  # each open stream's present one

    def publish(self, events: Iterable[tuple[Run, Fields]]) -> None:
        for run, event in events:
            kind, stream = event["type"], event["stream"]
            if kind == "decision":
                self.decisions[stream] = event
            elif kind == "stream":
                self.decisions.pop(stream, None)
            stamped = self._send(wire.topic(kind, stream), event, run.epoch)
            if run.source.on_event:
                run.source.on_event(stamped)

    @contextmanager
    def listening(self, listener: Callable[[Fields], object]) -> Iterator[None]:
        """Subscribe from inside this process."""
        self._listeners.add(listener)
        try:
            listener(self._stamper.repeat(as_fields(self._status())))
            for decision in self.decisions.values():
                listener(self._stamper.repeat(decision) | {"snapshot": True})
            yield
        finally:
            self._listeners.remove(listener)

    def publish_status(self) -> None:
        self._status_due = time.monotonic() + _STATUS_S
        status = self._announce(as_fields(self._status()))
        for each, audience in self._sockets:
            for topic, view in audience.statuses(status) if audience else [(_STATUS_TOPIC, status)]:
                each.socket.send_multipart((topic, wire.encode(view)))

    def watch(self) -> None:
        for each, _ in self._sockets:
            each.watch()

    def send_due(self, now: float) -> bool:
        """Send the status and the snapshots that are due, and say whether more is waiting."""
        if now >= self._status_due:
            self.publish_status()
        more = self._read_subscriptions()
        if self._subscribed and now >= self._snapshot_due:
            self._send_snapshots(tuple(self._subscribed))
            self._subscribed.clear()
            self._snapshot_due = now + min(1.0, (time.monotonic() - now) * _SNAPSHOT_PAUSE)
            more = self._read_subscriptions()
        return more

    def _read_subscriptions(self) -> bool:
        more = False
        for each, audience in self._sockets:
            for _ in range(_MAX_SUBSCRIPTIONS):
                if not each.has_message():
                    break
                change = (frame := each.socket.recv(copy=False)).bytes
                if audience:
                    audience.grant(frame)
                if change.startswith(b"\1"):
                    self._subscribed.add(
                        change[1:] if len(self._subscribed) < _MAX_SUBSCRIPTIONS else b""
                    )
            else:
                more = True
        return more

    def _send_snapshots(self, prefixes: tuple[bytes, ...]) -> None:
        for stream, decision in self.decisions.items():
            if (topic := wire.topic("decision", stream)).startswith(prefixes):
                self._send(topic, {**decision, "snapshot": True})
        if _STATUS_TOPIC.startswith(prefixes):
            self.publish_status()

    def _send(self, topic: bytes, event: Fields, epoch: float | None = None) -> Fields:
        body = wire.encode(stamped := self._announce(event, epoch))
        for each, _ in self._sockets:
            each.socket.send(topic, _MORE)
            each.socket.send(body)
        return stamped

    def _announce(self, event: Fields, epoch: float | None = None) -> Fields:
        stamped = self._stamper.stamp(event, epoch)
        for listener in self._listeners:
            listener(stamped)
        return stamped
