"""Who spoke when in one recording."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from spkd.diarize.transcripts import read_transcript
from spkd.diarize.turns import Span
from spkd.dsp import FRAME_S
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields

_SLACK_S = 1.0  # A player shows whole seconds, so a time may miss the speech by this much.


@dataclass(frozen=True)
class Diarization:
    stream: str
    turns: list[Fields]  # shaped like `turn` events, in order of their starts
    alone: dict[str, list[Span]] = field(repr=False)  # by name or guest label

    def transcript(self, path: str | os.PathLike[str], format: str | None = None) -> str:
        """That file's text with speakers, in its own format unless another is given."""
        return read_transcript(Path(path)).with_speakers(self.turns, format)

    def guests(self) -> dict[str, float | None]:
        """For each, a time in seconds at which they talk alone, if they ever do."""
        labels = dict.fromkeys(turn["guest"] for turn in self.turns if turn["guest"])
        return {label: self._time_alone(label) for label in labels}

    def speaker_at(self, time: float) -> str:
        """The name or guest label of whoever talks then."""
        if near := self._talking(time) or self._talking(time, _SLACK_S):
            if len(near) > 1:
                raise SpkdError("two people talk at that time; choose one at which only one does")
            if label := near.pop():
                return label
            raise SpkdError("it is unclear who talks at that time; choose a longer turn")
        raise SpkdError("nobody talks at that time; `spkd diarize` shows when they do")

    def _talking(self, time: float, slack: float = 0) -> set[str | None]:
        turns = (turn for turn in self.turns if turn["start"] - slack <= time < turn["end"] + slack)
        return {turn["speaker"] or turn["guest"] for turn in turns}

    def _time_alone(self, label: str) -> float | None:
        """Early in their longest stretch, and on a whole second if there is one."""
        for start, end, _ in sorted(self.alone[label], key=lambda span: span.start - span.end):
            whole = range(math.ceil(start * FRAME_S + 0.2), math.ceil(end * FRAME_S))
            for time in (*whole, round((start + end) / 2 * FRAME_S, 1)):
                if self._talking(time) == {label}:
                    return time
        return None
