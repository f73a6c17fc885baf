"""The universal background model (UBM): a mixture of everyone's speech, and how voices differ."""

import io
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from spkd.dsp import FRAME_S, Floats
from spkd.engines.base import SegmentBatch
from spkd.engines.cepstra import DELTAS, WIDTH, frames_of
from spkd.engines.prototypes import unit

ALIGNED = 2 * DELTAS  # Only the broad shape of a frame picks its components; the rest is the voice.
TEMPERATURE = 1.5
# A vector has this many dimensions for the voice, and then for the channel. The latter
# are kept short, so that the direction of the whole vector is that of the voice.
VOICE, CHANNEL = 608, 96
CHANNEL_LENGTH = np.float32(0.05)
# The mean of the cepstra holds both the channel and the voice, so only part of it is taken out.
_MEAN_REMOVED = 0.5
_MEAN_REMOVED_TO_ALIGN = 0.7
_MEAN_TRUSTED_FRAMES = 30


def compensated(segments: SegmentBatch) -> tuple[Floats, Floats, Floats]:
    """The frames to be summed, the frames to be aligned, and which of them count."""
    frames, counted = frames_of(segments)
    mean = counted[:, None] @ frames / (counted.sum(axis=1) + _MEAN_TRUSTED_FRAMES)[:, None, None]
    mean[..., :DELTAS] = 0
    aligned = frames[..., :ALIGNED] - _MEAN_REMOVED_TO_ALIGN * mean[..., :ALIGNED]
    frames -= _MEAN_REMOVED * mean
    return frames, aligned, counted


@dataclass(frozen=True)
class BaumWelch:
    """Baum-Welch statistics: all that a mixture's log-likelihood needs of some speech."""

    counts: Floats  # (segments, components) frames
    shifts: Floats  # (segments, components, WIDTH) summed distance from the mean, in deviations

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

    def statistics(self, segments: SegmentBatch) -> BaumWelch:
        frames, aligned, counted = compensated(segments)
        square, linear, one = self._log_density
        columns = aligned.reshape(-1, ALIGNED).T  # Sums over components then run along rows.
        shares = linear @ columns
        shares += square @ (columns * columns)
        shares += one
        shares -= shares.max(axis=0)
        np.exp(np.maximum(shares, -30, out=shares), out=shares)  # Denormal numbers are slow.
        shares *= counted.ravel() / shares.sum(axis=0)
        shares = shares.reshape(-1, *counted.shape).transpose(1, 0, 2)
        counts, shifts = np.einsum("skf->sk", shares), shares @ frames
        shifts -= counts[..., None] * self.means
        shifts /= self.deviations
        return BaumWelch(counts, shifts)


@dataclass(frozen=True)
class Background(Mixture):
    centre: Floats  # (VOICE + CHANNEL,) of the projected supervectors
    projection: Floats  # (components * WIDTH, VOICE + CHANNEL)
    cohort: Floats  # (cohort, VOICE), a few seconds each of many people, in any channel

    def vectors(self, statistics: BaumWelch) -> Floats:
        """Their length is about in proportion to the speech, so that they add up."""
        seconds = statistics.counts.sum(axis=1, keepdims=True) * np.float32(FRAME_S)
        return np.asarray((statistics.supervectors() @ self.projection - self.centre) * seconds)

    def to_bytes(self) -> bytes:
        arrays = {key: getattr(self, name).astype(np.float16) for name, key in _KEYS.items()}
        np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, archive: bytes) -> Self:
        with np.load(io.BytesIO(archive)) as arrays:
            model = cls(**{name: arrays[key].astype(np.float32) for name, key in _KEYS.items()})
        if model.projection.shape != (len(model.weights) * WIDTH, VOICE + CHANNEL):
            raise ValueError("it was made for other features")
        return model


# Each field's key in the file.
_KEYS = {field.name: field.name for field in fields(Background)} | {"cohort": "remarks"}
