"""Folders of speakers, as training, calibration and evaluation read them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkd.dsp import RATE, Floats
from spkd.voices.files import NoAudioError, gather, speaker_folders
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


def read_people(folder: Path, most: int | None = None) -> list[Person]:
    """From `enroll/SPEAKER` and `test/SPEAKER`, or else from `SPEAKER`, whose audio is split."""
    if (folder / "enroll").is_dir() and (folder / "test").is_dir():
        people = [
            Person(
                own.name,
                read_folder(enrolled)
                if (enrolled := folder / "enroll" / own.name).is_dir()
                else [],
                read_folder(own),
            )
            for own in speaker_folders(folder / "test")[:most]
        ]
    else:
        people = [
            Person(own.name, *split(read_folder(own))) for own in speaker_folders(folder)[:most]
        ]
    return [person for person in people if person.tests]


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
