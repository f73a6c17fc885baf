"""Compares vectors with each speaker's prototypes: one for each condition of the enrolment.

A cosine counts for less if either side is also like many of a cohort of other people.
"""

import numpy as np

from spkd.dsp import Floats

_SHARPNESS = np.float32(28)  # of the soft maximum, which favours the conditions that fit


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9))


def commonness(directions: Floats, cohort: Floats) -> Floats:
    """About the cosine with the nearest few of the cohort. All are unit vectors."""
    strengths = np.exp(directions * _SHARPNESS @ cohort.T).sum(axis=-1) + 1
    return np.asarray(np.log(strengths / (len(cohort) + 1)) / _SHARPNESS)


class Prototypes:
    def __init__(self, directions: Floats, handicaps: Floats) -> None:
        """(speakers, conditions, dimensions) unit vectors, and what to take off their cosines."""
        by_condition = directions.transpose(1, 0, 2).reshape(-1, directions.shape[2])
        self._sharpened = by_condition * _SHARPNESS
        self._weights = np.exp(-_SHARPNESS * handicaps.T, dtype=np.float32, order="C")

    def cosines(self, directions: Floats) -> Floats:
        """(turns, dimensions) unit vectors to (turns, speakers)."""
        strengths = (directions @ self._sharpened.T).reshape(len(directions), *self._weights.shape)
        total = np.einsum("tcs,cs->ts", np.exp(strengths, out=strengths), self._weights)
        return np.asarray(np.log(total) / _SHARPNESS)
