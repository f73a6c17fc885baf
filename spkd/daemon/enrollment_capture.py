"""Audio kept from a live stream, because someone asked to be enrolled from it."""

import itertools

import numpy as np
import soxr

from spkd.daemon.run import Run
from spkd.dsp import RATE, Floats
from spkd.voices.records import LONGEST_WAIT_S, Recording


class EnrollmentCapture:
    """A capture continues across runs, since some nodes begin a run for every utterance."""

    def __init__(self, stream: str) -> None:
        self.stream = stream
        self.duration_s = 0.0
        self._chunks: list[tuple[int, Floats]] = []
        self._speech_before: dict[Run, float] = {}

    def add(self, run: Run, samples: Floats) -> None:
        """Called by the worker, before the core has analysed these samples."""
        if run.name == self.stream and not self.is_full:
            self._speech_before.setdefault(run, run.speech_s)
            self._chunks.append((run.rate, samples))
            self.duration_s += max(len(samples) / run.rate, 0.001)

    @property
    def is_full(self) -> bool:
        return self.duration_s >= LONGEST_WAIT_S

    @property
    def speech_s(self) -> float:
        return sum(run.speech_s - before for run, before in self._speech_before.copy().items())

    def recording(self) -> Recording:
        parts = [
            soxr.resample(np.concatenate([samples for _, samples in chunks]), rate, RATE)
            for rate, chunks in itertools.groupby(self._chunks.copy(), lambda chunk: chunk[0])
        ]
        return Recording.of(np.concatenate(parts), self.stream)
