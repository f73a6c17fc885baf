"""Turns as RTTM, WebVTT, CSV or a talk-time summary. A name stays plain text in each."""

import csv
import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TextIO

from spkd_client.terminal import printable

Event = Mapping[str, Any]


def who(event: Event) -> str:
    """The name, else the guest label, of a turn or of a decision about speech."""
    return printable(event["speaker"] or event.get("guest") or "unknown")


def is_speech(decision: Event) -> bool:
    """Whether it says who speaks, be that a stranger."""
    return decision["state"] in ("known", "unknown")


def heard(decision: Event) -> str:
    """A name, a guest label, `unknown`, `listening` or `silence`."""
    return who(decision) if is_speech(decision) else decision["state"]


def clock(seconds: float) -> str:
    """As 4:05, or 1:04:05."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


class Talker(NamedTuple):
    name: str
    seconds: float
    share: float  # of all talk, 0 to 1
    turns: int


class TalkTime:
    """Adds turns up by person. A guest label means someone else in each stream."""

    def __init__(self) -> None:
        self._milliseconds: Counter[tuple[str, str]] = Counter()
        self._turns: Counter[tuple[str, str]] = Counter()

    def add(self, turn: Event) -> None:
        person = who(turn), turn["stream"] if turn.get("guest") else ""
        self._milliseconds[person] += round(1000 * (turn["end"] - turn["start"]))
        self._turns[person] += 1

    def talkers(self) -> list[Talker]:
        """Whoever spoke most comes first."""
        total = self._milliseconds.total() or 1
        ambiguous = len({stream for _, stream in self._turns if stream}) > 1
        return [
            Talker(
                f"{name} ({printable(stream)})" if stream and ambiguous else name,
                milliseconds / 1000,
                milliseconds / total,
                self._turns[name, stream],
            )
            for (name, stream), milliseconds in self._milliseconds.most_common()
        ]


def write_turns(events: Iterable[Event], format: str, out: TextIO) -> None:
    """Write the `turn` events as they come, so that a file is whole at every moment."""

    def turns() -> Iterator[Event]:
        out.flush()
        for event in events:
            if event["type"] == "turn":
                yield event
                out.flush()

    _WRITERS[format](turns(), out)


def _write_rttm(turns: Iterable[Event], out: TextIO) -> None:
    for turn in turns:
        stream, name = rttm_field(printable(turn["stream"])), rttm_field(who(turn))
        span = f"{turn['start']:.3f} {turn['end'] - turn['start']:.3f}"
        out.write(f"SPEAKER {stream} 1 {span} <NA> <NA> {name} {turn['confidence']:.3f} <NA>\n")


def rttm_field(text: str) -> str:
    # RTTM has no quoting, yet its usual parser takes a double quote to open a quoted field.
    return re.sub(r'[\s"]', "_", text)


def _write_vtt(turns: Iterable[Event], out: TextIO) -> None:
    out.write("WEBVTT\n")
    for number, turn in enumerate(turns, 1):
        stream = html.escape(printable(turn["stream"]), quote=False)
        name = html.escape(who(turn), quote=False)
        span = f"{_vtt_time(turn['start'])} --> {_vtt_time(turn['end'])}"
        # Players do not show a voice tag, so the name is the cue's text as well.
        out.write(f"\n{number} {stream}\n{span}\n<v {name}>{name}\n")


def _vtt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_csv(turns: Iterable[Event], out: TextIO) -> None:
    out.write("stream,start,end,speaker,guest,confidence\n")
    # Text is always quoted, for the spreadsheets that would split it at a semicolon.
    rows = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for turn in turns:
        stream, speaker, guest = (_cell(turn.get(key)) for key in ("stream", "speaker", "guest"))
        start, end, confidence = (round(turn[key], 3) for key in ("start", "end", "confidence"))
        rows.writerow([stream, start, end, speaker, guest, confidence])


def _cell(text: str | None) -> str:
    """Text that a spreadsheet will not run as a formula."""
    text = printable(text or "")
    formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text


def _write_summary(turns: Iterable[Event], out: TextIO) -> None:
    talk = TalkTime()
    for turn in turns:
        talk.add(turn)
    out.write("talk time  share  turns  speaker\n")
    for name, seconds, share, count in talk.talkers():
        out.write(f"{clock(seconds):>9}  {share:5.0%}  {count:5}  {name}\n")


_WRITERS: dict[str, Callable[[Iterable[Event], TextIO], None]] = {
    "rttm": _write_rttm,
    "vtt": _write_vtt,
    "csv": _write_csv,
    "summary": _write_summary,
}
TURN_FORMATS = tuple(_WRITERS)
