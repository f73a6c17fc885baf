"""Who is enrolled with what, and the clips that they are tested on."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from spkd.api import Voices
from spkd.dsp import BLOCK, RATE, Floats
from spkd.dsp.survey import survey
from spkd.dsp.voicing import analyse
from spkd.lab.corpus import Person, split
from spkd.voices.files import NoAudioError, gather, speaker_folders
from spkd.voices.names import name_key

_LEAST_VOICED = 0.4  # of a clip's blocks


@dataclass
class Material:
    people: list[Person] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was left out

    @classmethod
    def from_folders(cls, folder: Path, tests: Path | None) -> Self:
        """Someone who is only among the tests is a stranger."""
        if not tests and (folder / "enroll").is_dir() and (folder / "test").is_dir():
            folder, tests = folder / "enroll", folder / "test"
        material, names = cls(), dict[str, str]()
        first = material._read(folder, names)
        second = material._read(tests, names) if tests else {}
        for name in sorted(first | second):
            if tests:
                material.people.append(Person(name, first.get(name, []), second.get(name, [])))
            else:
                material._add_split(name, first[name])
        return material

    @classmethod
    def from_store(cls, voices: Voices) -> Self:
        material, roster = cls(), voices.roster()
        for speaker in roster.speakers():
            additions = (roster.addition(speaker.name, i) for i in range(speaker.additions))
            audio = [recording.samples() for each in additions for recording in each.recordings]
            material._add_split(speaker.name, audio)
        return material

    def _read(self, folder: Path, names: dict[str, str]) -> dict[str, list[Floats]]:
        """`names` keeps the first spelling of each, since `ada` is `Ada` here as in the store."""
        audio: dict[str, list[Floats]] = {}
        for own in speaker_folders(folder):
            try:
                recordings, notes = gather([own])
            except NoAudioError as error:
                self.notes.append(f"left out: {error}")
                continue
            name = names.setdefault(name_key(own.name), own.name)
            audio.setdefault(name, []).extend(recording.samples() for recording in recordings)
            self.notes += (f"{name}: {note}" for note in notes)
        return audio

    def _add_split(self, name: str, audio: list[Floats]) -> None:
        self.people.append(person := Person(name, *split(audio)))
        if not person.enrolment:
            self.notes.append(f"{name} has too little audio to split, so is tested as a stranger.")


def fingerprints(recordings: Iterable[Floats]) -> set[bytes]:
    return {hashlib.sha256(recording.tobytes()).digest() for recording in recordings}


def kept_apart(people: Sequence[Person]) -> list[Person]:
    """Without any test that is a copy of an enrolment recording."""
    enrolled = fingerprints(recording for person in people for recording in person.enrolment)
    return [
        replace(person, tests=[x for x in person.tests if not fingerprints([x]) & enrolled])
        for person in people
    ]


def enrolled_s(person: Person) -> float:
    return sum(survey(recording).speech_s for recording in person.enrolment)


def clips(recordings: Sequence[Floats], seconds: float, most: int, rng: Generator) -> list[Floats]:
    """Stretches of that length which do not overlap, and hold speech."""
    if not recordings:
        return []
    joined, size = np.concatenate(recordings), round(seconds * RATE)
    voiced, blocks = np.asarray(analyse(joined).voiced.any(axis=1)), -(-size // BLOCK)
    starts, free = [], 0
    for onset in np.flatnonzero(voiced).tolist():
        first = max(onset - 1, 0)  # for the consonant before it
        own = voiced[first : first + blocks]
        if first >= free and len(own) == blocks and own.mean() >= _LEAST_VOICED:
            starts.append(first * BLOCK)
            free = first + blocks
    return [joined[start : start + size].copy() for start in rng.permutation(starts)[:most]]
