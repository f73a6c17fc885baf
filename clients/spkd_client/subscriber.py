"""Receive the daemon's events."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Self

from spkd_client import wire
from spkd_client.home import Home
from spkd_client.link import CredentialsLike, Link, Notify
from spkd_client.messages import Fields

EVENT_TYPES = ("decision", "turn", "stream", "status")
# The daemon's status comes every 2 s, so this much quiet means that the link is dead.
_QUIET_S = 7.0


class Subscriber:
    """The events of some `types` and `streams`, by default all. It reconnects by itself.

    The other arguments are those of Sender. Use a Subscriber from one thread at a time.
    """

    def __init__(
        self,
        types: Iterable[str] = EVENT_TYPES,
        streams: Iterable[str] = (),
        *,
        credentials: CredentialsLike | None = None,
        endpoint: str | None = None,
        home: Home | None = None,
        notify: Notify | None = None,
    ) -> None:
        self._types = set(types)
        names: list[str | None] = [wire.check_stream_name(name) for name in streams]
        topics = [
            wire.topic(kind, name) for kind in self._types - {"status"} for name in names or [None]
        ]
        self._link = Link(
            "events",
            endpoint=endpoint,
            credentials=credentials,
            home=home,
            notify=notify,
            topics=(*topics, wire.topic("status")),
        )
        self._received_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Fields]:
        while event := self.receive():
            yield event

    @property
    def connected(self) -> bool:
        return self._link.connected

    def wait(self, timeout: float = 5.0) -> None:
        """Return once no later event can be missed; raise SpkdError if that takes too long."""
        # The daemon answers each subscription with its status.
        deadline = time.monotonic() + timeout
        while not self._link.poll(deadline - time.monotonic()):
            if time.monotonic() >= deadline:
                raise self._link.unreachable()

    def receive(self, timeout: float | None = None) -> Fields | None:
        """The next event, or None after `timeout` seconds."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            if self._link.poll(min(deadline, self._received_at + _QUIET_S) - time.monotonic()):
                self._received_at = time.monotonic()
                event = wire.unpack(self._link.socket.recv_multipart()[-1])
                if event["type"] in self._types:
                    return event
                continue  # a status that was not asked for, behind which events may be waiting
            if time.monotonic() >= self._received_at + _QUIET_S:
                self._link.report(f"waiting for the daemon at {self._link.endpoint}")
                self._link.reopen()
                self._received_at = time.monotonic()
            if time.monotonic() >= deadline:
                return None

    def close(self) -> None:
        self._link.close()
