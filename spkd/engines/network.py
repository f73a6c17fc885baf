"""A speaker model in sherpa-onnx's convention: filter banks in, one embedding out."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.dsp.augment import random_place
from spkd.dsp.frames import HAMMING, POVEY, power_spectra
from spkd.dsp.mel import cosine_transform, mel_filters, transform
from spkd.dsp.voicing import Blocks
from spkd.engines.base import MODELS
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.engines.runtime import open_session, quickest, run
from spkd_client.audiofile import read_audio
from spkd_client.errors import SpkdError

_MELS = 80
_FILTERS = mel_filters(_MELS, 20, RATE / 2).astype(float)
_DETAIL = cosine_transform(_MELS, _MELS)[:, 4:] @ cosine_transform(_MELS, _MELS)[:, 4:].T
_SYLLABLE_FRAMES = 20
_FLOOR = np.finfo(np.float32).eps
_FRAMES_AT_ONCE = 400  # Larger batches spill from the cache, and swell the runtime's arena.
_THREADS = ThreadPoolExecutor(os.cpu_count(), "network")


class Network:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise SpkdError(f"the model {path} does not exist; `spkd model pull` gets one")
        try:
            self._session = open_session(path)
            self._read_metadata()
            noise = np.random.RandomState(0).randn(1, 50, _MELS).astype(np.float32)
            probe = run(self._session, self._centred(noise, False))
            [self.dimensions] = probe.shape[1:]
            self._quick = quickest(path, self._session, self._sample_pieces())
        except Exception as error:  # The runtime's errors share no other base.
            cause = str(error).strip().partition("\n")[0].rpartition(" : ")[2]
            raise SpkdError(
                f"{path} is not a speaker model that spkd can run ({cause}); it takes ONNX files "
                f"for {_MELS} filter banks at 16 kHz, as sherpa-onnx publishes them"
            ) from error
        # Known by what it does, since one network is published in files that differ.
        strongest = np.argsort(-abs(probe[0]))[:8]
        mark = f"{strongest.tolist()} {self._scale} {self._removes_mean}"
        self.fingerprint = hashlib.sha256(mark.encode()).hexdigest()[:12]

    def filter_banks(self, blocks: Blocks) -> Floats:
        power = blocks.power if self._window is POVEY else power_spectra(blocks.samples, HAMMING)
        # In single precision the last bit depends on the batch, and 8-bit layers would magnify it.
        banks = transform(power.astype(float), _FILTERS) * self._scale**2
        return np.log(np.maximum(banks.astype(np.float32), _FLOOR))

    def embed(self, batches: list[Floats], live: bool = False) -> Floats:
        """A unit vector for each piece in each (pieces, frames, _MELS), in order."""
        parts = [
            part
            for batch in batches
            for part in np.array_split(
                self._centred(batch, live),
                min(len(batch), -(-batch[..., 0].size // _FRAMES_AT_ONCE)),
            )
        ]
        spread = _THREADS.map if len(parts) > 1 and _cores() > 1 else map
        session = self._quick if live else self._session
        return unit(np.concatenate(list(spread(partial(run, session), parts))))

    def _centred(self, banks: Floats, live: bool) -> Floats:
        """The mean of a syllable is less the channel's than the voice's, so some detail is kept."""
        if not self._removes_mean:
            return banks
        mean = banks.mean(axis=1, keepdims=True, dtype=float)
        if live:
            mean -= mean @ _DETAIL * (_SYLLABLE_FRAMES / (_SYLLABLE_FRAMES + banks.shape[1]))
        return np.asarray(banks - mean.astype(np.float32))

    def _sample_pieces(self) -> Floats:
        """Of a sentence in each of the demo's voices, as it is and in two other places."""
        rng, clips = np.random.default_rng(0), sorted(MODELS.parent.glob("demo/clips/*-1.opus"))
        spoken = [read_audio(clip, RATE) for clip in clips]
        spoken += [random_place(samples, rng) for samples in spoken * 2]
        heard = [batch for x in spoken for batch in speech_in(self.filter_banks, x, 6)]
        return self._centred(np.concatenate([batch.features[:, :50] for batch in heard]), True)

    def _read_metadata(self) -> None:
        metadata = self._session.get_modelmeta().custom_metadata_map
        [name] = (each.name for each in self._session.get_inputs())
        if metadata.get("framework") == "nemo" or int(metadata.get("sample_rate", RATE)) != RATE:
            raise ValueError("it needs another front end")
        # WeSpeaker trains with these, whatever the metadata of its files says.
        is_wespeaker = metadata.get("framework") == "wespeaker" or name == "feats"
        self._window = HAMMING if is_wespeaker else POVEY
        self._scale = 32768 if is_wespeaker or metadata.get("normalize_samples") == "0" else 1
        removal = metadata.get("feature_normalize_type", "global-mean")
        self._removes_mean = is_wespeaker or removal == "global-mean"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
