"""One stream's state, and the events that it gives."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from spkd.dsp import BLOCK, RATE, Floats
from spkd.tracking import changes
from spkd.tracking.cutter import Piece, Sign
from spkd.tracking.ear import Ear
from spkd.tracking.guests import Guests
from spkd.tracking.recogniser import LISTENING, SILENCE, Answer, Recogniser
from spkd.tracking.turns import Ledger, Turn
from spkd_client.errors import SpkdError

Event = dict[str, Any]

_LOUDEST = 1e4  # times full scale; squares of more would overflow on their way to a score


class Stream:
    """Made by `Pipeline.open`. Audio is only queued here; `Pipeline.step` does the work."""

    def __init__(self, name: str, run: int, ear: Ear, starts: Floats, fed: "set[Stream]") -> None:
        self.name, self.run, self.ear, self.starts = name, run, ear, starts
        self.events: list[Event] = []
        self.held = SILENCE
        self.is_settled = True  # `held` rests on `starts`, and not on a glimpse beyond them
        self.total: Any = 0  # the evidence in all of the stream
        self.ledger = Ledger()
        self.recent: list[Floats] = []  # the rows of the last blocks of speech
        self.strangers = Guests()
        self._guest: str | None = None
        self._open_turns_guest: str | None = None
        self._said_at = 0.0
        self._fed = fed

    @property
    def t(self) -> float:
        return self.ear.intake.t

    @property
    def dropped_s(self) -> float:
        return self.ear.intake.skipped / self.ear.intake.rate

    @property
    def speech_s(self) -> float:
        return self.ear.cutter.voiced_blocks * BLOCK / RATE

    @property
    def level_db(self) -> float:
        return 10 * math.log10(self.ear.power)

    @property
    def guests(self) -> list[str]:
        return [guest.label for guest in self.strangers.all]

    def feed(self, samples: Floats) -> None:
        """Mono samples at the stream's rate, with full scale at 1."""
        samples = np.array(samples, np.float32)  # a copy, since callers reuse their buffers
        if samples.ndim != 1:
            raise SpkdError("audio must be one channel; mix it down first")
        if not np.vdot(samples, samples) < _LOUDEST**2:
            if not np.isfinite(samples).all():
                raise SpkdError("the audio holds NaN or infinity")
            samples.clip(-_LOUDEST, _LOUDEST, out=samples)
        self.ear.intake.feed(samples)
        self._fed.add(self)

    def skip(self, samples: int) -> None:
        """That many were lost. The clock moves on."""
        self.ear.intake.skipped += samples

    def guest_audio(self, label: str) -> Floats:
        """A guest's speech so far, up to 40 s of it, at 16 kHz."""
        sound = self.strangers.find(label).sound
        if self.ledger.open and self._open_turns_guest == label:
            sound = sound + self.ledger.open.sound
        if not sound:
            raise SpkdError(f"too little of {label} is kept; try again once they have spoken more")
        return np.concatenate(sound, dtype=np.float32)

    def announce(self, state: str) -> None:
        self._emit("stream", state=state, t=round(self.t, 6), dropped_s=self.dropped_s)

    def notice(self, recogniser: Recogniser, t: float, sign: Sign) -> None:
        if sign is Sign.REST:
            self.end_turn(recogniser)
        elif sign is Sign.BEAT:
            self._say(t, self.held, self._guest)
        else:
            self._say(t, LISTENING if sign is Sign.ONSET else SILENCE, None)

    def decide(self, recogniser: Recogniser, t: float, answer: Answer, starts: Floats) -> None:
        guest = None
        if answer.state == "unknown" and recogniser.tells_guests:
            guest = self.strangers.recognise(recogniser, changes.likeliest(recogniser, starts))
        self._say(t, answer, guest.label if guest else None)

    def reconsider(self, recogniser: Recogniser) -> None:
        """The voices have changed: a name may be gone, or new."""
        if not self.held.candidates and self.held.state != "unknown":
            return
        answer = LISTENING
        if self.is_settled and changes.likeliest(recogniser, self.starts).any():
            [answer] = changes.answers(recogniser, self.starts[None], [self.held])
        if (answer.state, answer.speaker) == (self.held.state, self.held.speaker):
            self.held = answer
        else:
            self._say(self._said_at, answer, None)

    def record(self, recogniser: Recogniser, piece: Piece, cuts: int) -> None:
        """Put a piece in its turn."""
        keeps_sound = recogniser.tells_guests and self.held.state != "known"
        piece.sound = [block.astype(np.float16) for block in piece.sound] if keeps_sound else []
        piece.rows = []
        self._report(recogniser, self.ledger.add(recogniser, piece, cuts))
        if not cuts % 2 ** (len(self.ledger.waiting) + 1):  # so the open turn is the present one
            self._open_turns_guest = self._guest

    def end_turn(self, recogniser: Recogniser) -> None:
        self.recent.clear()
        self._report(recogniser, self.ledger.flush(recogniser, changes.plausible_cuts(self.starts)))

    def _report(self, recogniser: Recogniser, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self._open_turns_guest = None
            answer, guest = recogniser.answer(turn.evidence), None
            if answer.state == "unknown":
                guest = self.strangers.recognise(recogniser, turn.evidence)
            if guest:
                self.strangers.credit(guest, turn.evidence, turn.sound)
            self._emit(
                "turn",
                start=self.ear.intake.time_of(turn.start),
                end=self.ear.intake.time_of(turn.end),
                state=answer.state,
                speaker=answer.speaker,
                guest=guest.label if guest else None,
                confidence=answer.confidence,
            )

    def _say(self, t: float, answer: Answer, guest: str | None) -> None:
        self.held, self._guest, self._said_at = answer, guest, t
        self._emit(
            "decision",
            t=round(t, 6),
            state=answer.state,
            speaker=answer.speaker,
            guest=guest,
            confidence=answer.confidence,
            candidates=answer.candidates,
        )

    def _emit(self, kind: str, **fields: Any) -> None:
        self.events.append({"type": kind, "stream": self.name, "run": self.run, **fields})
