"""The evaluation's statistics, and the clips and conditions that they come from."""

import numpy as np
import pytest
from scipy.stats import norm

from spkd.dsp import RATE
from spkd.lab.evaluation import material
from spkd.lab.evaluation.conditions import gather_conditions
from spkd.lab.evaluation.figures import (
    Confusion,
    Trials,
    confusions,
    equal_error,
    rate,
    reliability,
)
from tests import clips


def trials(speakers, posterior):
    speakers = np.array(list(speakers))
    return Trials(
        speakers,
        speakers[:, None] == np.array(["a", "b"]),
        np.array(posterior),
        np.zeros(len(speakers)),
    )


def test_independent_trials_get_wilsons_interval():
    found = rate(np.arange(100) < 80, np.arange(100) % 10)
    assert (found.value, found.low, found.high) == pytest.approx((0.8, 0.7112, 0.8666), abs=1e-4)
    assert rate(np.ones(10, bool), np.arange(10)).low == pytest.approx(0.7225, abs=1e-4)


def test_errors_that_fall_on_a_few_speakers_widen_it():
    found = rate(np.arange(100) < 80, np.arange(100) // 10)
    assert (found.low, found.high) == pytest.approx((0.490, 0.943), abs=1e-3)


def test_a_half_of_a_small_set_is_in_the_middle_of_its_interval():
    found = rate(np.arange(10) < 5, np.arange(10) // 2)
    assert found.low == pytest.approx(1 - found.high)


def test_the_equal_error_rate_of_two_gaussians():
    odds = np.exp(np.random.default_rng(0).normal([2, 0], 1, (5000, 2)))
    found = equal_error(trials("a" * 5000, np.c_[odds, np.ones(5000)]))
    assert found.low < norm.cdf(-1) < found.high < found.low + 0.03


def test_a_test_without_speech_is_wrong_but_confuses_nobody():
    tests = trials("aaabc", [[0, 0, 1], [0.1, 0.9, 0], [0.9, 0.1, 0], [0, 0.9, 0.1], [0.9, 0, 0.1]])
    assert tests.is_right.tolist() == [False, False, True, True, False]
    assert confusions(tests, "ab") == [Confusion("a", "b", 1, 3)]
    assert [(b.claimed, b.right.value) for b in reliability(tests)] == [(0, 0), (0.9, 0.5)]


def test_clips_have_their_length_hold_speech_and_share_no_audio():
    speech = np.concatenate([np.zeros(5 * RATE, np.float32), clips.talk("John", 6)])
    found = material.clips([speech], 1.25, 99, np.random.default_rng(0))
    starts = sorted(speech.tobytes().index(clip.tobytes()) // 4 for clip in found)
    assert {len(clip) for clip in found} == {20000}
    assert starts[0] > 4.8 * RATE
    assert np.diff(starts).min() >= 20000


def test_conditions_do_what_their_names_say(tmp_path):
    rng, speech = np.random.default_rng(0), clips.talk("John", 1)
    hum = clips.write(tmp_path / "hum.wav", np.sin(np.arange(RATE) / 9) / 2)
    late_click = clips.write(tmp_path / "hall.wav", np.eye(1, RATE, RATE // 2)[0] / 2)
    conditions = gather_conditions(["white", str(hum)], [5], [], [late_click], phone=True)
    found = {condition.name: condition.apply(speech, rng) for condition in conditions}
    assert list(found) == ["clean", "white 5 dB", "hum.wav 5 dB", "room hall.wav", "phone band"]
    for name in ("white 5 dB", "hum.wav 5 dB"):
        assert 20 * np.log10(speech.std() / (found[name] - speech).std()) == pytest.approx(5, 0.01)
    np.testing.assert_allclose(found["room hall.wav"][32:], speech[:-32], atol=0.02)
    power = abs(np.fft.rfft(found["phone band"])) ** 2
    assert power[len(power) * 5 // 8 :].sum() < 1e-3 * power.sum()
