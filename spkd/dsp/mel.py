"""Mel filter banks and the cosine transform that turns them into cepstra."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkd.dsp import Floats
from spkd.dsp.frames import BIN_HZ


def _mel(hz: ArrayLike) -> NDArray[np.float64]:
    return 1127 * np.log1p(np.asarray(hz, np.float64) / 700)


def mel_filters(count: int, low_hz: float, high_hz: float, bin_hz: ArrayLike = BIN_HZ) -> Floats:
    """(bins, count) triangles, evenly spaced on the mel scale as in Kaldi."""
    edges, width = np.linspace(_mel(low_hz), _mel(high_hz), count + 2, retstep=True)
    distance = abs(_mel(bin_hz)[:, None] - edges[1:-1]) / width
    return np.asarray(np.maximum(0, 1 - distance), np.float32)


def cosine_transform(size: int, count: int) -> Floats:
    """(size, count): the first columns of the DCT-II."""
    angles = np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(count))
    return np.asarray(np.sqrt(2 / size) * np.cos(angles), np.float32)


def transform(frames: Floats, matrix: Floats) -> Floats:
    """`frames @ matrix` as one product: numpy would make one for each leading index."""
    flat = frames.reshape(-1, frames.shape[-1]) @ matrix
    return np.asarray(flat.reshape(*frames.shape[:-1], matrix.shape[1]))
