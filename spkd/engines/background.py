"""The background model: a Gaussian mixture of everyone's speech, and how speakers differ."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import numpy as np

from spkd.dsp import FRAME_S, Floats
from spkd.engines.base import Pieces
from spkd.engines.cepstra import DELTAS, WIDTH, frames_of
from spkd.engines.prototypes import unit

ALIGNED = 2 * DELTAS  # Only the broad shape of a frame picks its components; the rest is the voice.
TEMPERATURE = 1.5
# A vector has this many dimensions for the voice, and then for the place where it was heard. Those
# are kept short, so that the direction of the whole vector is that of the voice.
VOICE, PLACE = 608, 96
PLACE_LENGTH = np.float32(0.05)
# The mean of the cepstra holds both the channel and the voice, so only part of it is taken out.
_MEAN_REMOVED = 0.5
_MEAN_REMOVED_TO_ALIGN = 0.7
_MEAN_TRUSTED_FRAMES = 30


def compensated(pieces: Pieces) -> tuple[Floats, Floats, Floats]:
    """The frames to be summed, the frames to be aligned, and which of them count."""
    frames, counted = frames_of(pieces)
    mean = counted[:, None] @ frames / (counted.sum(axis=1) + _MEAN_TRUSTED_FRAMES)[:, None, None]
    mean[..., :DELTAS] = 0
    aligned = frames[..., :ALIGNED] - _MEAN_REMOVED_TO_ALIGN * mean[..., :ALIGNED]
    frames -= _MEAN_REMOVED * mean
    return frames, aligned, counted


@dataclass(frozen=True)
class Statistics:
    """All that a mixture's log-likelihood needs of some speech. They add up."""

    counts: Floats  # (pieces, components) frames
    shifts: Floats  # (pieces, components, WIDTH) summed distance from the mean, in deviations

    def supervectors(self) -> Floats:
        """A component weighs by the root of its share, so common sounds do not drown the rest."""
        scale = (self.counts + self.counts.sum(axis=1, keepdims=True) / 200 + 1e-3) ** -0.5
        return unit((self.shifts * scale[..., None]).reshape(len(scale), -1))


@dataclass(frozen=True)
class Mixture:
    weights: Floats  # (components,)
    means: Floats  # (components, WIDTH)
    deviations: Floats

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats, Floats]:
        """Its coefficients for a frame's square, for the frame, and for one."""
        means, precisions = self.means[:, :ALIGNED], self.deviations[:, :ALIGNED] ** -2
        constant = np.log(self.weights) + (np.log(precisions) - means**2 * precisions).sum(1) / 2
        terms = -precisions / 2, means * precisions, constant[:, None]
        square, linear, one = (np.asarray(term / TEMPERATURE, np.float32) for term in terms)
        return square, linear, one

    def statistics(self, pieces: Pieces) -> Statistics:
        frames, aligned, counted = compensated(pieces)
        square, linear, one = self._log_density
        columns = aligned.reshape(-1, ALIGNED).T  # Sums over components then run along rows.
        shares = linear @ columns
        shares += square @ (columns * columns)
        shares += one
        shares -= shares.max(axis=0)
        np.exp(np.maximum(shares, -30, out=shares), out=shares)  # Denormal numbers are slow.
        shares *= counted.ravel() / shares.sum(axis=0)
        shares = shares.reshape(-1, *counted.shape).transpose(1, 0, 2)
        counts, shifts = np.einsum("pkf->pk", shares), shares @ frames
        shifts -= counts[..., None] * self.means
        shifts /= self.deviations
        return Statistics(counts, shifts)


@dataclass(frozen=True)
class Background(Mixture):
    centre: Floats  # (VOICE + PLACE,) of the projected supervectors
    projection: Floats  # (components * WIDTH, VOICE + PLACE)
    people: Floats  # (people, VOICE), a cohort for speech to be compared with
    remarks: Floats  # (remarks, VOICE), one for prototypes: a few seconds each, in any place

    def vectors(self, statistics: Statistics) -> Floats:
        """Their length is about in proportion to the speech, so that they add up."""
        seconds = statistics.counts.sum(axis=1, keepdims=True) * np.float32(FRAME_S)
        return np.asarray((statistics.supervectors() @ self.projection - self.centre) * seconds)

    def save(self, file: IO[bytes]) -> None:
        arrays = {
            field.name: getattr(self, field.name).astype(np.float16) for field in fields(self)
        }
        np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            model = cls(**{name: arrays[name].astype(np.float32) for name in arrays})
        if model.projection.shape != (len(model.weights) * WIDTH, VOICE + PLACE):
            raise ValueError("it was made for other features")
        return model
