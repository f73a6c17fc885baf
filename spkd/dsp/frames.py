"""Samples to blocks, and blocks to the power spectra of their frames."""

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.fft import rfft

from spkd.dsp import BLOCK, BLOCK_FRAMES, HOP, RATE, Floats

WINDOW = 400
FFT_SIZE = 512
CONTEXT = 480  # each block comes with this much of the audio before it, for frames to reach into
SPAN = CONTEXT + BLOCK
BIN_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
POVEY = (np.hanning(WINDOW) ** 0.85).astype(np.float32)
HAMMING = np.hamming(WINDOW).astype(np.float32)
PRE_EMPHASIS = 0.97
EMPHASIS_GAIN = abs(np.fft.rfft([1, -PRE_EMPHASIS], FFT_SIZE)).astype(np.float32) ** 2
_CACHED_BLOCKS = 16  # this many fit a core's own cache through all passes


def windows(samples: Floats, size: int, hop: int) -> Floats:
    """View (..., samples) as (..., windows, size)."""
    count = max(0, (samples.shape[-1] - size) // hop + 1)
    *outer, step = samples.strides
    return as_strided(samples, (*samples.shape[:-1], count, size), (*outer, hop * step, step))


def lead_in(first: Floats) -> Floats:
    """Context for the first block. A mirror image, since zeros would pass for the noise floor."""
    return first[CONTEXT:0:-1]


def to_blocks(samples: Floats) -> Floats:
    """Cut a recording into (blocks, SPAN), exactly as a stream is cut."""
    if len(samples) < BLOCK:
        return np.zeros((0, SPAN), np.float32)
    return windows(np.concatenate([lead_in(samples), samples], dtype=np.float32), SPAN, BLOCK)


def power_spectra(blocks: Floats, window: Floats = POVEY) -> Floats:
    """(blocks, SPAN) to (blocks, BLOCK_FRAMES, bins), as Kaldi does it.

    Each frame ends where its hop ends, so nothing looks ahead.
    """
    power = np.empty((len(blocks), BLOCK_FRAMES, len(BIN_HZ)), np.float32)
    padded = np.zeros((min(len(blocks), _CACHED_BLOCKS), BLOCK_FRAMES, FFT_SIZE), np.float32)
    for first in range(0, len(blocks), _CACHED_BLOCKS):
        samples = blocks[first : first + _CACHED_BLOCKS, CONTEXT + HOP - WINDOW - 1 :]
        raw = windows(samples[:, 1:], WINDOW, HOP)
        mean = np.einsum("bfs->bf", raw) / WINDOW
        emphasised = windows(samples[:, 1:] - PRE_EMPHASIS * samples[:, :-1], WINDOW, HOP)
        frames = emphasised - (1 - PRE_EMPHASIS) * mean[..., None]
        frames[..., 0] = (1 - PRE_EMPHASIS) * (raw[..., 0] - mean)
        np.multiply(frames, window, out=padded[: len(frames), :, :WINDOW])
        parts = rfft(padded[: len(frames)]).view(np.float32)
        parts *= parts
        np.add(parts[..., ::2], parts[..., 1::2], out=power[first : first + _CACHED_BLOCKS])
    return power
