"""Notices an enrolment in which two people speak."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import Floats
from spkd.engines.enrolment import excerpts, speech_in
from spkd.engines.prototypes import unit
from spkd.tracking.recogniser import Recogniser

_MOST_S = 60
_PIECE_BLOCKS = 15
_FEWEST_PIECES = 3  # of either voice
_ONE_VOICE_ABOVE = 0.52  # The least that one voice gave in 355 trials was 0.57.
_MOST_RECORDINGS = 4


def has_two_voices(recogniser: Recogniser, recordings: Sequence[Floats]) -> bool:
    """Within any one recording, since one person on two microphones may differ as much."""
    longest = sorted(recordings, key=len)[-_MOST_RECORDINGS:]
    return any(_kinship(recogniser, recording) < _ONE_VOICE_ABOVE for recording in longest)


def _kinship(recogniser: Recogniser, recording: Floats) -> float:
    """Split the pieces where they differ most: how alike are the sides, against each within?"""
    parts = excerpts([recording], _MOST_S)
    front_end = recogniser.engine.features
    batches = [p for part in parts for p in speech_in(front_end, part, _PIECE_BLOCKS)]
    if sum(len(batch.features) for batch in batches) < 2 * _FEWEST_PIECES:
        return 1.0
    vectors = unit(recogniser.gallery.hear(batches)[0])
    side = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0][:, 0] > 0
    one, other = vectors[side], vectors[~side]
    if min(len(one), len(other)) < _FEWEST_PIECES:
        return 1.0
    return float(np.median(one @ other.T) / np.sqrt(_within(one) * _within(other)))


def _within(vectors: Floats) -> float:
    """The median cosine between different ones: a sentence said twice would raise the mean."""
    return max(float(np.median((vectors @ vectors.T)[~np.eye(len(vectors), dtype=bool)])), 1e-3)
