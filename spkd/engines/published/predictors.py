"""The LPC front end: each frame's predictor or its cepstra, with or without the noise."""

import numpy as np
from scipy.signal import butter, lfilter

from spkd.dsp import RATE, Flags, Floats, lpc
from spkd.dsp.gate import BAND_EDGES_HZ, Blocks
from spkd.dsp.lpc import Doubles
from spkd.engines.published.narrowband import FILTER, hamming, narrow_frames

ORDER = 12
_WINDOW = hamming(0.032)
_HIGH_PASS = butter(3, 60, "highpass", fs=RATE)  # a sixth-order band-pass's low side
# The lags of a frame of white noise with a mean square of one.
_COLOUR = lpc.autocorrelation(FILTER, 2 * ORDER)[::2] * lpc.autocorrelation(_WINDOW, ORDER)
_BAND_WIDTHS_HZ = np.diff(BAND_EDGES_HZ)
_NOISE_BANDS = slice(3, 5)  # wide enough for a steady floor, and inside a telephone's band
_FLOOR_TO_MEAN = 1.4  # The floor is the least of many readings.


def predictors(blocks: Blocks, chosen: Flags, compensate: bool) -> Doubles:
    """(frames, ORDER), for the chosen frames."""
    # Starting from zero spares the filter a step.
    passed = lfilter(*_HIGH_PASS, blocks.samples - blocks.samples[:, :1]).astype(np.float32)
    lags = lpc.autocorrelation(narrow_frames(passed, _WINDOW)[chosen], ORDER)
    if not compensate:
        return lpc.durbin(lags)
    return lpc.compensated(lags, white_power(blocks.floor)[chosen.nonzero()[0]], _COLOUR)


def white_power(floor: Floats) -> Doubles:
    """The mean square of the strongest white noise that each block's floor has room for."""
    densities = (floor / _BAND_WIDTHS_HZ)[:, _NOISE_BANDS]
    return np.asarray(densities.min(axis=1) * (RATE / 2 * _FLOOR_TO_MEAN))
