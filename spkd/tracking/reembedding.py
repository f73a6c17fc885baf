"""Re-embedding: an engine makes more of a whole turn than of the sum of its segments.

It costs a second pass, so it is done only for a short turn whose identity is in doubt.
"""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import Flags, Floats
from spkd.engines import Gallery
from spkd.tracking.segmenter import Segment
from spkd.tracking.statistics import Statistics, embed

_AT_BLOCKS = 10, 20  # while a turn goes on
_MOST_BLOCKS = 40  # once it is over
_SURE = 0.995  # a probability that more evidence would hardly change


def in_doubt(members: Floats, speakers: Floats) -> Flags:
    """A member is surely named, or else a stranger is surely one and surely placed."""
    is_placed = np.minimum(members[..., -1], speakers.max(axis=-1)) > _SURE
    return np.asarray(~is_placed & (members[..., :-1].max(axis=-1, initial=0) <= _SURE))


def is_due(blocks: float, latest: Segment) -> bool:
    """Whether the latest segment has just brought a turn to that many blocks, past a set length."""
    return any(blocks - len(latest.rows) < due <= blocks for due in _AT_BLOCKS)


def is_due_at_end(statistics: Statistics) -> bool:
    return bool(statistics.blocks <= _MOST_BLOCKS and statistics.segments > 1)


def reembed(gallery: Gallery, turns: Sequence[Sequence[Segment]]) -> Statistics:
    """Each turn's statistics, from all of its segments as one."""
    return embed(gallery, [[row for segment in turn for row in segment.rows] for turn in turns])
