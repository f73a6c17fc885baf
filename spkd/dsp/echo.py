"""A single echo, whose delay need not be a whole number of samples."""

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.dsp.augment import convolve

_GAIN = 0.5
_REACH = 32  # of the interpolating filter, to either side


def add_echo(samples: Floats, delay_s: float) -> Floats:
    """y[n] = x[n] + 0.5 x[n - D]"""
    delay = delay_s * RATE
    apart = np.arange(-_REACH, int(delay) + _REACH + 1) - delay
    taper = np.cos(np.pi / 2 * (apart / _REACH).clip(-1, 1)) ** 2
    response = (_GAIN * np.sinc(apart) * taper).astype(np.float32)
    return samples + convolve(np.pad(samples, (0, _REACH)), response)[_REACH:]
