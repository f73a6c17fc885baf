"""A speaker model in sherpa-onnx's convention: filter banks in, one embedding out."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from spkd.dsp import RATE, Floats
from spkd.dsp.frames import HAMMING, POVEY, power_spectra
from spkd.dsp.mel import mel_filters, transform
from spkd.dsp.voicing import Blocks
from spkd.engines.prototypes import unit
from spkd_client.errors import SpkdError

_MELS = 80
_FILTERS = mel_filters(_MELS, 20, RATE / 2)
_FLOOR = np.finfo(np.float32).eps
_FRAMES_AT_ONCE = 400  # Larger batches spill from the cache, and swell the runtime's arena.
_THREADS = ThreadPoolExecutor(os.cpu_count(), "network")


class Network:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise SpkdError(f"the model {path} does not exist; `spkd model pull` gets one")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Whole batches side by side make better use of cores.
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            self._read_metadata()
            probe = self._run(np.random.RandomState(0).randn(1, 50, _MELS).astype(np.float32))
            [self.dimensions] = probe.shape[1:]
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
        return np.asarray(np.log(np.maximum(transform(power, _FILTERS * self._scale**2), _FLOOR)))

    def embed(self, batches: list[Floats]) -> Floats:
        """A unit vector for each piece in each (pieces, frames, _MELS), in order."""
        parts = [
            part
            for batch in batches
            for part in np.array_split(
                batch, min(len(batch), -(-batch[..., 0].size // _FRAMES_AT_ONCE))
            )
        ]
        run = _THREADS.map if len(parts) > 1 and _cores() > 1 else map
        return unit(np.concatenate(list(run(self._run, parts))))

    def _run(self, banks: Floats) -> Floats:
        if self._removes_mean:
            banks = banks - banks.mean(axis=1, keepdims=True)
        return np.asarray(np.nan_to_num(self._session.run(None, {self._input: banks})[0]))

    def _read_metadata(self) -> None:
        metadata = self._session.get_modelmeta().custom_metadata_map
        [self._input] = (each.name for each in self._session.get_inputs())
        if metadata.get("framework") == "nemo" or int(metadata.get("sample_rate", RATE)) != RATE:
            raise ValueError("it needs another front end")
        # WeSpeaker trains with these, whatever the metadata of its files says.
        is_wespeaker = metadata.get("framework") == "wespeaker" or self._input == "feats"
        self._window = HAMMING if is_wespeaker else POVEY
        self._scale = 32768 if is_wespeaker or metadata.get("normalize_samples") == "0" else 1
        removal = metadata.get("feature_normalize_type", "global-mean")
        self._removes_mean = is_wespeaker or removal == "global-mean"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
