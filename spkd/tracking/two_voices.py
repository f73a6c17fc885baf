"""Notices an enrolment in which two people speak, by tracking it as any recording."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.tracking.recogniser import Recogniser
from spkd.tracking.speakers import VOICE_BLOCKS, Speakers

_MOST_S = 60  # of a recording
_MOST_RECORDINGS = 4
_LEAST_SHARE = 0.15  # of the speech; less hardly moves a voiceprint
_SURE = 20  # odds that two speakers differ; one person may pass for two at half of that


def has_two_voices(recogniser: Recogniser, recordings: Sequence[Floats]) -> bool:
    """Within any one recording, since one person on two microphones may differ as much."""
    longest = [each[: _MOST_S * RATE] for each in sorted(recordings, key=len)[-_MOST_RECORDINGS:]]
    found = (_least_alike(recogniser, s.tracker.speakers) for s in recogniser.track(longest))
    return any(log_ratio < -np.log(_SURE) for log_ratio in found)


def _least_alike(recogniser: Recogniser, speakers: Speakers) -> float:
    """The same-speaker log-likelihood ratio between the main speaker and the least alike."""
    blocks = np.array([cluster.blocks for cluster in speakers.clusters])
    others = blocks >= max(2 * VOICE_BLOCKS, _LEAST_SHARE * blocks.sum())
    others[main := blocks.argmax()] = False
    ratios = recogniser.scorer.compare(speakers.profile[[main]], speakers.profile[others])
    return float(ratios.min(initial=0))
