"""`Sender` and `Subscriber` for asyncio. Each runs its blocking namesake on a thread of its own."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from spkd_client import sender, subscriber
from spkd_client.home import Home
from spkd_client.link import CredentialsLike, Notify
from spkd_client.messages import Fields, Format

__all__ = ["Sender", "Subscriber"]

_T = TypeVar("_T")
_Blocking = TypeVar("_Blocking", sender.Sender, subscriber.Subscriber)

_SLICE_S = 0.1  # A thread cannot be cancelled, so it waits for events only this long at a time.


class _Threaded(Generic[_Blocking]):
    """Calls run in the order in which they were made."""

    def __init__(self, blocking: _Blocking) -> None:
        self._blocking: _Blocking = blocking
        self._thread = ThreadPoolExecutor(1, "spkd")
        self._closing: asyncio.Future[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def connected(self) -> bool:
        return self._blocking.connected

    async def wait(self, timeout: float = 5.0) -> None:
        """Return once the daemon is connected; raise SpkdError if that takes too long."""
        await self._call(self._blocking.wait, timeout)

    async def close(self) -> None:
        if not self._closing:
            self._closing = self._call(self._blocking.close)
            self._thread.shutdown(wait=False)
        await asyncio.shield(self._closing)

    def _call(self, method: Callable[..., _T], *arguments: object) -> asyncio.Future[_T]:
        return asyncio.wrap_future(self._thread.submit(method, *arguments))


class Sender(_Threaded[sender.Sender]):
    """As `spkd_client.Sender`. Make it in the event loop, on which `notify` is called."""

    def __init__(
        self,
        stream: str,
        rate: int = 16000,
        channels: int = 1,
        format: Format = "s16le",
        *,
        credentials: CredentialsLike | None = None,
        endpoint: str | None = None,
        home: Home | None = None,
        notify: Notify | None = None,
    ) -> None:
        super().__init__(
            sender.Sender(
                stream, rate, channels, format,
                credentials=credentials, endpoint=endpoint, home=home, notify=_on_loop(notify),
            )
        )  # fmt: skip

    @property
    def run(self) -> int:
        """The number that the present run has in events."""
        return self._blocking.run

    async def send(self, audio: bytes | NDArray[np.floating]) -> bool:
        """Returns False if the daemon is away or refuses the stream for now."""
        return await self._call(self._blocking.send, audio)

    async def skip(self, frames: int) -> None:
        """Tell the daemon that this much audio was lost before it could be sent."""
        await self._call(self._blocking.skip, frames)

    async def end(self, timeout: float = 10.0) -> Fields:
        """End the run and return who spoke in it. Sending more begins a new run."""
        return await self._call(self._blocking.end, timeout)


class Subscriber(_Threaded[subscriber.Subscriber]):
    """As `spkd_client.Subscriber`. Make it in the event loop, and read it from one task."""

    def __init__(
        self,
        types: Iterable[str] = subscriber.EVENT_TYPES,
        streams: Iterable[str] = (),
        *,
        credentials: CredentialsLike | None = None,
        endpoint: str | None = None,
        home: Home | None = None,
        notify: Notify | None = None,
    ) -> None:
        super().__init__(
            subscriber.Subscriber(
                types, streams,
                credentials=credentials, endpoint=endpoint, home=home, notify=_on_loop(notify),
            )
        )  # fmt: skip
        self._next: asyncio.Future[Fields | None] | None = None

    async def __aiter__(self) -> AsyncIterator[Fields]:
        while event := await self.receive():
            yield event

    async def receive(self, timeout: float | None = None) -> Fields | None:
        """The next event, or None after `timeout` seconds or once closed.

        Cancelling it loses no event.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self._closing:
            slice_s = min(_SLICE_S, deadline - time.monotonic())
            self._next = self._next or self._call(self._blocking.receive, slice_s)
            await asyncio.wait([self._next])
            finished, self._next = self._next, None
            if (event := finished.result()) or time.monotonic() >= deadline:
                return event
        return None


def _on_loop(notify: Notify | None) -> Notify | None:
    if not notify:
        return None
    loop = asyncio.get_running_loop()
    return lambda line: loop.call_soon_threadsafe(notify, line)
