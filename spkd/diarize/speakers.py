"""A set of speakers' statistics, and the ways of merging and splitting them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from spkd.diarize.scoring import Statistics, concatenate
from spkd.diarize.similarity import ONE_PERSON_ABOVE, Similarity
from spkd.dsp import Flags, Floats, Indices
from spkd.engines.prototypes import unit

NOBODY = -1  # the label of speech that counts towards no speaker


@dataclass(frozen=True)
class Speakers:
    """Each may as well be a single segment, or a cluster that is not yet a whole speaker."""

    statistics: Statistics  # (speakers,)
    channels: Indices  # (speakers,) a bit for each channel on which they are heard

    @classmethod
    def join(cls, each: Sequence[Speakers]) -> Speakers:
        statistics = concatenate([one.statistics for one in each])
        return cls(statistics, np.concatenate([one.channels for one in each]))

    def __len__(self) -> int:
        return len(self.channels)

    def grouped(self, labels: Indices) -> Speakers:
        """One for each label from 0 up, as the sum of those who have it."""
        places = np.zeros(labels.max() + 2, np.intp)  # The last is NOBODY's.
        statistics, channels = self.statistics[places], places.copy()
        statistics.rows[:] = 0
        np.add.at(statistics.rows, labels, self.statistics.rows)
        np.bitwise_or.at(channels, labels, self.channels)
        return Speakers(statistics[:-1], channels[:-1])

    def link(self, similarity: Similarity) -> Indices:
        """A label for each segment, by average linkage. It leaves more clusters than people."""
        if len(self) == 1:
            return np.zeros(1, np.intp)
        directions = unit(self.statistics.vector)
        tree = linkage(squareform(1 - directions @ directions.T, checks=False).clip(0), "average")
        return np.asarray(fcluster(tree, 1 - similarity.segment_cosine, "distance") - 1, np.intp)

    def merge_alike(self, similarity: Similarity) -> Indices:
        """A label for each, after merging the most alike for as long as they are one person."""
        labels, sums, channels = np.arange(len(self)), self.statistics.copy(), self.channels.copy()
        alike = similarity(sums[:, None], sums[None])
        while True:
            allowed = np.where(np.triu(channels[:, None] & channels, 1), alike, -np.inf)
            kept, gone = np.unravel_index(allowed.argmax(), allowed.shape)
            if allowed[kept, gone] < ONE_PERSON_ABOVE:
                return renumbered(labels)
            labels[labels == gone], sums[kept] = kept, sums[kept] + sums[gone]
            channels[kept], channels[gone] = channels[kept] | channels[gone], 0
            alike[kept] = alike[:, kept] = similarity(sums[[kept]], sums)

    def merge_cheapest(self) -> Indices:
        """A label for each, after one merge. It joins two channels only if it has to."""
        vectors = self.statistics.vector
        losses = _loss(vectors[:, None], vectors)
        losses += (losses.max() + 1) * (self.channels[:, None] & self.channels == 0)
        np.fill_diagonal(losses, np.inf)
        kept, gone = np.unravel_index(losses.argmin(), losses.shape)
        return np.where(np.arange(len(self)) == gone, kept, np.arange(len(self)))

    def split(self, which: Flags) -> tuple[float, Flags]:
        """What halving those along their principal axis gains, and which form the second half."""
        vectors, half = self.statistics.vector[which], np.zeros_like(which)
        if len(vectors) < 2:
            return -np.inf, half
        directions = unit(vectors)
        axis = np.linalg.svd(directions - directions.mean(axis=0), full_matrices=False)[0][:, 0]
        ordered = vectors[order := np.argsort(axis)].cumsum(axis=0)
        gains = _loss(ordered[:-1], ordered[-1] - ordered[:-1])
        half[np.flatnonzero(which)[order[gains.argmax() + 1 :]]] = True
        return float(gains.max()), half


def renumbered(labels: Indices) -> Indices:
    """From 0 up, without gaps."""
    used = np.unique(labels[labels != NOBODY])
    return np.where(labels == NOBODY, NOBODY, np.searchsorted(used, labels))


def _loss(one: Floats, other: Floats) -> Floats:
    """What the objective of spherical k-means loses when two sums of vectors are merged."""
    lengths = [np.linalg.norm(vectors, axis=-1) for vectors in (one, other, one + other)]
    return np.asarray(lengths[0] + lengths[1] - lengths[2])
