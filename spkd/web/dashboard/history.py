"""Who has spoken when, and for how long, since the dashboard started. It is kept in memory only."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from spkd_client.conversation import Conversation
from spkd_client.messages import Fields
from spkd_client.talk_time import UNDECIDED, SpeakerKey, distinct_names

WINDOW_S = 120  # of the timeline
_KEEP_ENDED_S = 600  # A voice satellite is live only while it is spoken to.
_SETTLED_S = 1.0  # A shorter open turn is often relabelled, and its lane would come and go.
_MAX_SPANS = 512  # in one stream's window
_MAX_GUESTS = 64
_UNKNOWN = SpeakerKey("unknown")


class _Span(NamedTuple):
    person: SpeakerKey
    start: float  # Unix time
    end: float


@dataclass
class _Timeline:
    seen_at: float = 0.0
    epoch: float = 0.0  # the Unix time of the stream's time 0, as last estimated
    spans: deque[_Span] = field(default_factory=lambda: deque(maxlen=_MAX_SPANS))

    def span_of(self, turn: Fields) -> _Span:
        return _Span(SpeakerKey.of(turn), self.epoch + turn["start"], self.epoch + turn["end"])


class History:
    def __init__(self) -> None:
        self._conversation = Conversation()
        self._timelines: dict[str, _Timeline] = {}
        self._talk: dict[SpeakerKey, float] = {}  # seconds, in order of first appearance
        self._talk_since = 0.0
        self._voices: dict[str, Fields] = {}  # by id
        self._named_guests: dict[SpeakerKey, Fields] = {}  # each one's voice, as the naming left it

    @property
    def streams(self) -> list[str]:
        return list(self._timelines)

    def add(self, event: Fields) -> None:
        now = event["time"]
        for each in self._conversation.add(event):
            if each["type"] == "turn":
                self._add_turn(each)
        for stream in event["streams"] if event["type"] == "status" else [event["stream"]]:
            self._timelines.setdefault(stream, _Timeline()).seen_at = now
        if event["type"] == "status":
            for stream, timeline in list(self._timelines.items()):
                if now - timeline.seen_at > _KEEP_ENDED_S:
                    del self._timelines[stream]
        elif event["type"] != "turn" and not event.get("snapshot"):
            self._timelines[event["stream"]].epoch = now - event["t"]  # Senders' clocks drift.

    def disconnect(self) -> None:
        for turn in self._conversation.disconnect():
            self._add_turn(turn)

    def set_voices(self, voices: dict[str, Fields]) -> None:
        """Follow each rename, forget and undo, whoever made it."""
        names = {key: voice["name"] for key, voice in voices.items()}
        self._relabel({
            SpeakerKey(voice["name"]): SpeakerKey(names[key]) if key in names else _UNKNOWN
            for key, voice in self._voices.items()
        })  # fmt: skip
        self._voices = voices
        self._named_guests = {
            guest: then
            for guest, then in self._named_guests.items()
            if then["id"] in voices and not _is_undone(then, voices[then["id"]])
        }

    def guest(self, stream: str, run: int, label: str) -> SpeakerKey | None:
        known = self._conversation.runs.get((stream, run))
        return SpeakerKey(label, stream, known.epoch) if known else None

    def close_turns(self, stream: str) -> None:
        """Before a guest is named. Their open turn would take the name, and keep it after Undo."""
        for turn in self._conversation.close_turns(stream):
            self._add_turn(turn)

    def credit_guest(self, guest: SpeakerKey, addition: str | None) -> None:
        """Show a guest's speech as that of the voice that got this addition, until it is undone."""
        for voice in self._voices.values():
            if voice["last_addition"] == addition:
                self._named_guests[guest] = voice

    def reset_talk(self) -> None:
        self._talk = dict.fromkeys(self._talk, 0.0)  # The order numbers the guests' runs.
        self._talk_since = time.time()

    def talk(self) -> list[Fields]:
        """Whoever spoke most comes first."""
        talk: dict[SpeakerKey, float] = {}
        under_way = ((span.person, self._seconds(span)) for span in self._open_spans())
        for person, seconds in (*self._talk.items(), *under_way):
            talk[self._shown(person)] = talk.get(self._shown(person), 0.0) + seconds
        names = distinct_names(talk)
        return [
            {"label": names[person], "seconds": round(seconds, 1)}
            for person, seconds in sorted(talk.items(), key=lambda item: -item[1])
            if seconds and person != UNDECIDED
        ]

    def timeline(self, stream: str, now: float) -> list[Fields]:
        """The spans in the window, in seconds before now."""
        finished = self._timelines[stream].spans if stream in self._timelines else ()
        spans = [
            (self._shown(person), now - start, now - end)
            for person, start, end in (*finished, *self._open_spans(stream))
            if now - end < WINDOW_S
        ]
        guests = [self._shown(person) for person in self._talk if person.stream == stream]
        names = distinct_names(guests + [person for person, _, _ in spans])
        return [
            {"label": names[person], "from": round(start, 2), "to": round(end, 2)}
            for person, start, end in spans
        ]

    def _shown(self, person: SpeakerKey) -> SpeakerKey:
        voice = self._named_guests.get(person)
        return SpeakerKey(self._voices[voice["id"]]["name"]) if voice else person

    def _open_spans(self, stream: str | None = None) -> Iterator[_Span]:
        for turn in self._conversation.open_turns():
            timeline = self._timelines.get(turn["stream"])
            is_settled = turn["end"] - turn["start"] >= _SETTLED_S
            if timeline and is_settled and stream in (None, turn["stream"]):
                yield timeline.span_of(turn)

    def _seconds(self, span: _Span) -> float:
        return max(0.0, span.end - max(span.start, self._talk_since))

    def _add_turn(self, turn: Fields) -> None:
        if timeline := self._timelines.get(turn["stream"]):
            timeline.spans.append(span := timeline.span_of(turn))
            self._talk[span.person] = self._talk.get(span.person, 0.0) + self._seconds(span)
        guests = [person for person in self._talk if person.stream]
        if len(guests) > _MAX_GUESTS:
            shown = self._shown(oldest := guests[0])
            self._relabel({oldest: shown if self._named_guests.pop(oldest, None) else _UNKNOWN})

    def _relabel(self, changes: dict[SpeakerKey, SpeakerKey]) -> None:
        """All at once, since two voices may have swapped names."""
        talk: dict[SpeakerKey, float] = {}
        for person, seconds in self._talk.items():
            person = changes.get(person, person)
            talk[person] = talk.get(person, 0.0) + seconds
        self._talk = talk
        for timeline in self._timelines.values():
            spans = [s._replace(person=changes.get(s.person, s.person)) for s in timeline.spans]
            timeline.spans = deque(spans, _MAX_SPANS)
        for turn in self._conversation.open_turns():
            if changed := changes.get(SpeakerKey.of(turn)):
                turn.update(speaker=changed.label, guest=None)


def _is_undone(then: Fields, now: Fields) -> bool:
    """Whether a voice has lost the addition that was its last then."""
    has_grown: bool = now["additions"] > then["additions"]
    return not has_grown and now["last_addition"] != then["last_addition"]
