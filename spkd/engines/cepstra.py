"""The MFCCs of the `gmm` engine.

A root takes the place of the logarithm, which would dwell on the valleys that noise fills.
"""

import numpy as np

from spkd.dsp import Floats
from spkd.dsp.frames import EMPHASIS_GAIN
from spkd.dsp.gate import Blocks
from spkd.dsp.mel import cosine_transform, mel_filters, transform
from spkd.engines.base import SegmentBatch

CEPSTRA = 32
DELTAS = 14
WIDTH = DELTAS + CEPSTRA
_MELS = 64
_ROOT = np.float32(0.08)
_FILTERS = mel_filters(_MELS, 40, 7600) / EMPHASIS_GAIN[:, None] ** np.float32(0.6)
_COSINES = cosine_transform(_MELS, CEPSTRA) / _ROOT
_EMPTY = np.float32(3e-6)  # Just how empty a band is tells of the line, and nothing of the voice.
_REACH = 4  # frames around an audible one that count as speech too
_AROUND = np.ones(2 * _REACH + 1, np.float32)


def features(blocks: Blocks) -> Floats:
    """(blocks, frames, CEPSTRA + 1): the cepstra, and then the frame's amplitude."""
    mels = transform(blocks.power, _FILTERS)
    mean = np.einsum("...m->...", mels)[..., None] / _MELS + np.float32(1e-20)
    mels += mean * _EMPTY
    cepstra = transform(np.power(mels, _ROOT, out=mels), _COSINES)
    return np.concatenate([cepstra, np.sqrt(mean)], axis=-1)


def frames_of(segments: SegmentBatch) -> tuple[Floats, Floats]:
    """(segments, frames, WIDTH), the deltas first, at any gain; and 1 where a frame counts."""
    count, length, _ = segments.features.shape
    near = np.convolve(np.pad(segments.audible, ((0, 0), (0, _REACH))).ravel(), _AROUND, "same")
    counted = np.minimum(near.reshape(count, -1)[:, :length], 1) + np.float32(1e-6)
    amplitude = np.vecdot(counted, segments.features[..., -1]) / counted.sum(axis=1)
    frames = np.zeros((count, length, WIDTH), np.float32)
    gain = amplitude[:, None, None] ** (-2 * _ROOT)
    low = np.multiply(segments.features[..., :-1], gain, out=frames[..., DELTAS:])[..., :DELTAS]
    np.subtract(low[:, 4:], low[:, :-4], out=frames[:, 2:-2, :DELTAS])
    return frames, counted
