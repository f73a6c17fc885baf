"""Sufficient statistics of speech. Those of a turn are the sum of those of its segments."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spkd.dsp import BLOCK_FRAMES, Flags, Floats
from spkd.dsp.gate import SPEECH_BANDS, Blocks
from spkd.engines import Engine, Gallery, SegmentBatch

_MEASURES = ("snr", "treble", "bass", "flutter", "energy")  # of each block
_TALLIES = ("frames", "segments", "path", "blocks", *_MEASURES)
_MEMORY_BLOCKS = 100  # Older speech fades, so that a missed change of speaker is outgrown.
_TINY = np.float32(1e-6)


def _tally(name: str) -> Any:
    column = _TALLIES.index(name)
    return property(lambda self: self.rows[..., column])


@dataclass(slots=True)
class Statistics:
    """An array of any shape. One matrix holds all fields, so that a sum is one operation."""

    rows: Floats
    dimensions: int

    frames = _tally("frames")  # that are audible
    segments = _tally("segments")
    path = _tally("path")  # the summed lengths of the segments' vectors
    blocks = _tally("blocks")
    energy = _tally("energy")  # the summed mean squares of the blocks

    @property
    def vector(self) -> Floats:
        return self.rows[..., len(_TALLIES) : len(_TALLIES) + self.dimensions]

    @property
    def sums(self) -> Floats:
        """For each enrolled voice, if the engine keeps running log-likelihoods."""
        return self.rows[..., len(_TALLIES) + self.dimensions :]

    @property
    def level_db(self) -> Floats:
        return np.asarray(10 * np.log10(self.energy / (self.blocks + _TINY) + 1e-12))

    @classmethod
    def zeros(cls, gallery: Gallery, *shape: int) -> Self:
        width = len(_TALLIES) + gallery.dimensions + len(gallery.directions) * gallery.keeps_sums
        return cls(np.zeros((*shape, width), np.float32), gallery.dimensions)

    @classmethod
    def stack(cls, each: Sequence[Statistics]) -> Self:
        return cls(np.array([one.rows for one in each]), each[0].dimensions)

    def __getitem__(self, index: Any) -> Statistics:
        return Statistics(self.rows[index], self.dimensions)

    def __setitem__(self, index: Any, other: Statistics) -> None:
        self.rows[index] = other.rows

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(self.rows + other.rows, self.dimensions)

    def copy(self) -> Statistics:
        return Statistics(self.rows.copy(), self.dimensions)

    def weighted_sums(self, weights: Floats | Flags) -> Statistics:
        """`weights` is (sums, statistics)."""
        return Statistics(weights.astype(np.float32) @ self.rows, self.dimensions)

    def faded(self) -> Statistics:
        weight = _MEMORY_BLOCKS / np.maximum(self.blocks, _MEMORY_BLOCKS)
        return Statistics(self.rows * weight[..., None], self.dimensions)

    def with_sums(self, sums: Floats) -> Statistics:
        shared = self.rows[..., : len(_TALLIES) + self.dimensions]
        return Statistics(np.concatenate([shared, sums], axis=-1), self.dimensions)

    def direction_and_qualities(self) -> tuple[Floats, Floats]:
        """The unit vector, and the measures of the audio on which a score's worth depends.

        These are brevity, the shortness of the segments, their agreement, the audible share,
        and the means of signal-to-noise ratio, treble, bass and flutter.
        """
        length, blocks = _lengths(self.vector), self.blocks + _TINY
        first = [brevity(blocks), np.sqrt(self.segments / blocks), length / (self.path + _TINY)]
        means = self.rows[..., _AVERAGED] / blocks[..., None]
        qualities = np.concatenate([np.stack(first, axis=-1), means], axis=-1)
        return self.vector / length[..., None], qualities


_AVERAGED = [_TALLIES.index(name) for name in ("frames", "snr", "treble", "bass", "flutter")]


def brevity(blocks: Floats) -> Floats:
    """In proportion to the standard error of an average over that many blocks."""
    return np.asarray((blocks + 1) ** np.float32(-0.5))


def block_rows(engine: Engine, blocks: Blocks) -> Floats:
    """All that `embed` needs of each block, flat so that a block is one object."""
    energy = np.einsum("bfk->bf", blocks.bands[..., SPEECH_BANDS])
    speech, bands = np.einsum("bf->b", energy), np.einsum("bfk->bk", blocks.bands)
    floor = BLOCK_FRAMES * np.einsum("bk->b", blocks.floor[:, SPEECH_BANDS])
    ratios = np.log10(np.stack([speech / floor, bands[:, -1] / speech, bands[:, 0] / speech], 1))
    level = np.log10(energy)  # Reverberation and noise fill the dips between sounds.
    flutter = np.einsum("bf->b", abs(level[:, 2:] - level[:, :-2]))[:, None]
    power = np.einsum("bk->b", bands)[:, None] / BLOCK_FRAMES
    features = engine.features(blocks).reshape(len(blocks), -1)
    return np.concatenate([ratios.clip(-5, 3), flutter, power, blocks.audible, features], axis=1)


def embed(gallery: Gallery, segments: Sequence[Sequence[Floats]]) -> Statistics:
    """The statistics of each segment, given the rows of its blocks."""
    order = sorted(range(len(segments)), key=lambda i: len(segments[i]))
    found = Statistics.zeros(gallery, len(segments))
    batches, done, measures = [], 0, len(_MEASURES)
    for blocks, alike in itertools.groupby((segments[i] for i in order), len):
        rows = np.array([row for segment in alike for row in segment])
        count, frames = len(rows) // blocks, blocks * BLOCK_FRAMES
        audible = rows[:, measures : measures + BLOCK_FRAMES].reshape(count, frames) > 0
        features = rows[:, measures + BLOCK_FRAMES :].reshape(count, frames, -1)
        batches.append(SegmentBatch(features, audible))
        own, done = found[done : done + count], done + count
        own.frames[:], own.blocks[:] = audible.sum(axis=1), blocks
        totals = rows[:, :measures].reshape(count, blocks, -1).sum(axis=1)
        own.rows[:, len(_TALLIES) - measures : len(_TALLIES)] = totals
    found.vector[:], found.sums[:] = gallery.embed(batches)
    found.segments[:], found.path[:] = 1, _lengths(found.vector)
    return found[np.argsort(order)]


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)) + _TINY)
