"""Serve the HTTP API inside the daemon. Its audio and events pass through no other socket."""

import asyncio
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from spkd.daemon.application import Application
from spkd.daemon.logs import log
from spkd.daemon.run import Source
from spkd.daemon.tls import tls_context
from spkd.web.app import Api
from spkd.web.backend import AudioFormat, Feed, Generation, OnEvent
from spkd.web.server import serving
from spkd_client.messages import Audio, End, Fields, Result, as_fields
from spkd_client.wire import SAMPLE_BYTES, Refusal


@asynccontextmanager
async def serving_http(listener: socket.socket, app: Application) -> AsyncIterator[None]:
    api = Api(_Backend(app))
    app.on_tokens, app.on_swap = api.guard.admit, api.refresh
    app.refresh_tokens()
    async with serving(api.guard, listener, tls_context(app.settings)):
        try:
            api.refresh()
            yield
        finally:
            api.close()


class _Backend:
    def __init__(self, app: Application) -> None:
        self._app = app

    async def generation(self) -> Generation:
        return Generation(self._app.started, self._app.generation, self._app.settings)

    @asynccontextmanager
    async def feeding(
        self, stream: str, audio: AudioFormat, on_event: OnEvent
    ) -> AsyncIterator[Feed]:
        feed = _Feed(self._app, stream, audio, on_event)
        try:
            yield feed
        finally:
            feed.close()

    @asynccontextmanager
    async def listening(self, on_event: OnEvent) -> AsyncIterator[None]:
        with self._app.publisher.listening(on_event):
            yield

    def log_failure(self, error: Exception) -> None:
        log.error("request failed", exc_info=error)


class _Feed:
    def __init__(
        self, app: Application, stream: str, audio: AudioFormat, on_event: OnEvent
    ) -> None:
        self._app = app
        self._stream = stream
        self._format = audio.rate, audio.channels, audio.format
        self._frame_bytes = audio.channels * SAMPLE_BYTES[audio.format]
        self._source = Source(secrets.token_bytes(), on_event=on_event)
        self._begin_run()

    def offer(self, pcm: bytes) -> bool:
        with suppress(Refusal):
            self._accept(pcm)
            return True
        return False

    async def send(self, pcm: bytes) -> None:
        try:
            self._accept(pcm)
        except Refusal as refusal:
            self._offset += len(pcm) // self._frame_bytes  # The stream's clock goes on.
            self._app.refused[refusal.code] += refusal.code != "paused"
            raise

    async def end(self) -> Fields:
        end = End(self._stream, self._run, self._offset, v=1)
        self._begin_run()
        results: asyncio.Queue[Result] = asyncio.Queue()
        self._app.streams.finish(end, self._source, results.put_nowait)
        self._app.wake.set()
        return as_fields(await results.get())

    def close(self) -> None:
        self._app.streams.end_where(lambda run: run.source is self._source)
        self._app.wake.set()

    def _accept(self, pcm: bytes) -> None:
        audio = Audio(self._stream, self._run, self._offset, *self._format, pcm, v=1)
        self._app.streams.accept(audio, self._source, time.monotonic())
        self._offset += len(pcm) // self._frame_bytes
        self._app.wake.set()

    def _begin_run(self) -> None:
        self._run, self._offset = secrets.randbits(48), 0  # few enough bits for a JSON number
