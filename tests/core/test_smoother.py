"""The smoother, driven by the choices that a filter might make."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spkd.tracking.filter import HYPOTHESES
from spkd.tracking.segmenter import Segment
from spkd.tracking.smoother import LAG, LONGEST_BLOCKS, Smoother
from spkd.tracking.statistics import Statistics

ANY = Statistics(np.zeros(1, np.float32), 0)


def smoothed(choices):
    """For each segment, the hypothesis that starts with it, and then the best one.

    Returns each turn as the number of segments by which it came, its first segment and its last.
    """
    smoother, turns, best, alive = Smoother(), [], 0, set()
    for number, (fresh, wanted) in enumerate(choices):
        smoother.add(Segment(number, number + 1, 0, [None] * 5, []), fresh, best, ANY)
        alive.add(fresh)
        best = wanted if wanted in alive else fresh
        final, contrary = smoother.settle(best, ANY)
        alive -= set(contrary)
        turns += [(number + 1, span.start, span.end) for span, _ in final]
    return turns + [(None, span.start, span.end) for span, _ in smoother.flush(best, ANY)]


def test_a_boundary_is_final_after_the_lag():
    turns = smoothed([(0, 0), (1, 0), (1, 0), (1, 1)] + [(2, 1)] * 6)
    assert turns == [(3 + LAG, 0, 3), (None, 3, 10)]


def test_a_boundary_that_later_speech_contradicts_is_never_reported():
    assert smoothed([(0, 0), (1, 0), (1, 1), (2, 1)] + [(2, 0)] * 6) == [(None, 0, 10)]


def test_a_boundary_that_is_seen_late_lies_where_it_happened():
    assert smoothed([(0, 0), (1, 0), (1, 0), (2, 0), (2, 1)]) == [(None, 0, 2), (None, 2, 5)]


def test_a_monologue_is_reported_as_it_goes_on():
    count = LONGEST_BLOCKS // 5
    assert smoothed([(0, 0)] + [(1, 0)] * (count + 9)) == [
        (count, 0, count),
        (None, count, count + 10),
    ]


@given(st.lists(st.tuples(*[st.integers(0, HYPOTHESES - 1)] * 2), min_size=1, max_size=60))
def test_whatever_the_filter_does_each_segment_is_in_one_turn(choices):
    turns = smoothed(choices)
    assert (turns[0][1], turns[-1][2]) == (0, len(choices))
    assert all(one[2] == other[1] for one, other in pairwise(turns))
