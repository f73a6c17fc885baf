"""Samples to PCM bytes."""

import numpy as np
from numpy.typing import NDArray


def encode_pcm(samples: NDArray[np.floating]) -> bytes:
    """Samples in [-1, 1] as s16le."""
    return bytes(np.rint(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes())
