"""A stream's samples, at any rate and in any portions, to blocks on the stream's clock."""

import numpy as np
import soxr

from spkd.dsp import BLOCK, BLOCK_FRAMES, FRAME_S, RATE, Floats
from spkd.dsp.frames import lead_in

# The resampler gets equal portions, so that when a block is ready does not depend on the sender.
_PORTIONS_PER_S = 50

Mark = tuple[float, int]  # the time of the last sample that a block needed; its first frame


class Resampler:
    def __init__(self, rate: int, offset: int) -> None:
        self.rate = rate
        self.offset = offset
        self.fed = 0
        self.skipped = 0
        self.marks: list[Mark] = []  # one for each block that is ready
        self._soxr = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None
        self._unresampled = np.zeros(0, np.float32)
        self._parts: list[Floats] = []
        self._made = 0  # samples at RATE
        self._blocks = 0

    @property
    def t(self) -> float:
        return (self.offset + self.skipped + self.fed) / self.rate

    def time_of(self, frame: int) -> float:
        return round(self.offset / self.rate + frame * FRAME_S, 3)

    def feed(self, samples: Floats) -> None:
        self.fed += len(samples)
        if not self._soxr:
            self._add(samples, None)
            return
        samples, size = np.concatenate([self._unresampled, samples]), self.rate // _PORTIONS_PER_S
        for end in range(size, len(samples) + 1, size):
            portion = self._soxr.resample_chunk(samples[end - size : end])
            self._add(portion, self.fed - len(samples) + end)
        self._unresampled = samples[len(samples) // size * size :]

    def finish(self) -> None:
        if self._soxr:
            self._add(self._soxr.resample_chunk(self._unresampled, last=True), self.fed)

    def take(self) -> tuple[Floats, list[Mark]]:
        """The samples of the blocks that are ready, led by the first one's context."""
        marks, self.marks = self.marks, []
        samples = np.concatenate(self._parts)
        if len(marks) == self._blocks:
            samples = np.concatenate([lead_in(samples), samples])
        self._parts = [samples[len(marks) * BLOCK :]]
        return samples[: len(samples) - self._made % BLOCK], marks

    def _add(self, samples: Floats, needed: int | None) -> None:
        """The two sides of a gap are joined, since zeros would pass for the noise floor."""
        self._parts.append(samples)
        self._made += len(samples)
        while self._made >= (self._blocks + 1) * BLOCK:
            frame = self._blocks * BLOCK_FRAMES + int(self.skipped / self.rate / FRAME_S)
            self._blocks += 1
            last = self.offset + self.skipped + (needed or self._blocks * BLOCK)
            self.marks.append((last / self.rate, frame))
