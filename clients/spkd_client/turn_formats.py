"""Turns as RTTM, WebVTT, SRT, CSV or a talk-time summary. A name stays plain text in each."""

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


def write_turns(events: Iterable[Fields], format: str, out: TextIO, has_text: bool = False) -> None:
    """Write the `turn` events as they come, so that a file is whole at every moment.

    With `has_text` they are a transcript's cues: each has a `text`, and may be in `silence`.
    """

    def turns() -> Iterator[Fields]:
        out.flush()
        for event in events:
            if event["type"] == "turn":
                yield event
                out.flush()

    if format == "csv":  # Its header comes before any turn.
        _write_csv(turns(), out, has_text)
    else:
        _WRITERS[format](turns(), out)


def _write_rttm(turns: Iterable[Fields], out: TextIO) -> None:
    for turn in filter(_shows_speaker, turns):
        stream, name = rttm_field(printable(turn["stream"])), rttm_field(speaker_label(turn))
        span = f"{turn['start']:.3f} {turn['end'] - turn['start']:.3f}"
        out.write(f"SPEAKER {stream} 1 {span} <NA> <NA> {name} {turn['confidence']:.3f} <NA>\n")


def rttm_field(text: str) -> str:
    # RTTM has no quoting, yet its usual parser takes a double quote to open a quoted field.
    return re.sub(r'[\s"]', "_", text)


def _write_vtt(turns: Iterable[Fields], out: TextIO) -> None:
    out.write("WEBVTT\n")
    for number, turn in enumerate(turns, 1):
        stream, name = (
            html.escape(text, quote=False)
            for text in (printable(turn["stream"]), speaker_label(turn))
        )
        voice = f"<v {name}>" if _shows_speaker(turn) else ""
        # Players do not show a voice tag, so without words the name is the cue's text as well.
        text = html.escape(_cue_text(turn), quote=False) if "text" in turn else name
        out.write(f"\n{number} {stream}\n{_cue_times(turn)}\n{voice}{text}\n")


def _write_srt(turns: Iterable[Fields], out: TextIO) -> None:
    for number, turn in enumerate(turns, 1):
        name = speaker_label(turn) if _shows_speaker(turn) else ""
        text = srt_text(": ".join(filter(None, [name, _cue_text(turn)])))
        out.write(f"{number}\n{_cue_times(turn).replace('.', ',')}\n{text}\n\n")


def srt_text(text: str) -> str:
    # SRT has no escapes, so an invisible character breaks up what would be markup or times.
    return re.sub(r"<(?=/?[A-Za-z])|\{(?=\\|\w:)|--(?=>)", "\\g<0>\N{WORD JOINER}", text)


def _shows_speaker(turn: Fields) -> bool:
    """A transcript's words get a name or a guest's label, but never a state in its place."""
    return "text" not in turn or bool(turn["speaker"] or turn["guest"])


def _cue_text(turn: Fields) -> str:
    """Without blank lines, which would end the cue."""
    return "\n".join(filter(None, map(str.strip, turn.get("text", "").splitlines())))


def _cue_times(turn: Fields) -> str:
    return f"{_cue_time(turn['start'])} --> {_cue_time(turn['end'])}"


def _cue_time(seconds: float) -> str:
    minutes, milliseconds = divmod(max(0, round(seconds * 1000)), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def _write_csv(turns: Iterable[Fields], out: TextIO, has_text: bool = False) -> None:
    out.write(f"stream,start,end,speaker,guest,confidence,state{',text' * has_text}\n")
    # Text is always quoted, for the spreadsheets that would split it at a semicolon.
    rows = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for turn in turns:
        stream, speaker, guest = (_cell(turn[key]) for key in ("stream", "speaker", "guest"))
        start, end, confidence = (round(turn[key], 3) for key in ("start", "end", "confidence"))
        text = [_cell(_cue_text(turn).replace("\n", " "))] * has_text
        rows.writerow([stream, start, end, speaker, guest, confidence, turn["state"], *text])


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
    "srt": _write_srt,
    "csv": _write_csv,
    "summary": _write_summary,
}
TURN_FORMATS = tuple(_WRITERS)
SUBTITLE_FORMATS = ("vtt", "srt")  # Such a file describes one recording.
