"""A microphone as an endless series of blocks, reopened whenever it fails."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from spkd_client.channels import Downmixer, Samples
from spkd_client.errors import SpkdError
from spkd_client.portaudio import BLOCKS_PER_SECOND, import_pyaudio, open_input

STALL_S = 2.0  # When a sound server dies, the callbacks stop without any error.
FIRST_BLOCK_S = 5.0  # Bluetooth headsets and suspended sound cards take seconds to wake.
RETRY_S = 1.0
BACKLOG_S = 2  # A slower reader loses the oldest audio, which shows as a gap in the offsets.


class Block(NamedTuple):
    """100 ms of mono audio."""

    run: int  # new each time that the device is opened
    offset: int  # samples since then
    rate: int
    samples: Samples


class Microphone:
    """`report(reason)` is called once when the device fails, and `report(None)` when it is back.

    A device that cannot be opened the first time is an error, unless `wait` is set.
    """

    def __init__(
        self,
        device: str | None = None,
        channel: int | None = None,
        report: Callable[[str | None], None] = lambda reason: None,
    ) -> None:
        import_pyaudio()  # Fail now, since reopening would not install it.
        self._device = device
        self._channel = channel
        self._report = report
        self._stopped = threading.Event()

    def blocks(
        self, wait: bool = False, heartbeat: Callable[[], None] = lambda: None
    ) -> Generator[Block, None, None]:
        """Yield blocks until `stop`.

        `heartbeat` is called every few seconds at least, with or without a device, unless PortAudio
        itself hangs.
        """
        queue: deque[Block] = deque(maxlen=BACKLOG_S * BLOCKS_PER_SECOND)
        arrived = threading.Event()

        def keep(block: Block) -> None:
            queue.append(block)
            arrived.set()

        with closing(self._keep_open(keep, wait, heartbeat)) as checks:
            for run, timeout_s in checks:
                arrived.clear()
                if not queue:
                    arrived.wait(timeout_s)
                elif (block := queue.popleft()).run == run:
                    yield block

    def relay(self, on_block: Callable[[Block], None], wait: bool = False) -> None:
        """Until `stop`, have PortAudio's own thread call `on_block`, which must not block or raise.

        That saves waking this thread for every block.
        """
        for _, timeout_s in self._keep_open(on_block, wait, lambda: None):
            self._stopped.wait(timeout_s)

    def stop(self) -> None:
        """From any thread, close the device for good."""
        self._stopped.set()

    def _keep_open(
        self, on_block: Callable[[Block], None], wait: bool, heartbeat: Callable[[], None]
    ) -> Generator[tuple[int, float], None, None]:
        """While the device delivers, yield its run and the seconds until the next check."""
        failed = False
        while not self._stopped.is_set():
            counter = _BlockCounter(self._channel, on_block)
            try:
                with open_input(self._device, self._channel, counter.put):
                    counter.begun.wait(FIRST_BLOCK_S)
                    while not self._stopped.is_set():
                        timeout_s = counter.check()
                        if failed:
                            self._report(None)
                        wait, failed = True, False
                        heartbeat()
                        yield counter.run, timeout_s
            except SpkdError as error:
                if not wait:
                    raise
                if not failed:
                    self._report(str(error))
                failed = True
                heartbeat()
                self._stopped.wait(RETRY_S)


class _BlockCounter:
    """Numbers the blocks of one opening of the device, and passes them on until it stalls."""

    def __init__(self, channel: int | None, on_block: Callable[[Block], None]) -> None:
        self.run = random.getrandbits(31)
        self.begun = threading.Event()
        self._channel = channel
        self._on_block = on_block
        self._downmix: Downmixer | None = None
        self._count = 0
        self._last_arrival = 0.0
        self._deadline = 0.0  # on the monotonic clock
        self._stalled = False

    def put(self, pcm: bytes, rate: int, channels: int, overflowed: bool) -> None:
        now = time.time()  # Unlike the monotonic clock, this one runs while the machine sleeps.
        pause = now - self._last_arrival if self._count else 0.0
        self._last_arrival, self._deadline = now, time.monotonic() + STALL_S
        if pause > STALL_S:  # A stall may set no flag, and what is delivered after one is stale.
            self._stalled = True
        if self._stalled:
            return
        if not self._count:
            self.begun.set()
        if overflowed:  # PortAudio does not say how much was lost.
            self._count += max(0, round(pause * BLOCKS_PER_SECOND) - 1)
        offset = self._count * (rate // BLOCKS_PER_SECOND)
        self._count += 1
        self._downmix = self._downmix or Downmixer(rate, self._channel)
        frames = np.frombuffer(pcm, np.int16).reshape(-1, channels).astype(np.float32)
        frames /= 32768
        self._on_block(Block(self.run, offset, rate, self._downmix(frames)))

    def check(self) -> float:
        """Raise if the device has stalled, or return how long the next block may still take."""
        timeout_s = self._deadline - time.monotonic()
        if timeout_s <= 0 or self._stalled:
            self._stalled = True
            raise SpkdError("the microphone delivers no audio; check it and the sound server")
        return timeout_s
