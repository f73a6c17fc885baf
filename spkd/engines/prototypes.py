"""Compares vectors with each speaker's prototypes: one for each condition of the enrolment."""

import numpy as np

from spkd.dsp import Floats

_SHARPNESS = np.float32(25)  # of the soft maximum, which favours the conditions that fit


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9))


class Prototypes:
    def __init__(self, vectors: Floats) -> None:
        """`vectors` is (conditions, speakers, dimensions)."""
        self._shape = vectors.shape[:2]
        self._sharpened = unit(vectors).reshape(-1, vectors.shape[2]) * _SHARPNESS

    def cosines(self, directions: Floats) -> Floats:
        """(turns, speakers), for (turns, dimensions) unit vectors."""
        strengths = directions @ self._sharpened.T
        np.exp(strengths, out=strengths)
        total = np.einsum("tcs->ts", strengths.reshape(len(directions), *self._shape))
        return np.asarray(np.log(total / self._shape[0]) / _SHARPNESS)
