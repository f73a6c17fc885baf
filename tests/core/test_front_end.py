import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

from spkd.dsp import RATE
from spkd.dsp.augment import add_noise, coloured_noise, white_noise
from spkd.dsp.survey import survey
from spkd.dsp.vad import analyse
from spkd.engines import SegmentBatch, background
from spkd.engines.cepstra import features, frames_of
from spkd.engines.enrolment import speech_in
from tests import clips
from tests.core.driving import quiet, trimmed


def with_floor(samples):
    return add_noise(samples, white_noise(len(samples), np.random.default_rng(0)), 40)


@settings(max_examples=15)
@given(st.floats(-60, 0))
def test_voicing_and_cepstra_do_not_depend_on_the_gain(decibels):
    samples = with_floor(clips.talk("Linda", 1))
    loud, soft = analyse(samples), analyse(samples * np.float32(10 ** (decibels / 20)))
    assert (loud.voiced == soft.voiced).mean() > 0.98
    quieter, louder = (
        frames_of(SegmentBatch(features(blocks).reshape(1, -1, 33), loud.audible.reshape(1, -1)))[0]
        for blocks in (soft, loud)
    )
    np.testing.assert_allclose(quieter, louder, atol=0.02)


def test_a_stream_is_heard_from_its_first_word():
    assert analyse(trimmed(clips.talk("John", 1))).voiced[:3].any()


@pytest.mark.parametrize("noise", [white_noise, coloured_noise])
def test_steady_noise_is_not_voiced_but_speech_in_it_is(noise):
    speech = clips.talk("John")
    steady = noise(len(speech), np.random.default_rng(1)) / 100
    assert survey(steady).speech_s < 0.3
    assert survey(add_noise(speech, steady, 5)).speech_s > 0.7 * survey(speech).speech_s


def test_the_floor_follows_noise_that_sets_in():
    fan = coloured_noise(10 * RATE, np.random.default_rng(2)) / 100
    assert analyse(np.concatenate([quiet(3), fan])).voiced[60:].mean() < 0.01


def test_a_running_sum_is_the_log_likelihood_of_the_speakers_mixture(gmm):
    """Worked out frame by frame, with the background model's alignment."""
    model, voiceprint = gmm.engine.background, gmm.voice("John").voiceprint
    adapted = (
        model.means + voiceprint[: model.means.size].reshape(model.means.shape) * model.deviations
    )
    [batch] = speech_in(gmm.engine.features, clips.talk("John", 1), 1000)
    [frames], [aligned], [counted] = background.compensated(batch)
    size = background.ALIGNED
    fit = norm.logpdf(aligned[:, None], model.means[:, :size], model.deviations[:, :size]).sum(2)
    fit = (fit + np.log(model.weights)) / background.TEMPERATURE
    shares = np.exp(fit - logsumexp(fit, axis=1, keepdims=True)) * counted[:, None]
    own, anyones = (
        norm.logpdf(frames[:, None], means, model.deviations).sum(2)
        for means in (adapted, model.means)
    )
    _, [[john, linda]] = gmm.knowing("John", "Linda").scorer.gallery.embed([batch])
    assert john == pytest.approx((shares * (own - anyones)).sum(), rel=1e-3)
    assert john > 0 > linda
