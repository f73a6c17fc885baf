"""The daemon's own microphone, as one more sender."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from typing import Literal

from spkd.daemon import sd_notify
from spkd.daemon.logs import log
from spkd.daemon.run import Source
from spkd.daemon.streams import Streams
from spkd_client.messages import Audio, MicrophoneStatus
from spkd_client.microphone import Block, Microphone
from spkd_client.wire import Refusal

STREAM = "mic"
_SOURCE = Source(b"")  # no connection has an empty routing id
_CLOSING_S = 3.0  # a dead sound server can hold PortAudio for longer, but delivers nothing


class LocalMicrophone:
    def __init__(self, streams: Streams, wake: asyncio.Event) -> None:
        self._streams = streams
        self._wake = wake
        self._loop = asyncio.get_running_loop()
        self._changing = asyncio.Lock()
        self._running: tuple[Microphone, threading.Thread] | None = None
        self._wanted: tuple[str | None, bool] | None = None
        self._device: str | None = None
        self._state: Literal["opening", "open", "lost", "paused"] = "paused"
        self._reason: str | None = None
        self.failure: asyncio.Future[None] = self._loop.create_future()

    def status(self) -> MicrophoneStatus | None:
        if self._device is None:
            return None
        return MicrophoneStatus(self._device, self._state, self._reason)

    async def use(self, device: str | None, paused: bool = False) -> None:
        """Capture from this device, or from none. The former is closed when this returns."""
        async with self._changing:
            if (device, paused) == self._wanted:
                return
            # On a terminal a wrong device name is an error at once. Under systemd, or once
            # serving, the daemon waits for its device.
            waits = sd_notify.is_supervised() or self._wanted is not None
            await self._close()
            self._wanted, self._device = (device, paused), device
            self._streams.reserved = {} if device is None else {STREAM: _SOURCE}
            self._state, self._reason = "paused" if paused else "opening", None
            if device is not None and not paused:
                self._end_stream()  # a node may have had the name while it was free
                self._open(device, waits)

    def _open(self, device: str, waits: bool) -> None:
        def on_loop(function: Callable[..., None], *arguments: object) -> None:
            def unless_closed() -> None:
                if self._running and self._running[0] is microphone:
                    function(*arguments)

            with contextlib.suppress(RuntimeError):  # the loop has ended before the device did
                self._loop.call_soon_threadsafe(unless_closed)

        def capture() -> None:
            try:
                microphone.relay(lambda block: on_loop(self._accept, block), waits)
            except Exception as error:
                on_loop(self._fail, error)

        microphone = Microphone(device, report=lambda trouble: on_loop(self._report, trouble))
        thread = threading.Thread(target=capture, name="microphone", daemon=True)
        self._running = microphone, thread
        thread.start()

    async def _close(self) -> None:
        if self._running:
            (microphone, thread), self._running = self._running, None
            microphone.stop()
            self._end_stream()
            await asyncio.to_thread(thread.join, _CLOSING_S)

    def _accept(self, block: Block) -> None:
        if self._state != "open":
            self._state, self._reason = "open", None
            log.info("microphone open", device=self._device, rate=block.rate)
        run, offset, rate, samples = block
        audio = Audio(STREAM, run, offset, rate, 1, "f32le", samples.astype("<f4").tobytes(), v=1)
        with contextlib.suppress(Refusal):  # paused this instant, or no room for a stream
            self._streams.accept(audio, _SOURCE, time.monotonic())
        self._wake.set()

    def _report(self, trouble: str | None) -> None:
        if trouble:
            self._state, self._reason = "lost", trouble
            log.warning("microphone lost, will reopen", device=self._device, reason=trouble)
            self._end_stream()

    def _fail(self, error: Exception) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    def _end_stream(self) -> None:
        self._streams.end_where(lambda run: run.name == STREAM)
        self._wake.set()
