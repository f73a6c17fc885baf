"""From a recording's speakers to its turns, with overlap."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from spkd.diarize.chunk import Chunk
from spkd.diarize.clustering import Clustering
from spkd.diarize.scoring import Statistics, concatenate
from spkd.diarize.segmentation import runs
from spkd.diarize.speakers import NOBODY
from spkd.dsp import FRAME_S, Flags, Floats, Indices

_ALONE_BELOW, _OVERLAP_ABOVE = 0.25, 0.4  # the chance of overlap
# The second voice in overlap is most often the one that has just talked, or is about to.
_NEARBY_WEIGHT, _NEARBY_FRAMES, _NEARBY_FLOOR = 1.3, 50, 0.02
_SMOOTHING, _LONGEST_PAUSE, _SHORTEST_TURN = 20, 40, 25  # frames
_UTTERANCE_BLOCKS = 25


class Span(NamedTuple):
    start: int  # in frames
    end: int
    channels: int


def total_s(spans: Iterable[Span]) -> float:
    return sum(span.end - span.start for span in spans) * FRAME_S


@dataclass
class Turn:
    speaker: int  # NOBODY for a second voice that is never heard alone
    start: int  # in frames
    end: int
    channels: int
    segments: list[Statistics]  # in batches, weighted by how far this speaker is the main one
    statistics: Statistics  # their sum
    counted: Statistics  # the part of that which is in the speaker's own statistics
    alone: list[Span]  # where it is surely this speaker, and nobody else

    def extend(self, later: Turn) -> None:
        self.end, self.channels = max(self.end, later.end), self.channels | later.channels
        self.segments += later.segments
        self.statistics += later.statistics
        self.counted += later.counted
        self.alone += later.alone

    def utterances(self) -> Statistics:
        """The turn in even parts, each too short to hide much of another voice."""
        segments = concatenate(self.segments)
        ends = segments.blocks.cumsum()
        count = max(1, round(ends[-1] / _UTTERANCE_BLOCKS))
        parts = (ends - segments.blocks / 2) * count // (ends[-1] + 1e-3)
        firsts = np.flatnonzero(np.diff(parts, prepend=-1))
        return Statistics(np.add.reduceat(segments.rows, firsts), segments.dimensions)


def find_turns(clustering: Clustering) -> list[Turn]:
    """In order of their starts."""
    parts = [part for pair in clustering.by_chunk() for part in _parts(clustering, *pair)]
    turns, latest = [], dict[int, Turn]()
    for part in sorted(parts, key=lambda part: part.start):
        if (turn := latest.get(part.speaker)) and part.start - turn.end < _LONGEST_PAUSE:
            turn.extend(part)
        else:
            turns.append(part)
            latest[part.speaker] = part
    return [turn for turn in turns if turn.end - turn.start >= _SHORTEST_TURN]


def _parts(clustering: Clustering, chunk: Chunk, labels: Indices) -> Iterator[Turn]:
    """Each stretch of the chunk in which a speaker talks without a pause."""
    by_voice = clustering.by_voice(chunk, labels, chunk.statistics)
    voice = _smoothed(chunk.by_frame(by_voice))
    activity = _smoothed(clustering.by_segmentation(chunk, by_voice))
    first = (voice + activity).argmax(axis=0)
    may_talk = clustering.speakers.channels & chunk.channels > 0
    is_speech = chunk.segmentation.is_speech()
    second = _second_speakers(first, is_speech, voice + activity, may_talk)
    is_overlap = chunk.segmentation.overlap > _OVERLAP_ABOVE
    is_alone = chunk.segmentation.overlap < _ALONE_BELOW
    for speaker in np.union1d(first, second).tolist():
        is_main, is_own = first == speaker, labels == speaker
        is_sure = is_main & is_alone & chunk.by_frame(is_own)
        for start, end in runs(is_speech & (is_main | (is_overlap & (second == speaker)))).tolist():
            # A turn that lies wholly under another still needs a level.
            weights = chunk.by_segment(np.maximum(is_main[start:end], 1e-3), start)
            sums = chunk.statistics.weighted_sums(np.array([weights, weights * is_own]))
            spans = runs(is_sure[start:end]) + (at := chunk.start + start)
            alone = [Span(a, b, chunk.channels) for a, b in spans.tolist()]
            # One that lies between the segments keeps an empty one.
            segments = chunk.statistics[held := np.union1d(weights.nonzero(), weights.argmax())]
            segments.rows *= weights[held, None]
            stop = chunk.start + end
            yield Turn(speaker, at, stop, chunk.channels, [segments], sums[0], sums[1], alone)


def _second_speakers(first: Indices, is_speech: Flags, scores: Floats, may_talk: Flags) -> Indices:
    """For each frame, who would talk besides the first speaker."""
    if np.count_nonzero(may_talk) < 2:
        return np.full_like(first, NOBODY)
    is_first = np.arange(len(scores))[:, None] == first
    nearby = gaussian_filter1d(is_first & is_speech, _NEARBY_FRAMES, output=np.float32)
    scores = scores + _NEARBY_WEIGHT * np.log(nearby + _NEARBY_FLOOR)
    return np.asarray(np.where(is_first, -np.inf, scores).argmax(axis=0))


def _smoothed(scores: Floats) -> Floats:
    return np.asarray(gaussian_filter1d(scores, _SMOOTHING, truncate=2))
