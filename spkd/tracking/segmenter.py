"""Cuts a stream's speech into the segments that an engine embeds, and signals its pauses.

Only the speech detector decides the cuts, so they are the same for every engine, roster and load.
"""

import enum
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from spkd.dsp import BLOCK_FRAMES, Floats

# Pauses, in frames.
PAUSE = 20  # longer than a stop or a fricative: it ends a segment
SPEECH_END = 45  # longer than most breaths: the decision becomes `silence`
ENDPOINT = 100  # the turn is over
# Lengths, in blocks. A longer segment costs less and tells more, but comes later.
SEGMENT = 5
_FIRST_SEGMENT = 6  # after a pause
_PROVISIONAL = 2, 4  # early looks at the first segment, which are not counted twice
_PRE_ROLL = 3  # of consonants, or of a stream that opens in mid-word
_HEARTBEAT_S = 0.45  # five blocks: two decisions a second
_LONG_AGO = -(10**6)


class Block(NamedTuple):
    t: float  # of the last sample that it needed
    frame: int  # its first
    is_speech: bool
    is_audible: bool
    onset: int  # its first voiced frame, and the frame after its last
    end: int
    is_louder: bool  # clearly, than all that came shortly before
    row: Floats  # from `statistics.block_rows`
    samples: Floats


class Signal(enum.Enum):
    SPEECH_START = enum.auto()
    HEARTBEAT = enum.auto()  # the speech goes on, with no new segment
    SPEECH_END = enum.auto()
    ENDPOINT = enum.auto()


@dataclass(slots=True)
class Segment:
    start: int  # in frames
    end: int
    pause: int  # frames of it, just before
    rows: list[Floats]  # one for each block
    samples: list[Floats]
    is_provisional: bool = False


Output = list[tuple[float, Signal | Segment]]  # in order, each with the time that it needed


class Segmenter:
    def __init__(self, provisional: bool = True) -> None:
        self.output: Output = []
        self.speech_blocks = 0
        self._provisional = _PROVISIONAL if provisional else ()
        self._pre_roll: deque[Block] = deque(maxlen=_PRE_ROLL)
        self._blocks: list[Block] = []  # of the segment under way
        self._speech = 0  # how many of those are speech
        self._start = self._end = _LONG_AGO  # of that speech, and of all speech so far
        self._pause = 0  # before that segment
        self._quiet = ENDPOINT  # frames since the speech, as far as they have been signalled
        self._output_at = 0.0

    def add(self, block: Block) -> None:
        if block.is_speech:
            self._add_speech(block)
            return
        quiet = block.frame + BLOCK_FRAMES - self._end
        if quiet < PAUSE:  # the hangover
            self._keep(block)
        else:
            self._wait(block.t, quiet)
            if block.is_audible:
                self._pre_roll.append(block)
            else:
                self._pre_roll.clear()
        if quiet < SPEECH_END:
            self._heartbeat(block.t)

    def finish(self, t: float) -> None:
        self._wait(t, ENDPOINT)

    def discard(self) -> None:
        """Drop the blocks that are in no segment yet."""
        self._blocks, self._speech = [], 0
        self._pre_roll.clear()

    def _add_speech(self, block: Block) -> None:
        if (pause := block.onset - self._end) >= PAUSE:
            lead = [b for b in self._pre_roll if block.frame - b.frame <= _PRE_ROLL * BLOCK_FRAMES]
            self._wait(block.t, pause)
            self._blocks, self._pause = lead, pause
            if pause >= SPEECH_END:
                self._emit(block.t, Signal.SPEECH_START)
        elif block.is_louder and not self._pause:  # as when someone speaks over a television
            self._cut_short(block.t)
        if not self._speech:
            self._start = block.onset
        self._end, self._quiet = block.end, 0
        self._speech += 1
        self.speech_blocks += 1
        self._keep(block)
        self._heartbeat(block.t)

    def _keep(self, block: Block) -> None:
        self._blocks.append(block)
        if len(self._blocks) >= (_FIRST_SEGMENT if self._pause else SEGMENT):
            self._cut(block.t)
        elif self._pause and len(self._blocks) in self._provisional:
            self._emit(block.t, self._segment(is_provisional=True))

    def _segment(self, is_provisional: bool) -> Segment:
        rows, samples = [b.row for b in self._blocks], [b.samples for b in self._blocks]
        return Segment(self._start, self._end, self._pause, rows, samples, is_provisional)

    def _cut(self, t: float) -> None:
        self._emit(t, self._segment(is_provisional=False))
        self._pause = 0
        self.discard()

    def _cut_short(self, t: float) -> None:
        """One block of speech is a click or the tail of a word, and tells nothing of a voice."""
        if self._speech > 1:
            self._cut(t)
        self.discard()

    def _wait(self, t: float, quiet: int) -> None:
        before, self._quiet = self._quiet, max(self._quiet, quiet)
        if before < PAUSE <= quiet:
            self._cut_short(t)
        if before < SPEECH_END <= quiet:
            self._emit(t, Signal.SPEECH_END)
        if before < ENDPOINT <= quiet:
            self._emit(t, Signal.ENDPOINT)

    def _heartbeat(self, t: float) -> None:
        if t - self._output_at >= _HEARTBEAT_S:
            self._emit(t, Signal.HEARTBEAT)

    def _emit(self, t: float, what: Signal | Segment) -> None:
        self.output.append((t, what))
        self._output_at = t
