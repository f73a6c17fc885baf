"""The segmenter, on patterns of blocks: # is speech, ^ speech that is louder, . is quiet."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from spkd.tracking.segmenter import Block, Segment, Segmenter, Signal

patterns = st.text("###^..-", max_size=120)  # - is audible, but no speech


def output(pattern, provisional=True):
    """Each block's row is its number."""
    segmenter = Segmenter(provisional)
    for i, mark in enumerate(pattern):
        kind = mark in "#^", mark != "."
        segmenter.add(Block((i + 1) / 10, i * 10, *kind, i * 10, i * 10 + 10, mark == "^", i, None))
    segmenter.finish(len(pattern) / 10)
    return segmenter.output


def segments(pattern, provisional=False):
    return [what for _, what in output(pattern, provisional) if isinstance(what, Segment)]


def test_the_first_segment_after_a_pause_gets_two_early_looks():
    found = [(len(each.rows), each.is_provisional) for each in segments("#" * 16, True)]
    assert found == [(2, True), (4, True), (6, False), (5, False), (5, False)]


def test_a_pause_ends_a_segment_and_the_next_one_knows_its_length():
    first, second = segments("####...###")
    assert (first.start, first.end, second.start, second.pause) == (0, 40, 70, 30)


def test_a_clearly_louder_block_starts_a_segment():
    assert [each.start for each in segments("#########^####")] == [0, 60, 90]


def test_a_click_is_no_segment():
    assert not segments("...#....-#-...")


def test_signals_come_as_a_pause_grows():
    signals = [(t, what) for t, what in output("######" + "." * 20) if isinstance(what, Signal)]
    assert signals == [(0.1, Signal.SPEECH_START), (1.1, Signal.SPEECH_END), (1.6, Signal.ENDPOINT)]


@given(patterns)
def test_no_block_is_in_two_segments_and_none_comes_early(pattern):
    rows = [row for each in segments(pattern) for row in each.rows]
    assert rows == sorted(set(rows))
    assert all(a.end <= b.start for a, b in pairwise(segments(pattern)))
    assert all(t >= w.end / 100 for t, w in output(pattern) if isinstance(w, Segment))


@given(patterns)
def test_early_looks_change_no_final_segment(pattern):
    assert [each for each in segments(pattern, True) if not each.is_provisional] == segments(
        pattern
    )
