"""Compares vectors with each speaker's prototypes: one for each condition of the enrolment."""

import numpy as np

from spkd.dsp import Floats

_SHARPNESS = np.float32(28)  # of the soft maximum, which favours the conditions that fit
# With more numbers than this, only the speakers whose mean is nearest are compared in full.
_MOST_IN_FULL, _SHORTLIST = 2_000_000, 8


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9))


def cohort_score(directions: Floats, cohort: Floats) -> Floats:
    """About the cosine with the nearest few of the cohort. All are unit vectors."""
    strengths = np.exp(directions * _SHARPNESS @ cohort.T).sum(axis=-1) + 1
    return np.asarray(np.log(strengths / (len(cohort) + 1)) / _SHARPNESS)


class Prototypes:
    def __init__(self, directions: Floats, offsets: Floats) -> None:
        """(speakers, conditions, dimensions) unit vectors, and what to take off their cosines."""
        self._sharpened = directions * _SHARPNESS
        self._weights = np.exp(-_SHARPNESS * offsets, dtype=np.float32)
        self._means = unit(directions.mean(axis=1))
        self._mean_offsets = offsets.mean(axis=1)

    def cosines(self, directions: Floats) -> Floats:
        """(turns, dimensions) unit vectors to (turns, speakers)."""
        if self._sharpened.size <= _MOST_IN_FULL:
            each = directions @ self._sharpened.reshape(-1, directions.shape[1]).T
            return _soft_maximum(each.reshape(len(each), *self._weights.shape), self._weights)
        scores = directions @ self._means.T - self._mean_offsets
        best = scores.argpartition(-_SHORTLIST, axis=1)[:, -_SHORTLIST:]
        each = np.empty((*best.shape, self._weights.shape[1]), np.float32)
        for row, speakers, direction in zip(each, best.tolist(), directions, strict=True):
            for own, speaker in zip(row, speakers, strict=True):
                np.dot(self._sharpened[speaker], direction, out=own)  # Gathering would copy more.
        np.put_along_axis(scores, best, _soft_maximum(each, self._weights[best]), axis=1)
        return np.asarray(scores)


def _soft_maximum(sharpened: Floats, weights: Floats) -> Floats:
    total = np.einsum("...c,...c->...", np.exp(sharpened, out=sharpened), weights)
    return np.asarray(np.log(total) / _SHARPNESS)
