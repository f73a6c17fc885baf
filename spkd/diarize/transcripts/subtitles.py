"""Transcripts in SRT and WebVTT."""

import re

import srt
import webvtt

from spkd.diarize.transcripts.attribution import Timeline, name_of
from spkd.diarize.transcripts.base import Cue, Transcript
from spkd_client.turn_formats import srt_text

_SRT_MARKUP = re.compile(r"</?(?:[bius]|font\b[^>]*)>|\{\\[^}]*\}", re.IGNORECASE)
_SRT_TIME = r"\d+:\d\d?:\d\d?(?:[,.]\d{3})?"
# The parser would take these for text, or 01:02.500 for an hour.
_FAULTY_TIMES = re.compile(
    rf"^(?!{_SRT_TIME} *--> *{_SRT_TIME}(?: |$))[ \t]*\d+:\d\S*\s*[-\u2013\u2014]+ ?>\s*\d.*",
    re.MULTILINE,
)
_VOICE = re.compile(r"<v((?:\.[^\s.>]+)*)(?:\s[^>]*)?>")  # The group holds its classes.


class SubRip(Transcript):
    format = "srt"

    def __init__(self, text: str) -> None:
        if times := _FAULTY_TIMES.search(text):
            raise ValueError(f"write {times[0][:40]!r} like 00:01:02,500 --> 00:01:04,000")
        try:
            self._subtitles = list(srt.parse(text))
        except srt.SRTParseError as error:
            raise ValueError(f"no cue starts at {error.unmatched_content[:40]!r}") from error
        self.cues = [
            Cue(s.start.total_seconds(), s.end.total_seconds(), _SRT_MARKUP.sub("", s.content))
            for s in self._subtitles
        ]

    def _in_own_format(self, timeline: Timeline) -> str:
        blocks = []
        for subtitle, (cue, turn) in zip(self._subtitles, self._attributed(timeline), strict=True):
            content = subtitle.content.strip("\n")
            if (name := name_of(turn)) and cue.text.strip():
                content = f"{srt_text(name)}: {content}"
            blocks.append(srt.Subtitle(**vars(subtitle) | {"content": content}).to_srt())
        return "".join(blocks)


class WebVtt(Transcript):
    format = "vtt"

    def __init__(self, text: str) -> None:
        try:
            self._file = webvtt.from_string(text)
        except webvtt.WebVTTError as error:
            raise ValueError(error) from error
        for skipped in self._file.parse_issues:
            if "".join(skipped.lines).strip():
                raise ValueError(skipped)
        self.cues = [
            Cue(c.start_in_milliseconds / 1000, c.end_in_milliseconds / 1000, c.text)
            for c in self._file.captions
        ]

    def _in_own_format(self, timeline: Timeline) -> str:
        file = self._file.copy()
        for caption, (cue, turn) in zip(file.captions, self._attributed(timeline), strict=True):
            # A cue with several voices says more than one name could.
            if (name := name_of(turn)) and cue.text.strip() and len(caption.voices) <= 1:
                former = _VOICE.match(text := caption.raw_text)
                classes, rest = (former[1], text[former.end() :]) if former else ("", text)
                caption.raw_text = f"<v{classes} {webvtt.escape(name)}>{rest}"
        return str(file.content)
