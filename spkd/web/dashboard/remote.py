"""The API's backend in `spkd dashboard`, which reaches the daemon through its sockets."""

import asyncio
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from spkd.aio import forward_events
from spkd.web.async_control import call_promptly
from spkd.web.backend import AudioFormat, Feed, Generation, OnEvent
from spkd_client.aio import Sender, Subscriber
from spkd_client.messages import Fields
from spkd_client.wire import Refusal

_LAST_EVENT_S = 1.0


class RemoteBackend:
    async def generation(self) -> Generation:
        status = await call_promptly("status")
        return Generation(status["started"], status["generation"], None)

    @asynccontextmanager
    async def feeding(
        self, stream: str, audio: AudioFormat, on_event: OnEvent
    ) -> AsyncIterator[Feed]:
        async with Subscriber(["decision", "turn", "stream"], [stream]) as subscriber:
            await subscriber.wait()
            feed = _RemoteFeed(stream, audio, on_event)
            async with feed.sender, _forwarding(subscriber, feed.pass_on):
                yield feed

    @asynccontextmanager
    async def listening(self, on_event: OnEvent) -> AsyncIterator[None]:
        async with Subscriber() as subscriber, _forwarding(subscriber, on_event):
            yield

    def log_failure(self, error: Exception) -> None:
        traceback.print_exception(error)


class _RemoteFeed:
    def __init__(self, stream: str, audio: AudioFormat, on_event: OnEvent) -> None:
        self.sender = Sender(stream, audio.rate, audio.channels, audio.format, notify=self._note)
        self._on_event = on_event
        self._notice = ""
        self._run = self.sender.run
        self._has_ended = asyncio.Event()

    def offer(self, pcm: bytes) -> bool:
        return False

    async def send(self, pcm: bytes) -> None:
        if not await self.sender.send(pcm):
            raise Refusal("busy", self._notice)

    async def end(self) -> Fields:
        try:
            result = await self.sender.end()
            with suppress(TimeoutError):  # Events come by another socket, and may be behind.
                await asyncio.wait_for(self._has_ended.wait(), _LAST_EVENT_S)
            return result
        finally:
            self._run = self.sender.run

    def pass_on(self, event: Fields) -> None:
        if event["run"] == self._run and not event.get("snapshot"):
            self._on_event(event)
            if event["type"] == "stream":
                (self._has_ended.set if event["state"] == "ended" else self._has_ended.clear)()

    def _note(self, notice: str) -> None:
        self._notice = notice


@asynccontextmanager
async def _forwarding(subscriber: Subscriber, on_event: OnEvent) -> AsyncIterator[None]:
    task = asyncio.create_task(forward_events(subscriber, on_event, lambda: None))
    try:
        yield
    finally:
        task.cancel()
