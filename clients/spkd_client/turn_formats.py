"""Turns as RTTM, WebVTT, CSV or a talk-time summary. A name stays plain text in each."""

import csv
import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.talk_time import TalkTime, format_duration
from spkd_client.terminal import printable


def write_turns(events: Iterable[Fields], format: str, out: TextIO) -> None:
    """Write the `turn` events as they come, so that a file is whole at every moment."""

    def turns() -> Iterator[Fields]:
        out.flush()
        for event in events:
            if event["type"] == "turn":
                yield event
                out.flush()

    _WRITERS[format](turns(), out)


def _write_rttm(turns: Iterable[Fields], out: TextIO) -> None:
    for turn in turns:
        stream, name = rttm_field(printable(turn["stream"])), rttm_field(speaker_label(turn))
        span = f"{turn['start']:.3f} {turn['end'] - turn['start']:.3f}"
        out.write(f"SPEAKER {stream} 1 {span} <NA> <NA> {name} {turn['confidence']:.3f} <NA>\n")


def rttm_field(text: str) -> str:
    # RTTM has no quoting, yet its usual parser takes a double quote to open a quoted field.
    return re.sub(r'[\s"]', "_", text)


def _write_vtt(turns: Iterable[Fields], out: TextIO) -> None:
    out.write("WEBVTT\n")
    for number, turn in enumerate(turns, 1):
        stream = html.escape(printable(turn["stream"]), quote=False)
        name = html.escape(speaker_label(turn), quote=False)
        span = f"{_vtt_time(turn['start'])} --> {_vtt_time(turn['end'])}"
        # Players do not show a voice tag, so the name is the cue's text as well.
        out.write(f"\n{number} {stream}\n{span}\n<v {name}>{name}\n")


def _vtt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_csv(turns: Iterable[Fields], out: TextIO) -> None:
    out.write("stream,start,end,speaker,guest,confidence,state\n")
    # Text is always quoted, for the spreadsheets that would split it at a semicolon.
    rows = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for turn in turns:
        stream, speaker, guest = (_cell(turn[key]) for key in ("stream", "speaker", "guest"))
        start, end, confidence = (round(turn[key], 3) for key in ("start", "end", "confidence"))
        rows.writerow([stream, start, end, speaker, guest, confidence, turn["state"]])


def _cell(text: str | None) -> str:
    """Text that a spreadsheet will not run as a formula."""
    text = printable(text or "")
    formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text


def _write_summary(turns: Iterable[Fields], out: TextIO) -> None:
    talk = TalkTime().add(turns)
    out.write("talk time  share  turns  speaker\n")
    for name, seconds, share, count in talk.talkers():
        out.write(f"{format_duration(seconds):>9}  {share:5.0%}  {count:5}  {name}\n")


_WRITERS: dict[str, Callable[[Iterable[Fields], TextIO], None]] = {
    "rttm": _write_rttm,
    "vtt": _write_vtt,
    "csv": _write_csv,
    "summary": _write_summary,
}
TURN_FORMATS = tuple(_WRITERS)
