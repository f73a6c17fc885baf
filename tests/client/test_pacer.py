"""A live source's frames against a clock that the test turns."""

import pytest

from spkd_client.pacer import Pacer

FRAME_S = 0.1


def play(arrivals, timestamps):
    """Each frame's gap, lateness and time of sending, for a reader that waits as it is told."""
    pacer, now, outcomes = Pacer(arrivals[0]), 0, []
    for arrival, timestamp in zip(arrivals, timestamps, strict=True):
        gap_s = pacer.add(now := max(now, arrival), timestamp, FRAME_S)
        outcomes.append((gap_s, pacer.late_s, now := now + pacer.early_s))
    return zip(*outcomes, strict=True)


def ticks(count, start=0.0, speed=1.0):
    return [start + i * FRAME_S * speed for i in range(count)]


@pytest.mark.parametrize("clock", [0.995, 1, 1.005])
@pytest.mark.parametrize("stamp", [lambda t: None, lambda t: t + 3, lambda t: 2 * t, lambda t: 0])
def test_neither_drift_nor_wrong_timestamps_build_up_a_delay(clock, stamp):
    arrivals = ticks(10_000, speed=clock)
    _, late, sent = play(arrivals, map(stamp, arrivals))
    assert max(late) < FRAME_S
    assert list(sent) == arrivals


def test_segments_that_come_at_once_go_out_in_real_time():
    *_, sent = play([0] * 100, ticks(100))
    assert sent[-1] == pytest.approx(8, abs=0.2)


def test_lost_packets_are_a_gap_and_not_lateness():
    times = ticks(10) + ticks(10, start=4)
    gaps, late, _ = play(times, times)
    assert (gaps[10], sum(gaps), max(late)) == pytest.approx((3, 3, 0))


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_a_clock_that_is_set_is_no_gap_and_hides_no_later_one(jump):
    stamps = ticks(10) + ticks(10, start=1 + jump) + ticks(10, start=3 + jump)
    gaps, *_ = play(ticks(20) + ticks(10, start=3), stamps)
    assert (gaps[20], sum(gaps)) == pytest.approx((1, 1))


def test_audio_that_was_held_up_is_late_until_it_has_caught_up():
    gaps, late, _ = play(ticks(10) + [4] * 30 + ticks(10, start=4), ticks(50))
    assert (late[10], late[-1], sum(gaps)) == pytest.approx((3, 0, 0), abs=0.15)
