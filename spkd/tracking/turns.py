"""Turns in hindsight: a piece joins one only once the next few pieces have been heard."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spkd.dsp import Floats
from spkd.tracking.cutter import BREATH_FRAMES, Piece
from spkd.tracking.evidence import BLOCKS, PIECES
from spkd.tracking.recogniser import SILENCE, Recogniser

_HINDSIGHT = 4  # pieces
_LONGEST_BLOCKS = 600  # A monologue is reported as it goes on.
_SOUND_BLOCKS = 100  # 0.3 MB for a stream
_LIKELY_SAME = 0.65


@dataclass(slots=True)
class Turn:
    start: int  # in frames
    end: int
    evidence: Floats
    sound: list[Floats]  # its first blocks, for as long as it may be a guest's
    pause: int  # before it


class Ledger:
    """In `cuts`, a bit for each piece, lowest the latest, is set where a turn seems to begin."""

    def __init__(self) -> None:
        self.open: Turn | None = None
        self.waiting: list[Piece] = []

    def add(self, recogniser: Recogniser, piece: Piece, cuts: int) -> Iterator[Turn]:
        """Yield the turn that is now known to be over, if any."""
        self.waiting.append(piece)
        if len(self.waiting) > _HINDSIGHT:
            yield from self._settle(recogniser, cuts)

    def flush(self, recogniser: Recogniser, cuts: int) -> Iterator[Turn]:
        for age, piece in enumerate(reversed(self.waiting)):
            cuts |= (piece.pause >= BREATH_FRAMES) << age  # Last words must earn their own name.
        while self.waiting:
            yield from self._settle(recogniser, cuts)
        if self.open:
            yield self.open
        self.open = None

    def _settle(self, recogniser: Recogniser, cuts: int) -> Iterator[Turn]:
        turn, is_cut = self.open, cuts >> (len(self.waiting) - 1) & 1
        if turn and (
            turn.evidence[BLOCKS] >= _LONGEST_BLOCKS
            or (is_cut and not self._goes_on(recogniser, turn, cuts))
        ):
            yield turn
            turn = None
        piece = self.waiting.pop(0)
        if turn is None:
            self.open = Turn(
                piece.start, piece.end, piece.evidence.copy(), piece.sound, piece.pause
            )
            return
        turn.end = piece.end
        turn.evidence += piece.evidence
        if len(turn.sound) < _SOUND_BLOCKS:
            turn.sound += piece.sound

    def _goes_on(self, recogniser: Recogniser, turn: Turn, cuts: int) -> bool:
        """A cut is undone if what follows sounds like the same person, or if it would leave a
        turn of one piece with no pause on either side: such a piece holds both voices."""
        if turn.evidence[PIECES] == 1 and not turn.pause and not self.waiting[0].pause:
            return True
        after = self.waiting[0].evidence
        for age, piece in enumerate(self.waiting[1:], 2):
            if cuts >> (len(self.waiting) - age) & 1:
                break
            after = after + piece.evidence
        sides = np.array([turn.evidence, after])
        posterior = recogniser.posterior(sides)
        if posterior[0, :-1] @ posterior[1, :-1] <= _LIKELY_SAME:
            return False
        if self.waiting[0].pause < BREATH_FRAMES:
            return True
        # It may be a reply, so nothing less than a name on both sides will do.
        one, other = recogniser.answers(posterior, recogniser.doubts(sides), [SILENCE] * 2)
        return one.speaker is not None and one.speaker == other.speaker
