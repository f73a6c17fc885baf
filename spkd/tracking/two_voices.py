"""Notices an enrolment in which two people speak, by tracking it as any recording."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.tracking.recogniser import Recogniser
from spkd.tracking.speakers import VOICE_BLOCKS, Speakers

_PARTS, _PART = 10, 6 * RATE  # of a long recording
_MOST_RECORDINGS = 4
_LEAST_SHARE = 0.15  # of the speech; less hardly moves a voiceprint
_SURE = 20  # odds that two speakers differ; one person may pass for two at half of that


def has_two_voices(recogniser: Recogniser, recordings: Sequence[Floats]) -> bool:
    """Within any one recording, since one person on two microphones may differ as much."""
    longest = sorted(recordings, key=len)[-_MOST_RECORDINGS:]
    streams = recogniser.track([_sampled(each) for each in longest])
    return any(
        _least_alike(recogniser, stream.tracker.speakers, len(whole) > _PARTS * _PART)
        < -np.log(_SURE)
        for whole, stream in zip(longest, streams, strict=True)
    )


def _sampled(recording: Floats) -> Floats:
    if len(recording) <= _PARTS * _PART:
        return recording
    return np.concatenate([part[:_PART] for part in np.array_split(recording, _PARTS)])


def _least_alike(recogniser: Recogniser, speakers: Speakers, is_long: bool) -> float:
    """The same-speaker log-likelihood ratio between the main speaker and the least alike."""
    blocks = np.array([cluster.blocks for cluster in speakers.clusters])
    others = blocks >= max(2 * VOICE_BLOCKS, _LEAST_SHARE * blocks.sum())
    others[main := blocks.argmax()] = False
    if is_long:  # It may be one person's sittings, joined, so the two must take turns.
        first, last = np.array([(c.first_turn, c.last_turn) for c in speakers.clusters]).T
        others &= (first < last[main]) & (last > first[main])
    ratios = recogniser.scorer.compare(speakers.profile[[main]], speakers.profile[others])
    return float(ratios.min(initial=0))
