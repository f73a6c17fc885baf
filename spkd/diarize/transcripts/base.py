"""What the formats of transcripts have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from io import StringIO
from typing import NamedTuple

from spkd.diarize.transcripts.attribution import Timeline, name_of
from spkd_client.errors import SpkdError
from spkd_client.messages import Fields
from spkd_client.turn_formats import TURN_FORMATS, write_turns


class Cue(NamedTuple):
    start: float  # in seconds
    end: float
    text: str  # without markup


class Transcript(ABC):
    """A subclass is made from a file's text, and raises ValueError if that is not its format."""

    format: str
    cues: list[Cue]

    def with_speakers(self, turns: Sequence[Fields], format: str | None = None) -> str:
        """The transcript as a file's text: in its own format, `json` or a format for turns."""
        timeline = Timeline(turns)
        if format in (None, self.format):
            return self._in_own_format(timeline)
        if format == "json":
            segments = [
                cue._asdict() | {"speaker": name_of(turn)}
                for cue, turn in self._attributed(timeline)
            ]
            return json.dumps({"segments": segments}, ensure_ascii=False) + "\n"
        if format not in TURN_FORMATS:
            raise SpkdError(f'there is no format "{format}"; use json, {", ".join(TURN_FORMATS)}')
        cues = ((turn or timeline.silence) | c._asdict() for c, turn in self._attributed(timeline))
        write_turns(cues, format, out := StringIO(), has_text=True)
        return out.getvalue()

    def unheard(self, turns: Sequence[Fields]) -> int:
        """The number of cues at whose time nobody talks."""
        timeline = Timeline(turns)
        return sum(not timeline.speaker_of(cue.start, cue.end) for cue in self.cues)

    def _attributed(self, timeline: Timeline) -> list[tuple[Cue, Fields | None]]:
        """Each cue, with a turn of its speaker."""
        return [(cue, timeline.speaker_of(cue.start, cue.end)) for cue in self.cues]

    @abstractmethod
    def _in_own_format(self, timeline: Timeline) -> str:
        """Nothing but the speakers may differ from the original."""
