"""The MFCCs of the `gmm` engine.

A root takes the place of the logarithm, which would dwell on the valleys that noise fills.
"""

import numpy as np

from spkd.dsp import Floats
from spkd.dsp.frames import EMPHASIS_GAIN
from spkd.dsp.mel import cosine_transform, mel_filters, transform
from spkd.dsp.voicing import Blocks
from spkd.engines.base import Pieces

CEPSTRA = 32
DELTAS = 14
WIDTH = DELTAS + CEPSTRA
_MELS = 64
_ROOT = np.float32(0.08)
_FILTERS = mel_filters(_MELS, 40, 7600) / EMPHASIS_GAIN[:, None] ** np.float32(0.6)
_COSINES = cosine_transform(_MELS, CEPSTRA + 1)[:, 1:] / _ROOT
_REACH = 4  # frames around an audible one that count as speech too
_AROUND = np.ones(2 * _REACH + 1, np.float32)


def features(blocks: Blocks) -> Floats:
    """(blocks, frames, CEPSTRA), whatever the gain."""
    mels = transform(blocks.power, _FILTERS)
    mels += np.float32(1e-20)
    mels /= np.einsum("...m->...", mels)[..., None] / _MELS
    return transform(np.power(mels, _ROOT, out=mels), _COSINES)


def frames_of(pieces: Pieces) -> tuple[Floats, Floats]:
    """(pieces, frames, WIDTH), the deltas first; and (pieces, frames), 1 where they count."""
    count, length, _ = pieces.features.shape
    frames = np.zeros((count, length, WIDTH), np.float32)
    frames[..., DELTAS:] = pieces.features
    low = pieces.features[..., :DELTAS]
    np.subtract(low[:, 4:], low[:, :-4], out=frames[:, 2:-2, :DELTAS])
    near = np.convolve(np.pad(pieces.audible, ((0, 0), (0, _REACH))).ravel(), _AROUND, "same")
    return frames, np.minimum(near.reshape(count, -1)[:, :length], 1)
