"""Who has spoken when, and for how long, since the dashboard started. It is kept in memory only."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from spkd_client.conversation import Conversation
from spkd_client.wire import Fields

WINDOW_S = 120  # of the timeline
_KEEP_ENDED_S = 600  # A voice satellite is live only while it is spoken to.
_MAX_SPANS = 512  # in one stream's window
_MAX_GUESTS = 64


class Person(NamedTuple):
    """Without fields, any stranger. A guest's label holds only within one run of a stream."""

    speaker: str | None = None
    guest: str | None = None
    stream: str | None = None
    run: int | None = None

    @classmethod
    def of(cls, turn: Fields) -> "Person":
        if turn.get("guest"):
            return cls(None, turn["guest"], turn["stream"], turn["run"])
        return cls(turn["speaker"])

    def fields(self) -> Fields:
        return {"speaker": self.speaker, "guest": self.guest, "stream": self.stream}


class _Span(NamedTuple):
    person: Person
    start: float  # Unix time
    end: float


@dataclass
class _Track:
    heard_at: float
    epoch: float | None = None  # the Unix time at which the stream's clock read zero
    spans: deque[_Span] = field(default_factory=lambda: deque(maxlen=_MAX_SPANS))

    def place(self, turn: Fields) -> _Span:
        epoch = turn["time"] - turn["end"] if self.epoch is None else self.epoch
        return _Span(Person.of(turn), epoch + turn["start"], epoch + turn["end"])


class History:
    def __init__(self) -> None:
        self._live = Conversation()
        self._tracks: dict[str, _Track] = {}
        self._talk: dict[Person, float] = {}
        self._talk_since = 0.0

    @property
    def streams(self) -> list[str]:
        return list(self._tracks)

    def add(self, event: Fields) -> None:
        now = event["time"]
        if event["type"] == "status":
            for stream in event["streams"]:
                self._track(stream, now)
            for stream, track in list(self._tracks.items()):
                if now - track.heard_at > _KEEP_ENDED_S:
                    del self._tracks[stream]
        elif event["type"] == "turn":
            self._settle(event)
        else:
            track = self._track(event["stream"], now)
            if not event.get("snapshot"):  # set anew each time, since senders' clocks drift
                track.epoch = now - event["t"]
        self._live.add(event)

    def interrupt(self) -> None:
        """The daemon is gone, and no turn will finish what was being said."""
        for turn in self._live.open_turns():
            self._settle(turn)
        self._live = Conversation()

    def merge(self, person: Person, into: Person) -> None:
        """Credit one person's speech to another, after a renaming, a naming or a forgetting."""
        if seconds := self._talk.pop(person, 0.0):
            self._talk[into] = self._talk.get(into, 0.0) + seconds
        for track in self._tracks.values():
            spans = [s._replace(person=into) if s.person == person else s for s in track.spans]
            track.spans = deque(spans, _MAX_SPANS)
        for turn in self._live.open_turns():
            if Person.of(turn) == person:
                turn.update(speaker=into.speaker, guest=None)

    def reset_talk(self) -> None:
        self._talk.clear()
        self._talk_since = time.time()

    def talk(self) -> list[Fields]:
        """Whoever spoke most comes first."""
        talk = self._talk.copy()
        for turn in self._live.open_turns():
            if track := self._tracks.get(turn["stream"]):
                self._credit(talk, track.place(turn))
        return [
            person.fields() | {"seconds": round(seconds, 1)}
            for person, seconds in sorted(talk.items(), key=lambda item: -item[1])
        ]

    def timeline(self, stream: str, now: float) -> list[Fields]:
        """The spans in the window, in seconds before now."""
        if (track := self._tracks.get(stream)) is None:
            return []
        unfinished = (turn for turn in self._live.open_turns() if turn["stream"] == stream)
        return [
            person.fields() | {"from": round(now - start, 2), "to": round(now - end, 2)}
            for person, start, end in (*track.spans, *map(track.place, unfinished))
            if now - end < WINDOW_S
        ]

    def _track(self, stream: str, now: float) -> _Track:
        track = self._tracks.setdefault(stream, _Track(now))
        track.heard_at = now
        return track

    def _credit(self, talk: dict[Person, float], span: _Span) -> None:
        if (seconds := span.end - max(span.start, self._talk_since)) > 0:
            talk[span.person] = talk.get(span.person, 0.0) + seconds

    def _settle(self, turn: Fields) -> None:
        track = self._track(turn["stream"], turn["time"])
        track.spans.append(span := track.place(turn))
        self._credit(self._talk, span)
        guests = [person for person in self._talk if person.guest]
        if len(guests) > _MAX_GUESTS:
            self.merge(guests[0], Person())
