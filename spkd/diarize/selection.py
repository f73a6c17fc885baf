"""Choose what to enroll of a speaker's talk.

Clustering can take alike people for one. Leaving out some of a person's speech costs little, but a
voice made of two names both from then on. So this is stricter than clustering.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from spkd.diarize.chunk import Chunk
from spkd.diarize.scoring import Scoring, Statistics, concatenate
from spkd.diarize.similarity import Similarity
from spkd.diarize.sources import Source
from spkd.diarize.speakers import Speakers
from spkd.diarize.turns import Span
from spkd.dsp import FRAME_S, HOP, Flags, Floats
from spkd_client.errors import SpkdError

_LEAST_SHARE = 0.3  # of a segment that is the speaker's alone, for its voice to be theirs
_FARTHEST, _AROUND = 200, 100  # frames: from the time to their speech, and then on either side
_ONE_VOICE_ABOVE = 0.75  # the similarity between two halves
_SEED_BLOCKS, _SEED_FRAMES = 30, 400  # the speech that is taken on trust, and how far it may lie
_SURE, _ROUNDS = 4.0, 2  # a same-speaker log-likelihood ratio
_FADE = 2 * HOP  # samples at each cut, so that it does not click


def agreeing_spans(
    scoring: Scoring,
    similarity: Similarity,
    chunks: Sequence[Chunk],
    alone: Sequence[Span],
    time: float,
) -> list[Span]:
    """The parts of one speaker's spans that sound like their speech at that time, in seconds."""
    parts, each = zip(*(_segments(chunk, alone) for chunk in chunks), strict=True)
    spans, frame = [own for some in parts for own in some], time / FRAME_S
    distances = np.array([max(own[0].start - frame, frame - own[-1].end, 0.0) for own in spans])
    if distances.min(initial=np.inf) > _FARTHEST:
        raise SpkdError("too little is said alone at that time; choose a longer turn")
    heard, distances = concatenate(each), distances - distances.min()
    # With noisy vectors, the halves of one person's speech are as unlike as two people.
    if similarity.noise > 1:
        is_kept = _by_growing(scoring, heard, distances)
    else:
        is_kept = _by_halving(similarity, heard, distances < _AROUND)
    return _joined([span for index in np.flatnonzero(is_kept) for span in spans[index]])


def _segments(chunk: Chunk, alone: Sequence[Span]) -> tuple[list[list[Span]], Statistics]:
    """For each segment that the spans fill enough of, their parts within it, and its statistics."""
    own = [span for span in alone if span.channels == chunk.channels]
    edges = np.array([span[:2] for span in own], np.intp).reshape(-1, 2)
    parts, is_filled = [], np.zeros(len(chunk.segments), bool)
    for index, (start, end) in enumerate(chunk.segments + chunk.start):
        lengths = np.diff(within := edges.clip(start, end))[:, 0]
        if lengths.sum() > _LEAST_SHARE * (end - start):
            is_filled[index] = True
            parts.append([Span(a, b, chunk.channels) for a, b in within[lengths > 0].tolist()])
    return parts, chunk.statistics[is_filled]


def _by_halving(similarity: Similarity, heard: Statistics, is_near: Flags) -> Flags:
    """Keep the half with the near segments, for as long as the halves could be two people."""
    segments, is_kept = Speakers(heard, np.ones(len(is_near), np.intp)), np.ones_like(is_near)
    while np.count_nonzero(is_kept) > 1:
        _, second = segments.split(is_kept)
        sums = heard.weighted_sums(halves := np.array([is_kept & ~second, second]))
        if similarity(sums[0], sums[1]) > _ONE_VOICE_ABOVE:
            break
        is_kept = halves[np.argmax(halves @ (heard.blocks * is_near))]
    return is_kept


def _by_growing(scoring: Scoring, heard: Statistics, distances: Floats) -> Flags:
    """Add to the nearest segments those that are surely the same person's."""
    nearer = np.zeros_like(heard.blocks)
    order = distances.argsort()
    nearer[order[1:]] = heard.blocks[order[:-1]].cumsum()
    is_kept = is_near = (nearer < _SEED_BLOCKS) & (distances < _SEED_FRAMES)
    for _ in range(_ROUNDS):
        # No segment may vouch for itself.
        known = heard.weighted_sums(is_kept[None]).rows - heard.rows * (is_kept & ~is_near)[:, None]
        ratios = scoring.same_speaker(heard, Statistics(known, heard.dimensions))
        is_kept = is_near | (ratios > _SURE)
    return np.asarray(is_kept)


def _joined(spans: Sequence[Span]) -> list[Span]:
    """Those that touch become one, since each cut is faded."""
    joined: list[Span] = []
    for span in spans:
        if joined and (joined[-1].end, joined[-1].channels) == (span.start, span.channels):
            span = span._replace(start=joined.pop().start)
        joined.append(span)
    return joined


def speech_in(spans: Sequence[Span], sources: Iterable[Source], most: int) -> Floats:
    """Up to `most` of their samples, from a second reading of the recording."""
    parts = [np.zeros(0, np.float32)]
    for source in sources:
        for start, end, channels in spans:
            if channels == source.channels and end > source.start:
                first = max(start - source.start, 0)
                part = source.samples[first * HOP : (end - source.start) * HOP]
                ramp = np.arange(len(part), dtype=np.float32) / _FADE
                parts.append(part * np.minimum(ramp, ramp[::-1]).clip(max=1))
        if sum(map(len, parts)) >= most:
            break
    return np.concatenate(parts)[:most]
