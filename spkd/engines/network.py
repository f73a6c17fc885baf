"""A neural speaker model behind its front end: filter banks in, one embedding out."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import msgspec
import numpy as np

from spkd.dsp import RATE, Floats
from spkd.dsp.frames import HAMMING, power_spectra
from spkd.dsp.gate import Blocks
from spkd.dsp.mel import cosine_transform, mel_filters, transform
from spkd.engines.prototypes import unit

MELS = 80
_FILTERS = mel_filters(MELS, 20, RATE / 2).astype(float)
# Projects a spectrum onto all but its first four cepstral coefficients.
_DETAIL = cosine_transform(MELS, MELS)[:, 4:] @ cosine_transform(MELS, MELS)[:, 4:].T
_SYLLABLE_FRAMES = 20
_FLOOR = np.finfo(np.float32).eps
_FRAMES_AT_ONCE = 400  # Larger batches spill from the cache, and swell the runtime's arena.
_THREADS = ThreadPoolExecutor(os.cpu_count(), "network")

Forward = Callable[[Floats], Floats]  # (segments, frames, MELS) to (segments, dimensions)


class FilterBankOptions(msgspec.Struct, frozen=True):
    """Where a model's front end may differ from Kaldi's default filter bank."""

    window: Literal["povey", "hamming"] = "povey"
    scale: Literal[1, 32768] = 1  # by which samples in [-1, 1] are multiplied
    remove_mean: bool = True  # cepstral mean normalisation (CMN) of each segment


class Network:
    def __init__(
        self, forward: Forward, options: FilterBankOptions, dimensions: int, fingerprint: str
    ) -> None:
        self._forward = forward
        self._options = options
        self.dimensions = dimensions
        self.fingerprint = fingerprint

    def filter_banks(self, blocks: Blocks) -> Floats:
        is_povey = self._options.window == "povey"
        power = blocks.power if is_povey else power_spectra(blocks.samples, HAMMING)
        # In single precision the last bit depends on the batch, and 8-bit layers would magnify it.
        banks = transform(power.astype(float), _FILTERS) * self._options.scale**2
        return np.log(np.maximum(banks.astype(np.float32), _FLOOR))

    def embed(self, batches: list[Floats]) -> Floats:
        """A unit vector for each segment, of up to 4 s, in each (segments, frames, MELS)."""
        parts = [
            part
            for batch in batches
            for part in np.array_split(
                self.centred(batch),
                min(len(batch), -(-batch[..., 0].size // _FRAMES_AT_ONCE)),
            )
        ]
        spread = _THREADS.map if len(parts) > 1 and _cores() > 1 else map
        return unit(np.concatenate(list(spread(self._forward, parts))))

    def centred(self, banks: Floats) -> Floats:
        """CMN. A short segment's mean is mostly the voice, so some of its detail is kept."""
        if not self._options.remove_mean:
            return banks
        mean = banks.mean(axis=1, keepdims=True, dtype=float)
        mean -= mean @ _DETAIL * (_SYLLABLE_FRAMES / (_SYLLABLE_FRAMES + banks.shape[1]))
        return np.asarray(banks - mean.astype(np.float32))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
