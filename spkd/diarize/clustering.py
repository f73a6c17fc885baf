"""Find a recording's speakers, by agglomerative clustering and reassignment of its segments."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from spkd.diarize.chunk import Chunk
from spkd.diarize.scoring import Statistics
from spkd.diarize.similarity import Similarity
from spkd.diarize.speakers import NOBODY, Speakers, renumbered
from spkd.dsp import Flags, Floats, Indices

Measure = Callable[[Statistics, Statistics], Floats]

MOST_SPEAKERS = 100
_IMPOSSIBLE = -1e4  # a score
_ROUNDS = 3
# Less speech than this makes no speaker, and a noisier engine needs more. The longer a recording,
# the more laughs and coughs it has that are like nobody.
_LEAST_BLOCKS, _LEAST_SHARE, _ENOUGH_BLOCKS = 6, 0.01, 40
# A segment's log score for a speaker has three parts, with these weights: the similarity of the
# voices, the speaker's share of the talk, and their activity in the segmentation.
_VOICE_WEIGHT, _PRIOR_WEIGHT, _ACTIVITY_WEIGHT = 1.3, 0.5, 2.0
_EVEN = 0.4  # the similarity that speaks neither for a speaker nor against
_ACTIVITY_FLOOR = 0.01  # The segmentation can be sure and wrong.


class Clustering:
    """`count` is the number of speakers, if it is known. There must be a chunk."""

    speakers: Speakers
    _labels: Indices  # of all segments

    def __init__(
        self, chunks: Sequence[Chunk], similarity: Similarity, count: int | None = None
    ) -> None:
        self._chunks, self.similarity = chunks, similarity
        each = [Speakers(c.statistics, np.full(len(c.segments), c.channels)) for c in chunks]
        self._segments = Speakers.join(each)
        self._relabel(self._first_labels(each))
        for _ in range(_ROUNDS):
            self._regroup(self.speakers.merge_alike(self.similarity))
            self._regroup(_keeping(self._large_enough(count or 1)))
            self._relabel(self._reassigned())
        if count:
            self._meet(min(count, len(self._segments)))

    def by_chunk(self) -> list[tuple[Chunk, Indices]]:
        """Each, with the speaker of each of its segments."""
        edges = np.cumsum([len(chunk.segments) for chunk in self._chunks])[:-1]
        return list(zip(self._chunks, np.split(self._labels, edges), strict=True))

    def compare(
        self, measure: Measure, speech: Speakers, labels: Indices, counted: Statistics, alone: float
    ) -> Floats:
        """(speech, speakers) scores. Someone who is not on that channel gets a very low one.

        The speaker of each label is compared without `counted`, which they have from that speech.
        If that leaves nothing of them, their score is `alone`.
        """
        known, [own] = self.speakers.statistics, np.nonzero(labels != NOBODY)
        scores = measure(speech.statistics[:, None], known[None])
        rest = Statistics(known.rows[labels] - counted.rows, known.dimensions)
        scores[own, labels[own]] = alone
        if len(own := own[rest.blocks[own] > 1]):
            scores[own, labels[own]] = measure(speech.statistics[own], rest[own])
        scores[speech.channels[:, None] & self.speakers.channels == 0] = _IMPOSSIBLE
        return scores

    def by_voice(self, chunk: Chunk, labels: Indices, speech: Statistics) -> Floats:
        """(speakers, segments) log scores, for the chunk's statistics or a variant of them.

        A voice that is as like a speaker as not scores zero, before the prior.
        """
        segments = Speakers(speech, np.full(len(labels), chunk.channels))
        alike = self.compare(self.similarity, segments, labels, chunk.statistics, _EVEN).T
        frames = np.diff(chunk.segments)[:, 0]
        weight = _VOICE_WEIGHT * self.similarity.reliability(speech) * np.sqrt(frames)
        blocks = self.speakers.statistics.blocks[:, None]
        return np.asarray(weight * (alike - _EVEN) + _PRIOR_WEIGHT * np.log(blocks / blocks.sum()))

    def by_segmentation(self, chunk: Chunk, by_voice: Floats) -> Floats:
        """(speakers, frames) log scores, which add to those by voice."""
        activity = chunk.activity(softmax(by_voice.T, axis=1))
        scores = _ACTIVITY_WEIGHT * np.log(activity + _ACTIVITY_FLOOR)
        scores[self.speakers.channels & chunk.channels == 0] = _IMPOSSIBLE
        return np.asarray(scores)

    def _relabel(self, labels: Indices) -> None:
        """Given a label for each segment."""
        self._labels = renumbered(labels)
        self.speakers = self._segments.grouped(self._labels)

    def _regroup(self, labels: Indices) -> None:
        """Given a label for each of the present speakers."""
        self._relabel(_composed(self._labels, labels))

    def _first_labels(self, each: Sequence[Speakers]) -> Indices:
        """Each chunk's clusters join a bounded number, so the time grows only with the length."""
        labels, found = np.zeros(0, np.intp), list[Speakers]()
        for segments in each:
            own = segments.link(self.similarity)
            labels = np.concatenate([labels, own + sum(map(len, found))])
            clusters = Speakers.join([*found, segments.grouped(own)])
            merged = clusters.merge_alike(self.similarity)
            ranks = np.argsort(-clusters.grouped(merged).statistics.blocks).argsort()
            merged = _composed(merged, _keeping(ranks < MOST_SPEAKERS))
            labels, found = _composed(labels, merged), [clusters.grouped(merged)]
        return labels

    def _large_enough(self, fewest: int) -> Flags:
        blocks = self.speakers.statistics.blocks
        least = _LEAST_BLOCKS * self.similarity.noise**2
        is_kept = blocks >= np.clip(blocks.sum() * _LEAST_SHARE, least, _ENOUGH_BLOCKS)
        is_kept[np.argsort(-blocks)[:fewest]] = True
        for channels in {chunk.channels for chunk in self._chunks}:  # Each needs a speaker.
            is_kept[np.argmax(blocks * (self.speakers.channels & channels > 0))] = True
        return np.asarray(is_kept)

    def _reassigned(self) -> Indices:
        found = []
        for chunk, labels in self.by_chunk():
            scores = self.by_voice(chunk, labels, chunk.statistics)
            scores += chunk.by_segment(self.by_segmentation(chunk, scores))
            found.append(scores.argmax(axis=0))
        return np.concatenate(found)

    def _meet(self, count: int) -> None:
        """Merge or split speakers until there are that many."""
        while len(self.speakers) > count:
            self._regroup(self.speakers.merge_cheapest())
        while (found := len(self.speakers)) < count:
            splits = (self._segments.split(self._labels == speaker) for speaker in range(found))
            _, half = max(splits, key=lambda split: split[0])
            self._relabel(np.where(half, found, self._labels))
        if len(np.unique(labels := self._reassigned())) == count:
            self._relabel(labels)


def _keeping(is_kept: Flags) -> Indices:
    """Labels that drop the others."""
    return np.where(is_kept, is_kept.cumsum() - 1, NOBODY)


def _composed(labels: Indices, new_labels: Indices) -> Indices:
    """Each label replaced by its new one."""
    return np.asarray(np.r_[new_labels, NOBODY][labels])
