"""How long each person has spoken."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from spkd_client.labels import speaker_label
from spkd_client.messages import Fields
from spkd_client.terminal import printable


class SpeakerKey(NamedTuple):
    """A guest's label holds within one run, so a guest also has that run's stream and epoch."""

    label: str
    stream: str = ""
    epoch: float = 0.0

    @classmethod
    def of(cls, turn: Fields) -> Self:
        run = (turn["stream"], turn.get("epoch", 0.0)) if turn["guest"] else ()
        return cls(speaker_label(turn), *run)


UNDECIDED = SpeakerKey("listening")  # speech that could not be judged, which is nobody's talk time


class Talker(NamedTuple):
    name: str
    seconds: float
    share: float  # of all talk, 0 to 1
    turns: int


class TalkTime:
    def __init__(self) -> None:
        self._seconds: dict[SpeakerKey, float] = {}
        self._turns: Counter[SpeakerKey] = Counter()

    def add(self, turns: Iterable[Fields]) -> Self:
        for turn in turns:
            if (person := SpeakerKey.of(turn)) != UNDECIDED:
                self._seconds[person] = self._seconds.get(person, 0) + turn["end"] - turn["start"]
                self._turns[person] += 1
        return self

    def talkers(self) -> list[Talker]:
        """Whoever spoke most comes first."""
        total, names = sum(self._seconds.values()) or 1, distinct_names(self._seconds)
        return [
            Talker(names[person], round(seconds, 3), seconds / total, self._turns[person])
            for person, seconds in sorted(self._seconds.items(), key=lambda item: -item[1])
        ]


def distinct_names(people: Collection[SpeakerKey]) -> dict[SpeakerKey, str]:
    """Labels, with a guest's stream and run added wherever there is more than one."""
    epochs: dict[str, list[float]] = {}
    for stream, epoch in dict.fromkeys(person[1:] for person in people if person.stream):
        epochs.setdefault(stream, []).append(epoch)
    names = {}
    for person in people:
        notes = [printable(person.stream)] if person.stream and len(epochs) > 1 else []
        if len(runs := epochs.get(person.stream, [])) > 1:
            notes.append(f"run {runs.index(person.epoch) + 1}")
        names[person] = f"{person.label} ({', '.join(notes)})" if notes else person.label
    return names


def format_duration(seconds: float) -> str:
    """As 4:05, or 1:04:05."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
