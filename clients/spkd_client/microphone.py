"""A microphone as an endless series of blocks, reopened whenever it fails."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spkd_client.channels import to_mono
from spkd_client.errors import SpkdError
from spkd_client.pcm import decode_pcm
from spkd_client.portaudio import BLOCKS_PER_SECOND, import_pyaudio, open_input

STALL_S = 2.0  # When a sound server dies, callbacks just stop: silence is the only sign.
FIRST_BLOCK_S = 5.0  # Bluetooth headsets and suspended sound cards take seconds to wake.
RETRY_S = 1.0
BACKLOG_S = 2  # A slower reader loses the oldest audio, which shows as a gap in the offsets.


class Block(NamedTuple):
    """100 ms of audio."""

    run: int  # new each time that the device is opened
    offset: int  # frames since then
    rate: int
    channels: int
    pcm: bytes  # interleaved s16le
    channel: int | None  # the one that was asked for

    @property
    def samples(self) -> NDArray[np.float32]:
        """Mono."""
        return to_mono(decode_pcm(self.pcm).reshape(-1, self.channels), self.channel)


class Microphone:
    """`report(reason)` is called once when the device fails, and `report(None)` when it is back.

    A device that never delivers is an error, unless one asks to `wait` for it.
    """

    def __init__(
        self,
        device: str | None = None,
        channel: int | None = None,
        report: Callable[[str | None], None] = lambda trouble: None,
    ) -> None:
        import_pyaudio()  # No amount of waiting would cure its absence.
        self._device = device
        self._channel = channel
        self._report = report
        self._stopped = threading.Event()

    def blocks(
        self, wait: bool = False, alive: Callable[[], None] = lambda: None
    ) -> Generator[Block, None, None]:
        """Yield blocks until `stop`.

        `alive` is called every few seconds at least, with or without a device, unless PortAudio
        itself hangs.
        """
        inbox: deque[Block] = deque(maxlen=BACKLOG_S * BLOCKS_PER_SECOND)
        arrived = threading.Event()

        def keep(block: Block) -> None:
            inbox.append(block)
            arrived.set()

        with closing(self._keep_open(keep, wait, alive)) as checks:
            for run, patience_s in checks:
                arrived.clear()
                if not inbox:
                    arrived.wait(patience_s)
                elif (block := inbox.popleft()).run == run:
                    yield block

    def relay(self, hear: Callable[[Block], None], wait: bool = False) -> None:
        """Until `stop`, have PortAudio's own thread call `hear`, which must not block or raise.

        That saves waking this thread for every block.
        """
        for _, patience_s in self._keep_open(hear, wait, lambda: None):
            self._stopped.wait(patience_s)

    def stop(self) -> None:
        """From any thread, close the device for good."""
        self._stopped.set()

    def _keep_open(
        self, hear: Callable[[Block], None], wait: bool, alive: Callable[[], None]
    ) -> Generator[tuple[int, float], None, None]:
        """Each time that the device is found well, yield its run, and when to look again."""
        troubled = False
        while not self._stopped.is_set():
            flow = _Flow(self._channel, hear)
            try:
                with open_input(self._device, self._channel, flow.put):
                    flow.begun.wait(FIRST_BLOCK_S)
                    while not self._stopped.is_set():
                        patience_s = flow.check()
                        if troubled:
                            self._report(None)
                        wait, troubled = True, False
                        alive()
                        yield flow.run, patience_s
            except SpkdError as error:
                if not wait:
                    raise
                if not troubled:
                    self._report(str(error))
                troubled = True
                alive()
                self._stopped.wait(RETRY_S)


class _Flow:
    """Numbers the blocks of one opening of the device, and passes them on until it stalls."""

    def __init__(self, channel: int | None, hear: Callable[[Block], None]) -> None:
        self.run = random.getrandbits(31)
        self.begun = threading.Event()
        self._channel = channel
        self._hear = hear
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
        self._hear(Block(self.run, offset, rate, channels, pcm, self._channel))

    def check(self) -> float:
        """How long the next block may still take."""
        patience_s = self._deadline - time.monotonic()
        if patience_s <= 0 or self._stalled:
            self._stalled = True
            raise SpkdError("the microphone delivers no audio; check it and the sound server")
        return patience_s
