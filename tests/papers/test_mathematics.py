"""Each formula against an independent reference."""

import numpy as np
import pytest
from scipy import linalg, signal, stats
from scipy.special import logsumexp

from spkd.dsp import RATE, lpc
from spkd.dsp.echo import add_echo
from spkd.dsp.frames import to_blocks
from spkd.dsp.vad import analyse
from spkd.engines.published import density, measures
from spkd.engines.published.density import KEPT, Density, Likelihood
from spkd.engines.published.narrowband import narrow_frames
from spkd.engines.published.predictors import predictors, white_power
from tests import clips

WHITE = np.eye(13)[0]
EMPHASISED = np.r_[1 + 0.95**2, -0.95, np.zeros(11)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frames(rng):
    resonant = signal.lfilter([1], [1, -1.2, 0.8, -0.2], rng.standard_normal((20, 256)))
    return resonant * np.hamming(256)


def tone(hz, seconds=1, delay_s=0):
    return np.sin(2 * np.pi * hz * (np.arange(seconds * RATE) / RATE - delay_s)).astype(np.float32)


def test_durbin_solves_the_normal_equations(frames):
    lags = [np.correlate(frame, frame, "full")[255:268] for frame in frames]
    expected = [linalg.solve_toeplitz(r[:-1], r[1:]) for r in lags]
    np.testing.assert_allclose(lpc.durbin(lpc.autocorrelation(frames, 12)), expected, atol=1e-6)


def test_cepstra_are_those_of_the_all_pole_log_spectrum(frames):
    found = lpc.durbin(lpc.autocorrelation(frames, 12))
    log_power = -2 * np.log(abs(np.fft.rfft(np.c_[np.ones(20), -found], 8192)))
    np.testing.assert_allclose(lpc.cepstra(found), np.fft.irfft(log_power)[:, 1:13], atol=1e-9)


@pytest.mark.parametrize("colour", [WHITE, EMPHASISED], ids=["white", "emphasised"])
def test_the_series_meets_the_exact_solution_to_third_order(frames, colour):
    lags = lpc.autocorrelation(frames, 12)

    def error(power):
        exact = [linalg.solve_toeplitz(r[:-1], r[1:]) for r in lags - power * colour]
        return np.linalg.norm(lpc.compensated(lags, np.full(20, power), colour) - exact)

    assert error(0.1) < 1e-4
    assert error(0.1) / error(0.05) == pytest.approx(2**4, rel=0.1)


def test_a_noise_too_strong_for_the_series_is_lowered(frames):
    found = lpc.compensated(lpc.autocorrelation(frames, 12), np.full(20, 1e9), WHITE)
    assert abs(found).max() < 10


def test_silence_and_tones_have_finite_predictors():
    lags = lpc.autocorrelation(np.array([np.zeros(256), np.ones(256), tone(440)[:256]]), 12)
    assert np.isfinite(lpc.cepstra(lpc.durbin(lags))).all()
    assert np.isfinite(lpc.compensated(lags, np.ones(3), EMPHASISED)).all()


def test_the_floor_gives_the_power_of_white_noise(rng):
    floor = analyse(rng.normal(0, 0.1, 20 * RATE).astype(np.float32)).floor
    assert white_power(floor).mean() == pytest.approx(0.01, rel=0.15)


def test_compensation_moves_noisy_predictors_towards_the_clean_ones(rng):
    speech = clips.talk("John")
    clean = analyse(speech)
    noisy = analyse(speech + rng.normal(0, speech.std() / 5, len(speech)).astype(np.float32))
    goal, plain, compensated = (
        predictors(blocks, noisy.voiced, compensate).mean(axis=0)
        for blocks, compensate in ((clean, False), (noisy, False), (noisy, True))
    )
    assert np.linalg.norm(compensated - goal) < 0.95 * np.linalg.norm(plain - goal)


def test_narrow_frames_hold_nothing_from_above_4_khz():
    inside, above = (narrow_frames(to_blocks(tone(hz)), np.ones(256))[1:] for hz in (3000, 5000))
    assert inside.shape == (9, 10, 256)
    assert above.std() < inside.std() / 300


def test_the_ratio_is_that_of_the_singular_values(rng):
    tests, templates = rng.standard_normal((2, 5, 12))
    for test, scores in zip(tests, measures.svd(tests, templates, None), strict=True):
        for template, score in zip(templates, scores, strict=True):
            columns = np.c_[test / np.linalg.norm(test), template / np.linalg.norm(template)]
            larger, smaller = np.linalg.svd(columns, compute_uv=False)
            assert np.exp(score) == pytest.approx(larger / smaller)


def test_the_distances_weigh_as_their_names_say():
    covariance, apart = np.array([[4.0, 1], [1, 1]]), np.array([[2.0, 3]])
    squares = {"euclidean": 13, "weighted": 10, "mahalanobis": 28 / 3}
    for name, square in squares.items():
        score = measures.MEASURES[name](apart + 1, np.ones((1, 2)), covariance).item()
        assert np.exp(-2 * score) == pytest.approx(square)


@pytest.mark.parametrize("measure", measures.MEASURES.values())
def test_parallel_equal_and_zero_vectors_score_finitely(measure):
    vectors = np.array([[1.0, 2], [2, 4], [0, 0], [3, -1]])
    scores = measure(vectors, vectors, np.eye(2))
    assert np.isfinite(scores).all()
    assert scores[3].argmax() == 3


@pytest.mark.parametrize("delay_s", [0, 0.00025, 0.00035, 0.3])
def test_an_echo_is_delayed_by_fractions_of_a_sample(delay_s):
    expected = tone(3001) + tone(3001, delay_s=delay_s) / 2
    np.testing.assert_allclose(add_echo(tone(3001), delay_s)[6000:-99], expected[6000:-99], 0, 1e-3)


@pytest.mark.parametrize("independent", [False, True], ids=["pca", "ica"])
def test_likelihoods_are_those_of_scipy(rng, independent):
    data = (rng.laplace(size=(600, 34)) @ rng.standard_normal((34, 34))).astype(np.float32)
    fitted = Density.from_flat(Density.fit(data, independent).flat())
    inverse, kept = np.linalg.inv(fitted.basis.astype(float)), []
    whole = []
    for mean, variance in zip(fitted.means, fitted.variances, strict=True):
        projected = (data - fitted.centre) @ fitted.basis[:, :KEPT]
        kept.append(stats.multivariate_normal.logpdf(projected, mean, np.diag(variance)))
        covariance = inverse.T * np.r_[variance, np.ones(34 - KEPT)] @ inverse
        centre = fitted.centre + mean @ inverse[:KEPT]
        whole.append(stats.multivariate_normal.logpdf(data, centre, covariance))
    for corrected, each, size in ((False, kept, KEPT), (True, whole, 34)):
        expected = logsumexp(np.transpose(each) + fitted.log_weights, axis=1)
        found = Likelihood(fitted, corrected)(data.T) - size / 2 * np.log(2 * np.pi)
        np.testing.assert_allclose(found, expected, rtol=0.01)


def test_ica_finds_mixed_sources(rng):
    sources = rng.laplace(size=(4000, KEPT))
    data = sources @ rng.standard_normal((KEPT, 34))
    found = data @ Density.fit(data, independent=True).basis[:, :KEPT]
    assert abs(np.corrcoef(sources.T, found.T)[:KEPT, KEPT:]).max(axis=1).min() > 0.9


@pytest.mark.filterwarnings("error")
def test_an_ica_that_does_not_converge_still_whitens(rng, monkeypatch):
    monkeypatch.setattr(density, "_ITERATIONS", 1)
    data = rng.standard_normal((500, 34))
    fitted = Density.fit(data, independent=True)
    assert np.isfinite(fitted.flat()).all()
    np.testing.assert_allclose(np.cov((data @ fitted.basis).T), np.eye(34), atol=0.02)
