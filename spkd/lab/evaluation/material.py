"""Who is enrolled with what, and the clips that they are tested on."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from spkd.api import Voices
from spkd.dsp import BLOCK, RATE, Floats
from spkd.dsp.survey import survey
from spkd.dsp.vad import scan
from spkd.lab.corpus import Corpus, Person

_LEAST_VOICED = 0.4  # of a clip's blocks


def corpus_in_store(voices: Voices) -> Corpus:
    corpus, roster = Corpus(), voices.roster()
    for speaker in roster.speakers():
        additions = (roster.addition(speaker.name, i) for i in range(speaker.additions))
        audio = [recording.samples() for each in additions for recording in each.recordings]
        corpus.add_split(speaker.name, audio)
    return corpus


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
    voiced, blocks = (
        np.array([flag for part in scan(joined) for flag in part.speech]),
        -(-size // BLOCK),
    )
    starts, free = [], 0
    for onset in np.flatnonzero(voiced).tolist():
        first = max(onset - 1, 0)  # for the consonant before it
        own = voiced[first : first + blocks]
        if first >= free and len(own) == blocks and own.mean() >= _LEAST_VOICED:
            starts.append(first * BLOCK)
            free = first + blocks
    return [joined[start : start + size].copy() for start in rng.permutation(starts)[:most]]
