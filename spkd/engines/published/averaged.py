"""The `lpc-` and `lpcc-` engines: a voice is the mean of its voiced frames."""

from collections.abc import Iterable, Sequence

import numpy as np

from spkd.dsp import Floats, augment, lpc
from spkd.dsp.gate import Blocks
from spkd.dsp.lpc import Doubles
from spkd.dsp.vad import analyse
from spkd.engines import enrolment
from spkd.engines.base import Engine, Gallery, SegmentBatch, Tuning
from spkd.engines.published.measures import MEASURES, Measure
from spkd.engines.published.predictors import ORDER, predictors

_REVISION = 2  # raise it with any change to the features or the voiceprint
_MOST_ENROLLED_S = 90
_LEAST_VARIANCE = 1e-6
_COUNT_SCALE = np.float32(2**-10)  # The count rides in the vector, too small to turn it.


def load(name: str) -> Engine:
    return AveragedEngine(name)


class AveragedEngine(Engine):
    """`name` is KIND-MEASURE, and may end in `+compensated`."""

    def __init__(self, name: str, every_frame: bool = False) -> None:
        plain, _, option = name.partition("+")
        self.name, self._every_frame, self._compensates = name, every_frame, bool(option)
        self._kind, self._measure = plain.split("-")
        # Compensation moves speech towards the same templates, so it shares their calibration.
        self.identity = f"{plain}-{_REVISION}" + "-every-frame" * every_frame

    def features(self, blocks: Blocks) -> Floats:
        return self._rows(blocks, self._compensates)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The mean of the frames, and then their covariance."""
        moments = self._moments(enrolment.excerpts(recordings, _MOST_ENROLLED_S))
        return np.concatenate(moments, axis=None, dtype=np.float32)

    def tune(self, recordings: Sequence[Floats]) -> Tuning:
        """Whitening, so that a vector's direction shows a change of speaker. No measure uses it."""
        parts = map(augment.levelled, recordings)
        centre, covariance = self._moments(parts)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance)).T
        return {"centre": centre.astype(np.float32), "whiten": whiten.astype(np.float32)}

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Templates(MEASURES[self._measure], voiceprints, tuning)

    def _rows(self, blocks: Blocks, compensate: bool) -> Floats:
        """Coefficients and a one for each frame that counts, and zeros for the others."""
        chosen = blocks.voiced | self._every_frame
        rows = np.zeros((*chosen.shape, ORDER + 1), np.float32)
        if chosen.any():
            found = predictors(blocks, chosen, compensate)
            rows[chosen, :-1] = lpc.cepstra(found) if self._kind == "lpcc" else found
            rows[chosen, -1] = 1
        return rows

    def _moments(self, parts: Iterable[Floats]) -> tuple[Doubles, Doubles]:
        products = np.zeros((ORDER + 1, ORDER + 1))
        for part in parts:
            rows = self._rows(analyse(part), compensate=False).reshape(-1, ORDER + 1).astype(float)
            products += rows.T @ rows
        products /= max(products[-1, -1], 1)
        mean = products[-1, :-1]
        return mean, products[:-1, :-1] - np.outer(mean, mean) + _LEAST_VARIANCE * np.eye(ORDER)


class _Templates(Gallery):
    dimensions = ORDER + 1
    keeps_sums = False

    def __init__(self, measure: Measure, voiceprints: Sequence[Floats], tuning: Tuning) -> None:
        rows = np.array(voiceprints, float).reshape(-1, ORDER + 1, ORDER)
        self._measure, self._templates = measure, rows[:, 0]
        self.directions = np.zeros((len(rows), self.dimensions), np.float32)
        self._covariance = rows[:, 1:].mean(axis=0) if len(rows) else np.eye(ORDER)
        self._centre = tuning.get("centre", np.zeros(ORDER, np.float32))
        self._whiten = tuning.get("whiten", np.eye(ORDER, dtype=np.float32))
        self._unwhiten = np.linalg.inv(self._whiten.astype(float))

    def embed(self, batches: Sequence[SegmentBatch]) -> tuple[Floats, Floats]:
        totals = np.concatenate([segments.features.sum(axis=1) for segments in batches])
        counts = totals[:, -1:]
        whitened = (totals[:, :-1] - counts * self._centre) @ self._whiten
        return np.hstack([whitened, counts * _COUNT_SCALE]), totals[:, :0]

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        counts = np.maximum(vectors[:, -1:] / _COUNT_SCALE, 1e-3)
        means = vectors[:, :-1] @ self._unwhiten / counts + self._centre
        return self._measure(means, self._templates, self._covariance).astype(np.float32)
