"""Finds the directions in which voices differ and channels do not, and the other way round."""

import numpy as np
import scipy.linalg

from spkd.dsp import Floats
from spkd.engines.channels import scaled, strongest

# What each kind of variation within a voice weighs, where that of the words weighs 1.
_CHANNEL, _SPEED = 0.2, 0.3
_SMOOTHING = 0.3  # Synthetic channels are not all channels, so no direction counts as free of them.


class Discriminants:
    """Linear discriminant analysis that sees one speaker at a time."""

    def __init__(self, size: int) -> None:
        self._by_channel = np.zeros((size, size), np.float32, order="F")  # lower triangles
        self._by_words = np.zeros((size, size), np.float32, order="F")
        self.means: list[Floats] = []  # of each voice
        self.weights: list[float] = []

    def add(self, voices: list[Floats], weight: float) -> None:
        """(parts, channels, size) for each speed of a speaker.

        Each speed counts as a voice, though a person's mood changes a little of the same.
        """
        for rows in voices:
            by_part = rows.mean(axis=1)
            _spread(self._by_channel, rows.transpose(1, 0, 2), weight / rows.shape[1])
            _spread(self._by_words, by_part, weight)
            self.means.append(by_part.mean(axis=0))
            self.weights.append(weight * len(rows))
        _spread(self._by_words, np.array(self.means[-len(voices) :]), self.weights[-1] * _SPEED)

    def voices(self, dimensions: int) -> tuple[Floats, Floats]:
        """The projection, and the mean of all voices before it."""
        shares = np.array(self.weights, np.float32) / sum(self.weights)
        centre = shares @ np.array(self.means)
        apart = np.array(self.means) - centre
        within = (self._by_words + _CHANNEL * self._by_channel) / sum(self.weights)
        ratios, directions = strongest((apart.T * shares) @ apart, within, dimensions, _SMOOTHING)
        return scaled(directions * (abs(ratios) / (1 + ratios)) ** 0.25, apart), centre

    def channels(self, dimensions: int, recorded: Floats, moved: Floats) -> tuple[Floats, Floats]:
        """The same for channels, with speech as it was recorded at the centre."""
        centre = recorded.mean(axis=0)
        _, directions = strongest(
            self._by_channel, np.cov(recorded, rowvar=False), dimensions, _SMOOTHING
        )
        return scaled(directions, moved - centre), centre


def _spread(scatter: Floats, rows: Floats, weight: float) -> None:
    """Add the variation along the first axis."""
    if (count := len(rows)) > 1:
        apart = (rows - rows.mean(axis=0)).reshape(-1, rows.shape[-1]).T
        unbiased = weight * count / (count - 1)
        scipy.linalg.blas.ssyrk(unbiased, apart, 1, scatter, lower=1, overwrite_c=1)
