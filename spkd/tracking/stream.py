"""One stream as callers see it: audio in, and its tracker's output as events."""

import math
from typing import Literal

import numpy as np

from spkd.dsp import BLOCK, RATE, Floats
from spkd.tracking.frontend import FrontEnd
from spkd.tracking.tracker import FinalTurn, LiveAnswer, Tracker
from spkd_client.errors import SpkdError
from spkd_client.messages import Decision, Fields, StreamEvent, Turn, as_fields

_LOUDEST = 1e4  # times full scale; squares of more would overflow on their way to a score


class Stream:
    """Made by `Pipeline.open`. Audio is only queued here; `Pipeline.step` does the work."""

    def __init__(
        self, name: str, run: int, front_end: FrontEnd, tracker: Tracker, fed: set[Stream]
    ) -> None:
        self.name, self.run, self.front_end, self.tracker = name, run, front_end, tracker
        self._clock = front_end.resampler
        self._fed = fed
        self._unsent = [self.announcement("started")]

    @property
    def t(self) -> float:
        return self._clock.t

    @property
    def dropped_s(self) -> float:
        return self._clock.skipped / self._clock.rate

    @property
    def speech_s(self) -> float:
        return self.front_end.segmenter.speech_blocks * BLOCK / RATE

    @property
    def level_db(self) -> float:
        return 10 * math.log10(self.front_end.power)

    @property
    def guests(self) -> list[str]:
        return [guest.label for guest in self.tracker.guests]

    def feed(self, samples: Floats) -> None:
        """Mono samples at the stream's rate, with full scale at 1."""
        samples = np.array(samples, np.float32)  # a copy, since callers reuse their buffers
        if samples.ndim != 1:
            raise SpkdError("audio must be one channel; mix it down first")
        if not np.vdot(samples, samples) < _LOUDEST**2:
            if not np.isfinite(samples).all():
                raise SpkdError("the audio holds NaN or infinity")
            samples.clip(-_LOUDEST, _LOUDEST, out=samples)
        self._clock.feed(samples)
        self._fed.add(self)

    def skip(self, samples: int) -> None:
        """That many were lost. The clock moves on."""
        self._clock.skipped += samples

    def guest_audio(self, label: str) -> Floats:
        """A guest's speech so far, up to about 40 s of it, at 16 kHz."""
        if not (blocks := self.tracker.guest_samples(label)):
            raise SpkdError(f"too little of {label} is kept; try again once they have spoken more")
        return np.concatenate(blocks, dtype=np.float32)

    def announcement(self, state: Literal["started", "ended"]) -> Fields:
        return as_fields(StreamEvent(self.name, self.run, state, round(self.t, 6), self.dropped_s))

    def take_events(self) -> list[Fields]:
        events, self._unsent = self._unsent, []
        events += map(self._event, self.tracker.output)
        self.tracker.output.clear()
        return events

    def _event(self, said: LiveAnswer | FinalTurn) -> Fields:
        answer = said.answer
        who = answer.speaker, said.guest, answer.confidence
        if isinstance(said, LiveAnswer):
            t = round(said.t, 6)
            return as_fields(
                Decision(self.name, self.run, t, answer.state, *who, answer.candidates)
            )
        assert answer.state != "silence"
        start, end = self._clock.time_of(said.start), self._clock.time_of(said.end)
        level_db = round(10 * math.log10(said.energy / said.blocks), 1)
        return as_fields(Turn(self.name, self.run, start, end, answer.state, *who, level_db))
