"""Folders of speakers, as training, calibration and evaluation read them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.voices.files import NoAudioError, gather, speaker_folders
from spkd.voices.names import name_key
from spkd_client.errors import SpkdError

_ENROLLED_S = 30
_UTTERANCE_S = 8


@dataclass(frozen=True)
class Person:
    name: str
    enrolment: list[Floats]  # empty for someone who is only ever a stranger
    tests: list[Floats]


def read_folder(folder: Path) -> list[Floats]:
    """Its recordings in the order of their names, or none."""
    try:
        return [recording.samples() for recording in gather([folder])[0]]
    except NoAudioError:
        return []


def read_noises(folder: Path | None) -> list[Floats]:
    """Every sound in the folder; other files are passed over."""
    noises = []
    for path in sorted(folder.iterdir()) if folder else []:
        with suppress(SpkdError):
            noises += [recording.samples() for recording in gather([path])[0]]
    if folder and not noises:
        raise SpkdError(f"{folder}: no audio that can be read; put recordings of noise there")
    return noises


@dataclass
class Corpus:
    people: list[Person] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was left out

    @classmethod
    def read(cls, folder: Path, tests: Path | None = None, most: int | None = None) -> Self:
        """From `enroll/SPEAKER` and `test/SPEAKER`, or else from `SPEAKER`, whose audio is split.

        Someone who is only among the tests is a stranger.
        """
        if not tests and (folder / "enroll").is_dir() and (folder / "test").is_dir():
            folder, tests = folder / "enroll", folder / "test"
        corpus, names = cls(), dict[str, str]()
        first = corpus._read(folder, names, most)
        second = corpus._read(tests, names, most) if tests else {}
        for name in sorted(first | second):
            if tests:
                corpus.people.append(Person(name, first.get(name, []), second.get(name, [])))
            else:
                corpus.add_split(name, first[name])
        return corpus

    def add_split(self, name: str, audio: list[Floats]) -> None:
        self.people.append(person := Person(name, *split(audio)))
        if not person.enrolment:
            self.notes.append(f"{name} has too little audio to split, so is tested as a stranger.")

    def _read(
        self, folder: Path, names: dict[str, str], most: int | None
    ) -> dict[str, list[Floats]]:
        """`names` keeps the first spelling of each, since `ada` is `Ada` here as in the store."""
        audio: dict[str, list[Floats]] = {}
        for own in speaker_folders(folder):
            if len(names) == most and name_key(own.name) not in names:
                continue
            try:
                recordings, notes = gather([own])
            except NoAudioError as error:
                self.notes.append(f"left out: {error}")
                continue
            name = names.setdefault(name_key(own.name), own.name)
            audio.setdefault(name, []).extend(recording.samples() for recording in recordings)
            self.notes += (f"{name}: {note}" for note in notes)
        return audio


def read_people(folder: Path, most: int | None = None) -> list[Person]:
    """Those of the corpus who have tests."""
    return [person for person in Corpus.read(folder, most=most).people if person.tests]


def utterances(recordings: Sequence[Floats], seconds: float = _UTTERANCE_S) -> list[Floats]:
    """Long recordings cut into equal parts of about that length."""
    counts = (max(1, round(len(each) / RATE / seconds)) for each in recordings)
    return [part for x, n in zip(recordings, counts, strict=True) for part in np.array_split(x, n)]


def split(recordings: list[Floats]) -> tuple[list[Floats], list[Floats]]:
    """The first recordings enrol, up to half of the audio. One alone is cut in two."""
    parts = recordings if len(recordings) > 1 else utterances(recordings)
    ends = np.cumsum([len(part) for part in parts])
    if len(parts) < 2:
        return [], parts
    count = max(1, int((ends <= min(_ENROLLED_S * RATE, ends[-1] / 2)).sum()))
    return parts[:count], parts[count:]


def read_rooms(folder: Path) -> list[Floats]:
    """Impulse responses, each from its direct sound on and with a gain of one."""
    responses = [x[max(0, abs(x).argmax() - 32) :][:RATE] for x in read_noises(folder)]
    return [np.asarray(x / np.linalg.norm(x)) for x in responses]
