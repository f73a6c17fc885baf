"""Transcripts in the JSON of Whisper, faster-whisper and whisper.cpp."""

import itertools
import json
import unicodedata
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any, NamedTuple

import msgspec
import srt

from spkd.diarize.transcripts.attribution import Timeline, name_of
from spkd.diarize.transcripts.base import Cue, Transcript
from spkd_client.messages import Fields

_Time = Annotated[float, msgspec.Meta(gt=-1e12, lt=1e12)]  # which rules out NaN


class _Offsets(msgspec.Struct):
    """whisper.cpp's times, in milliseconds."""

    start: _Time = msgspec.field(name="from")
    end: _Time = msgspec.field(name="to")


class _Timed(msgspec.Struct):
    """What is read of a segment, a word or a token. Numerals may come without times."""

    text: str | None = None
    word: str = ""
    start: _Time | None = None
    end: _Time | None = None
    offsets: _Offsets | None = None

    def cue(self) -> Cue | None:
        text = self.text or self.word
        if self.offsets:
            return Cue(self.offsets.start / 1000, self.offsets.end / 1000, text)
        return None if self.start is None or self.end is None else Cue(self.start, self.end, text)


class _Word(NamedTuple):
    """A place where a segment may be split, and the times of what follows it."""

    position: int  # in the segment's list of words or tokens
    character: int  # in its text
    start: float
    end: float


class WhisperJson(Transcript):
    format = "json"

    def __init__(self, text: str) -> None:
        self._document = document = json.loads(text)
        # faster-whisper has no file format, so its segments are often saved as a bare list.
        keys = ("segments", "transcription") if isinstance(document, dict) else ()
        self._key = next((key for key in keys if key in document), None)
        segments = document[self._key] if self._key else document
        if not isinstance(segments, list):
            raise ValueError('it has no list of "segments"')
        self._segments, self.cues = [], []
        for number, fields in enumerate(segments, 1):
            try:
                self._segments.append(segment := _Segment(fields))
            except (ValueError, msgspec.ValidationError) as error:
                raise ValueError(f"in segment {number}, {error}") from error
            self.cues.append(segment.cue)

    def _attributed(self, timeline: Timeline) -> list[tuple[Cue, Fields | None]]:
        return [(_Segment(fields).cue, turn) for fields, turn in self._split(timeline)]

    def _in_own_format(self, timeline: Timeline) -> str:
        segments = [fields | {"speaker": name_of(turn)} for fields, turn in self._split(timeline)]
        document = self._document | {self._key: segments} if self._key else segments
        # A token that is half a character becomes an escape, which keeps the file valid.
        return (
            json.dumps(document, ensure_ascii=False).encode(errors="backslashreplace").decode()
            + "\n"
        )

    def _split(self, timeline: Timeline) -> Iterator[tuple[Fields, Fields | None]]:
        return (part for segment in self._segments for part in segment.split(timeline))


class _Segment:
    def __init__(self, fields: Fields) -> None:
        timed = msgspec.convert(fields, _Timed, strict=False)
        if not (cue := timed.cue()) or timed.text is None:
            raise ValueError("the start, the end or the text is missing")
        self.cue, self._fields, self._is_cpp = cue, fields, bool(timed.offsets)
        self._key = "tokens" if self._is_cpp else "words"
        self._words = self._find_words() if isinstance(fields.get(self._key), list) else []

    def split(self, timeline: Timeline) -> Iterator[tuple[Fields, Fields | None]]:
        """A part for each run of one speaker's words, with a turn of that speaker."""
        words = self._words
        if not words:
            yield self._fields, timeline.speaker_of(self.cue.start, self.cue.end)
            return
        edges = itertools.pairwise([*(word.character for word in words), None])
        texts = [self.cue.text[start:end] for start, end in edges]
        turns = timeline.speakers_of(
            [(word.start, word.end, text) for word, text in zip(words, texts, strict=True)]
        )
        labels = list(map(name_of, turns))
        changes = [i for i in range(1, len(words)) if labels[i] != labels[i - 1]]
        for first, stop in itertools.pairwise([0, *changes, len(words)]):
            yield self._part(first, stop) if changes else self._fields, turns[first]

    def _part(self, first: int, stop: int) -> Fields:
        """The segment, narrowed to those words. Its outer ends stay where they were."""
        begin, is_last = self._words[first], stop == len(self._words)
        position, character = (None, None) if is_last else self._words[stop][:2]
        start = begin.start if first else self.cue.start
        end = self.cue.end if is_last else self._words[stop - 1].end
        part = self._fields | {
            "text": self.cue.text[begin.character if first else 0 : character],
            self._key: self._fields[self._key][begin.position if first else 0 : position],
        }
        if not self._is_cpp:
            return part | {"start": start, "end": end}
        offsets = {"from": round(start * 1000), "to": round(end * 1000)}
        stamps = {
            key: srt.timedelta_to_srt_timestamp(timedelta(milliseconds=offset))
            for key, offset in offsets.items()
        }
        return part | {"offsets": offsets, "timestamps": stamps}

    def _find_words(self) -> list[_Word]:
        """Those with times that the text contains. Tokens that continue a word are joined to it."""
        words: list[_Word] = []
        text, searched = self.cue.text, 0
        for position, cue in enumerate(map(_word_cue, self._fields[self._key])):
            if not cue or (found := text.find(word := cue.text.strip(), searched)) < 0 or not word:
                continue
            character, searched = len(text[:found].rstrip()), found + len(word)
            is_unspaced_script = unicodedata.east_asian_width(word[0]) == "W" and word[0].isalpha()
            if not words or character < found or is_unspaced_script:
                words.append(_Word(position, character, cue.start, cue.end))
            elif word[0].isalnum():  # Punctuation's time is often that of the next speech.
                words[-1] = words[-1]._replace(end=cue.end)
        return words


def _word_cue(fields: Any) -> Cue | None:
    """None for a word in a shape that is not known, which is then passed through unread."""
    try:
        return msgspec.convert(fields, _Timed, strict=False).cue()
    except msgspec.ValidationError:
        return None
