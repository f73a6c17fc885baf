"""Finds the directions in which voices differ, and words, places and moods do not."""

import numpy as np
import scipy.linalg

from spkd.dsp import Floats

# What each kind of variation within a voice weighs, where that of the words weighs 1.
_PLACE, _SPEED = 0.2, 0.3
_SMOOTHING = 0.3  # Synthetic places are not all places, so no direction counts as free of them.


class Discriminants:
    """Linear discriminant analysis that sees one speaker at a time."""

    def __init__(self, size: int) -> None:
        self._within = np.zeros((size, size), np.float32, order="F")
        self.means: list[Floats] = []  # of each voice
        self.weights: list[float] = []

    def add(self, voices: list[Floats], weight: float) -> None:
        """(parts, places, size) for each speed of a speaker. Each speed counts as a voice, though
        a little of what it changes is also what a person's mood does."""
        for rows in voices:
            by_part = rows.mean(axis=1)
            self._vary(rows.transpose(1, 0, 2), weight * _PLACE / rows.shape[1])
            self._vary(by_part, weight)
            self.means.append(by_part.mean(axis=0))
            self.weights.append(weight * len(rows))
        self._vary(np.array(self.means[-len(voices) :]), self.weights[-1] * _SPEED)

    def solve(self, dimensions: int) -> tuple[Floats, Floats]:
        """The projection, and the mean of all voices before it."""
        shares = np.array(self.weights, np.float32) / sum(self.weights)
        centre = shares @ np.array(self.means)
        apart = np.array(self.means) - centre
        within = self._within.astype(float) / sum(self.weights)
        within[np.diag_indices_from(within)] += _SMOOTHING * within.diagonal().mean() + 1e-9
        ratios, directions = scipy.linalg.eigh((apart.T * shares) @ apart, within)
        projection = (directions * (abs(ratios) / (1 + ratios)) ** 0.25)[:, -dimensions:]
        return (projection / np.linalg.norm(projection, axis=0).mean()).astype(np.float32), centre

    def _vary(self, rows: Floats, weight: float) -> None:
        """Count the spread along the first axis as variation within a voice."""
        if (count := len(rows)) > 1:
            spread = (rows - rows.mean(axis=0)).reshape(-1, rows.shape[-1]).T
            unbiased = weight * count / (count - 1)
            scipy.linalg.blas.ssyrk(unbiased, spread, 1, self._within, lower=1, overwrite_c=1)
