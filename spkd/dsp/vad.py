"""Voice activity detection (VAD): the energy gate, and behind it the speech network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkd.dsp import Flags, Floats
from spkd.dsp.frames import to_blocks
from spkd.dsp.gate import Blocks, gate, new_history
from spkd.dsp.speech_network import HIDDEN, log_mels, shipped_network

# Speech starts above these log odds, which music seldom reaches, and ends as far below even odds.
_HYSTERESIS = 2
_SCAN_BLOCKS = 600  # bounds memory on a long recording


@dataclass(frozen=True, slots=True)
class VadState:
    """What the detector remembers of some streams, one row each."""

    history: Floats
    hidden: Floats
    in_speech: Flags

    @classmethod
    def new(cls) -> Self:
        return cls(new_history()[None], np.zeros((1, HIDDEN), np.float32), np.zeros(1, bool))

    @classmethod
    def join(cls, states: Sequence[VadState]) -> Self:
        return cls(*(np.concatenate([getattr(s, name) for s in states]) for name in cls.__slots__))

    def split(self) -> Iterator[VadState]:
        return map(
            VadState,
            self.history[:, None],
            self.hidden[:, None],
            self.in_speech[:, None],
            strict=True,
        )


def detect(samples: Floats, state: VadState) -> tuple[Blocks, VadState]:
    """Analyse (streams, blocks, SPAN). The result has each stream's blocks in turn."""
    blocks, history = gate(samples, state.history)
    mels = log_mels(blocks.power, blocks.peak)
    logits, hidden = shipped_network().logits(
        mels.reshape(*samples.shape[:2], *mels.shape[1:]), state.hidden
    )
    speech, in_speech = np.empty(logits.shape, bool), state.in_speech
    for block, logit in enumerate(logits.T):
        speech[:, block] = in_speech = logit > np.where(in_speech, -_HYSTERESIS, _HYSTERESIS)
    refined = replace(blocks, speech=blocks.speech & speech.ravel())
    return refined, VadState(history, hidden, in_speech)


def analyse(recording: Floats) -> Blocks:
    """A whole recording, as a stream of it would be seen."""
    return detect(to_blocks(recording)[None], VadState.new())[0]


def scan(recording: Floats) -> Iterator[Blocks]:
    """The same, a minute at a time."""
    cut, state = to_blocks(recording), VadState.new()
    for first in range(0, len(cut), _SCAN_BLOCKS):
        blocks, state = detect(cut[None, first : first + _SCAN_BLOCKS], state)
        yield blocks
