"""Blocks to the pre-emphasised Hamming frames, at 8 kHz, that both systems start from."""

import numpy as np
from scipy.signal import firwin, upfirdn

from spkd.dsp import BLOCK, HOP, RATE, Floats
from spkd.dsp.frames import windows

NARROW_RATE = RATE // 2
_PRE_EMPHASIS = 0.95
# One filter guards against aliasing and pre-emphasises. It fits in a block's context.
FILTER = np.convolve(firwin(97, 3850, fs=RATE), [1, 0, -_PRE_EMPHASIS]).astype(np.float32)


def narrow_frames(samples: Floats, window: Floats) -> Floats:
    """(blocks, SPAN) to (blocks, BLOCK_FRAMES, len(window)). Each ends where its hop ends."""
    end = samples.shape[1] // 2
    narrow = upfirdn(FILTER, samples, down=2)[:, end - (BLOCK - HOP) // 2 - len(window) : end]
    return windows(narrow, len(window), HOP // 2) * window


def hamming(seconds: float) -> Floats:
    return np.hamming(round(seconds * NARROW_RATE)).astype(np.float32)
