"""Noise, rooms and microphones, synthesised: for enrolment, training and evaluation."""

from collections.abc import Sequence

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

from spkd.dsp import RATE, Floats

_OCTAVES_HZ = 62.5 * 2.0 ** np.arange(8)
_FILTER_TAPS = 1024


def levelled(samples: Floats) -> Floats:
    """At the level of ordinary speech."""
    return np.asarray(samples / (20 * samples.std() + 1e-9))


def convolve(samples: Floats, response: Floats) -> Floats:
    size = next_fast_len(len(samples) + len(response), real=True)
    return np.asarray(irfft(rfft(samples, size) * rfft(response, size), size)[: len(samples)])


def _shape(samples: Floats, gain: NDArray[np.floating]) -> Floats:
    """Apply a gain for each of `rfftfreq(_FILTER_TAPS)`, with no delay."""
    half = _FILTER_TAPS // 2
    taps = np.roll(irfft(gain), half) * np.hanning(_FILTER_TAPS)
    return convolve(np.pad(samples, (0, half)), taps.astype(np.float32))[half:]


def band_limit(samples: Floats, low_hz: float, high_hz: float, order: int = 8) -> Floats:
    """A band-pass with Butterworth slopes."""
    hz = np.maximum(rfftfreq(_FILTER_TAPS, 1 / RATE), 1)
    loss = (1 + (low_hz / hz) ** (2 * order)) * (1 + (hz / high_hz) ** (2 * order))
    return _shape(samples, loss**-0.5)


def sampled_at_8_khz(samples: Floats) -> Floats:
    narrow = soxr.resample(np.pad(samples, (0, 2)), RATE, 8000)
    return np.asarray(soxr.resample(narrow, 8000, RATE)[: len(samples)])


def equalise(samples: Floats, rng: Generator, spread_db: float, tilt_db: float = 0) -> Floats:
    """A random smooth frequency response, tilted by `tilt_db` an octave."""
    octaves = np.log2(np.maximum(rfftfreq(_FILTER_TAPS, 1 / RATE), 50) / 1000)
    knots = np.linspace(-4, 3, rng.integers(4, 16))
    decibels = np.interp(octaves, knots, rng.normal(0, spread_db, len(knots))) + tilt_db * octaves
    return _shape(samples, 10 ** (decibels / 20))


def resonate(samples: Floats, rng: Generator, spread_db: float) -> Floats:
    """Narrow peaks and dips, as a room's first reflections and a small microphone's case make."""
    mels = np.log1p(rfftfreq(_FILTER_TAPS, 1 / RATE) / 700)
    knots = np.linspace(0, mels[-1], rng.integers(20, 56))
    return _shape(
        samples, 10 ** (np.interp(mels, knots, rng.normal(0, spread_db, len(knots))) / 20)
    )


def white_noise(length: int, rng: Generator) -> Floats:
    return rng.standard_normal(length, np.float32)


def coloured_noise(length: int, rng: Generator) -> Floats:
    """Between white and brown, with a lumpy spectrum."""
    return equalise(white_noise(length, rng), rng, spread_db=3, tilt_db=rng.uniform(-6, 0))


def excerpt(noise: Floats, length: int, rng: Generator) -> Floats:
    """`length` samples from a random place, looping."""
    return noise.take(rng.integers(len(noise)) + np.arange(length), mode="wrap")


def add_noise(samples: Floats, noise: Floats, snr_db: float) -> Floats:
    ratio = float(samples @ samples) / max(float(noise @ noise), 1e-12)
    return np.asarray(samples + noise * np.float32(ratio**0.5 * 10 ** (-snr_db / 20)))


def room_response(rng: Generator, decay_s: float, direct_db: float) -> Floats:
    """A direct sound, `direct_db` over a diffuse tail whose high octaves die sooner."""
    time = np.arange(int(decay_s * RATE)) / RATE
    spectrum, hz = rfft(white_noise(len(time), rng)), rfftfreq(len(time), 1 / RATE)
    shares = [np.interp(hz, _OCTAVES_HZ, row) for row in np.eye(len(_OCTAVES_HZ))]
    decays = decay_s * np.linspace(1.1, rng.uniform(0.4, 1), len(_OCTAVES_HZ))
    octaves = irfft(spectrum * np.array(shares), len(time))
    response = (octaves * 10 ** (-3 * time / decays[:, None])).sum(axis=0)
    response[: rng.integers(16, 128)] = 0
    response /= np.linalg.norm(response)
    response[0] = 10 ** (direct_db / 20)
    return np.asarray(response / np.linalg.norm(response), np.float32)


def random_room(samples: Floats, rng: Generator) -> Floats:
    response = room_response(rng, decay_s=rng.uniform(0.15, 0.9), direct_db=rng.uniform(-6, 12))
    return convolve(samples, response)


def random_line(samples: Floats, rng: Generator) -> Floats:
    """A telephone's band, or 8 kHz sampling, or both."""
    low_hz, high_hz, order = rng.uniform(60, 380), rng.uniform(3200, 3900), int(rng.integers(4, 13))
    if order <= 10:
        samples = band_limit(samples, low_hz, high_hz, order)
    return sampled_at_8_khz(samples) if order >= 9 else samples


def random_noise(length: int, rng: Generator, noises: Sequence[Floats] = ()) -> Floats:
    if noises and rng.random() < 0.5:
        return excerpt(noises[int(rng.integers(len(noises)))], length, rng)
    return white_noise(length, rng) if rng.random() < 0.3 else coloured_noise(length, rng)


def random_place(
    samples: Floats, rng: Generator, noises: Sequence[Floats] = (), room_share: float = 0.4
) -> Floats:
    """The same speech with some other microphone, and maybe another room, noise or line."""
    samples = equalise(samples, rng, spread_db=rng.uniform(0, 4), tilt_db=rng.normal(0, 0.8))
    if rng.random() < 0.5:
        samples = resonate(samples, rng, rng.uniform(1, 4))
    if rng.random() < room_share:
        samples = random_room(samples, rng)
    if rng.random() < 0.6:
        samples = add_noise(samples, random_noise(len(samples), rng, noises), rng.uniform(0, 25))
    if rng.random() < 0.15:
        samples = random_line(samples, rng)
    return samples
