"""Cuts a stream's speech into the pieces that an engine hears, and notices its pauses.

Only voicing decides the cuts, so they are the same for every engine, roster and load.
"""

import enum
from dataclasses import dataclass, field

from spkd.dsp import BLOCK_FRAMES, Floats

PAUSE_FRAMES = 20  # longer than a stop or a fricative: the next piece starts afresh
BREATH_FRAMES = 45  # a name outlasts a pause up to this
REST_FRAMES = 100  # the turn is over
_BEAT_S = 0.45  # five blocks: two decisions a second
_LEAD_BLOCKS = 4  # of consonants, or of a stream that opens in mid-word, before the first voicing
_LONG_AGO = -(10**6)


@dataclass(frozen=True, slots=True)
class Pace:
    """Lengths of pieces, in blocks. Longer ones cost less and tell more, but come later."""

    glimpses: tuple[int, ...]  # early looks at the first piece after a pause, not counted twice
    first: int
    later: int
    is_live: bool  # so a pause ends a piece


LIVE = Pace(glimpses=(2, 4), first=6, later=5, is_live=True)
WHOLE = Pace(glimpses=(), first=30, later=30, is_live=False)


class Sign(enum.Enum):
    ONSET = enum.auto()
    BEAT = enum.auto()  # the speech goes on, with no news
    HUSH = enum.auto()
    REST = enum.auto()


@dataclass(slots=True)
class Piece:
    start: int  # in frames
    end: int
    pause: int  # frames of it, just before
    rows: list[Floats]  # one for each block
    sound: list[Floats]
    is_glimpse: bool = False
    evidence: Floats = field(init=False)


Cue = tuple[float, Sign | Piece]


class Cutter:
    def __init__(self, pace: Pace) -> None:
        self.cues: list[Cue] = []
        self.voiced_blocks = 0
        self._pace = pace
        self._rows: list[Floats] = []
        self._sound: list[Floats] = []
        self._voiced_rows = 0
        self._start = self._end = _LONG_AGO  # of the voicing in the rows, and of all so far
        self._quiet = REST_FRAMES  # as far as it has been acted on
        self._pause = 0
        self._said_at = 0.0

    def hear_voice(self, t: float, onset: int, end: int, row: Floats, sound: Floats) -> None:
        """A block that is voiced from the frame `onset` to before `end`."""
        pause = onset - self._end
        if pause >= PAUSE_FRAMES:
            self._wait(t, pause)
            self._pause = pause
            if pause >= BREATH_FRAMES:
                self._cue(t, Sign.ONSET)
        if not self._voiced_rows:
            self._start = onset
        self._end, self._quiet = end, 0
        self._voiced_rows += 1
        self.voiced_blocks += 1
        self._keep(t, row, sound)
        self._beat(t)

    def hear_quiet(self, t: float, frame: int, audible: bool, row: Floats, sound: Floats) -> None:
        quiet = frame + BLOCK_FRAMES - self._end
        if quiet < PAUSE_FRAMES:  # the hangover
            self._keep(t, row, sound)
        else:
            self._hear_pause(t, quiet, audible, row, sound)
        if quiet < BREATH_FRAMES:
            self._beat(t)

    def finish(self, t: float) -> None:
        self._cut_short(t)
        self._wait(t, REST_FRAMES)

    def forget(self) -> None:
        """Drop the blocks that are in no piece yet."""
        self._rows, self._sound, self._voiced_rows = [], [], 0

    def _hear_pause(self, t: float, quiet: int, audible: bool, row: Floats, sound: Floats) -> None:
        self._wait(t, quiet)
        if self._voiced_rows:
            if audible or quiet < PAUSE_FRAMES + BLOCK_FRAMES:
                self._keep(t, row, sound)
        elif audible:
            self._rows = [*self._rows[1 - _LEAD_BLOCKS :], row]
            self._sound = [*self._sound[1 - _LEAD_BLOCKS :], sound]
        else:
            self.forget()

    def _keep(self, t: float, row: Floats, sound: Floats) -> None:
        self._rows.append(row)
        self._sound.append(sound)
        count, pace = len(self._rows), self._pace
        if count >= (pace.first if self._pause else pace.later):
            self._cut(t)
        elif self._pause and count in pace.glimpses:
            self._cue(t, Piece(self._start, self._end, self._pause, self._rows.copy(), [], True))

    def _beat(self, t: float) -> None:
        if t - self._said_at >= _BEAT_S:
            self._cue(t, Sign.BEAT)

    def _cut(self, t: float) -> None:
        self._cue(t, Piece(self._start, self._end, self._pause, self._rows, self._sound))
        self._pause = 0
        self.forget()

    def _cut_short(self, t: float) -> None:
        """A single block, or a word's last breath, is not worth the engine's time."""
        if self._voiced_rows >= 2 or (self._voiced_rows and self._pause and len(self._rows) >= 2):
            self._cut(t)
        self.forget()

    def _wait(self, t: float, quiet: int) -> None:
        before, self._quiet = self._quiet, quiet
        if before < PAUSE_FRAMES <= quiet and self._pace.is_live:
            self._cut_short(t)
        if before < BREATH_FRAMES <= quiet:
            self._cue(t, Sign.HUSH)
        if before < REST_FRAMES <= quiet:
            self._cue(t, Sign.REST)

    def _cue(self, t: float, what: Sign | Piece) -> None:
        self.cues.append((t, what))
        self._said_at = t
