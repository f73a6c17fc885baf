"""Read an audio file into memory, at the rate that its caller needs."""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import soxr

from spkd_client.audiofile import read_chunks
from spkd_client.channels import Samples


def read_audio(
    path: Path, rate: int, channel: int | None = None, limit_s: float | None = None
) -> Samples:
    """The whole file at `rate`, or its first `limit_s` seconds."""
    limit = sys.maxsize if limit_s is None else round(limit_s * rate)
    parts: list[Samples] = []
    resampler, length = None, 0
    with closing(read_chunks(path, channel)) as chunks:
        for file_rate, samples in chunks:
            if file_rate != rate:
                resampler = resampler or soxr.ResampleStream(file_rate, rate, 1)
                samples = resampler.resample_chunk(samples)
            parts.append(samples)
            if (length := length + len(samples)) >= limit:
                break
    if resampler:
        parts.append(resampler.resample_chunk(parts[0][:0], last=True))
    return np.concatenate(parts)[:limit].clip(-1, 1)
