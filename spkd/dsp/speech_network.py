"""A small causal network that tells speech from other sound. `spkd.lab.train_vad` trains it."""

import functools
from dataclasses import dataclass
from importlib import resources

import numpy as np

from spkd.dsp import Floats
from spkd.dsp.frames import EMPHASIS_GAIN
from spkd.dsp.mel import mel_filters, transform

MELS = 48
FRAMES_JOINED = 2  # the first layer sees this many at once
HIDDEN = 64
_FILTERS = np.asarray(mel_filters(MELS, 60, 7600) / np.sqrt(EMPHASIS_GAIN[:, None]), np.float32)
_RANGE = 1e-6  # of power under the peak; what lies below tells only of the codec


def log_mels(power: Floats, peak: Floats) -> Floats:
    """(blocks, frames, MELS) against each block's recent peak, so that gain changes nothing."""
    mels = transform(power, _FILTERS)
    mels *= np.float32(1e-4) / peak[:, None, None]
    mels += np.float32(_RANGE)
    return np.asarray(np.log(mels, out=mels) * np.float32(0.25) + np.float32(1.5))


@dataclass(frozen=True)
class SpeechNetwork:
    """Two dense layers and a GRU that steps once a block. Each matrix ends in a row of biases."""

    frames: Floats
    block: Floats
    gru_input: Floats
    gru_state: Floats
    output: Floats

    def logits(self, mels: Floats, hidden: Floats) -> tuple[Floats, Floats]:
        """(streams, blocks, frames, MELS) to (streams, blocks), and the next (streams, HIDDEN)."""
        streams, blocks = mels.shape[:2]
        x = np.maximum(_dense(mels.reshape(-1, FRAMES_JOINED * MELS), self.frames), 0)
        x = np.maximum(_dense(x.reshape(-1, len(self.block) - 1), self.block), 0)
        inputs = _dense(x, self.gru_input).reshape(streams, blocks, 3 * HIDDEN)
        states = np.empty((streams, blocks, HIDDEN), np.float32)
        for block in range(blocks):
            new, old = inputs[:, block], _dense(hidden, self.gru_state)
            gates = np.tanh((new[:, :-HIDDEN] + old[:, :-HIDDEN]) / 2) / 2 + 0.5  # a sigmoid
            fresh = np.tanh(new[:, -HIDDEN:] + gates[:, :HIDDEN] * old[:, -HIDDEN:])
            states[:, block] = fresh + gates[:, HIDDEN:] * (hidden - fresh)
            hidden = states[:, block]
        return _dense(states.reshape(-1, HIDDEN), self.output).reshape(streams, blocks), hidden


@functools.cache
def shipped_network() -> SpeechNetwork:
    with resources.files("spkd").joinpath("models/vad.npz").open("rb") as file:
        return SpeechNetwork(**{k: v.astype(np.float32) for k, v in np.load(file).items()})


def _dense(x: Floats, layer: Floats) -> Floats:
    return np.asarray(x @ layer[:-1] + layer[-1])
