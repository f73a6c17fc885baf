"""The PCM of audio messages, as samples."""

import numpy as np
from numpy.typing import NDArray

from spkd_client.messages import Format

_S16LE = np.dtype("<i2")
_FULL_SCALE = np.array(1 / 32768, np.float32)  # a scalar would be converted on every use


def _mulaw_table() -> NDArray[np.float32]:
    code = 255 - np.arange(256)
    magnitude = ((((code & 15) << 3) + 132) << ((code >> 4) & 7)) - 132
    return np.asarray(np.where(code & 128, -magnitude, magnitude) * _FULL_SCALE, np.float32)


def _alaw_table() -> NDArray[np.float32]:
    code = np.arange(256) ^ 0x55
    exponent, mantissa = (code >> 4) & 7, ((code & 15) << 4) + 8
    magnitude = np.where(exponent, ((mantissa + 256) << exponent) >> 1, mantissa)
    return np.where(code & 128, magnitude, -magnitude).astype(np.float32) * _FULL_SCALE


_G711 = {"mulaw": _mulaw_table(), "alaw": _alaw_table()}


def decode_pcm(pcm: bytes | memoryview, format: Format = "s16le") -> NDArray[np.float32]:
    """PCM as float32, still interleaved, finite and within [-1, 1]."""
    samples: NDArray[np.float32]
    if format == "s16le":
        samples = np.frombuffer(pcm, _S16LE).astype(np.float32)
        samples *= _FULL_SCALE
    elif format == "f32le":
        samples = np.frombuffer(pcm, "<f4").clip(-1, 1)
        samples[np.isnan(samples)] = 0
    else:
        samples = _G711[format][np.frombuffer(pcm, np.uint8)]
    return samples


def is_finite(f32le: bytes) -> bool:
    return bool(np.isfinite(np.frombuffer(f32le, "<f4")).all())
