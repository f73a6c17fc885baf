"""A microphone as an endless series of blocks, reopened whenever it fails."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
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
    run: int  # new each time that the device is opened
    rate: int
    offset: int  # samples since then
    samples: NDArray[np.float32]  # mono


class Microphone:
    """`report(reason)` is called once when the device fails, and `report(None)` when it is back."""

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
        """Yield 100 ms at a time until `stop`.

        A device that never delivers is an error, unless told to `wait` for it. `alive` is called
        every few seconds at least, with or without a device, unless PortAudio itself hangs.
        """
        troubled = False
        while not self._stopped.is_set():
            try:
                for block in self._capture():
                    if troubled:
                        self._report(None)
                    wait, troubled = True, False
                    alive()
                    yield block
            except SpkdError as error:
                if not wait:
                    raise
                if not troubled:
                    self._report(str(error))
                troubled = True
                alive()
                self._stopped.wait(RETRY_S)

    def stop(self) -> None:
        """From any thread, make `blocks` close the device and end."""
        self._stopped.set()

    def _capture(self) -> Iterator[Block]:
        inbox = _Inbox()
        run = random.getrandbits(31)
        with open_input(self._device, self._channel, inbox.put) as (rate, channels):
            while not self._stopped.is_set():
                index, pcm = inbox.get()
                frames = decode_pcm(pcm).reshape(-1, channels)
                samples = to_mono(frames, self._channel)
                yield Block(run, rate, index * len(samples), samples)


class _Inbox:
    """Numbered blocks on their way from PortAudio's thread."""

    def __init__(self) -> None:
        self._blocks: deque[tuple[int, bytes]] = deque(maxlen=BACKLOG_S * BLOCKS_PER_SECOND)
        self._arrived = threading.Condition()
        self._count = 0
        self._last_arrival = 0.0
        self._stalled = False

    def put(self, pcm: bytes, overflowed: bool) -> None:
        now = time.time()  # Unlike the monotonic clock, this one runs while the machine sleeps.
        pause = now - self._last_arrival if self._count else 0.0
        self._last_arrival = now
        if overflowed:  # PortAudio does not say how much was lost.
            self._count += max(0, round(pause * BLOCKS_PER_SECOND) - 1)
        with self._arrived:
            # A stall may set no flag, and what is delivered after one is stale.
            self._stalled |= pause > STALL_S
            self._blocks.append((self._count, pcm))
            self._count += 1
            self._arrived.notify()

    def get(self) -> tuple[int, bytes]:
        with self._arrived:
            patience = STALL_S if self._count else FIRST_BLOCK_S
            if not self._arrived.wait_for(lambda: self._blocks, patience) or self._stalled:
                raise SpkdError("the microphone delivers no audio; check it and the sound server")
            return self._blocks.popleft()
