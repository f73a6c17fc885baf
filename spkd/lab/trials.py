"""Simulated households, and what the pipeline makes of their speech: the data for calibration.

People who share a room and a microphone sound more alike than those of a corpus do. So each
household has a synthetic home, where its members enrol and talk, besides being heard elsewhere.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from spkd.dsp import RATE, Floats, augment
from spkd.dsp.survey import survey
from spkd.engines import Engine, Tuning
from spkd.lab.corpus import Person, utterances
from spkd.tracking import Recogniser, Voice
from spkd.tracking.cutter import LIVE, WHOLE, Piece
from spkd.tracking.ear import evidence_in
from spkd.tracking.evidence import hear

NOBODY = -1  # the speaker of a noise; the home of what was not recorded in one
_HOUSEHOLD = 6
_MOST_UTTERANCES = 12  # of a person
_MOST_SOUNDS = 150
_SILENCE = np.zeros(RATE // 2, np.float32)


@dataclass(frozen=True)
class Utterance:
    person: int
    home: int
    pieces: Floats  # (pieces, evidence), as heard live
    glimpses: list[tuple[int, Floats]]  # each with the number of pieces before it
    whole: list[Floats]  # a part that was heard as a file is, if it held speech

    def stretches(self, rng: Generator) -> list[Floats]:
        """The evidence at a few moments of a turn, most of them early, when a name is in doubt."""
        found = self.whole + [glimpse for _, glimpse in self.glimpses]
        for count in (1, 1, 2, 3, 5, 9):
            if count <= len(self.pieces):
                first = rng.integers(len(self.pieces) - count + 1) * (rng.random() < 0.6)
                found.append(self.pieces[first : first + count].sum(axis=0))
        return found


@dataclass
class Trials:
    """Evidence is for all of `recogniser`'s voices, of which each person has a few."""

    recogniser: Recogniser
    voices: list[Voice]
    person: list[int]  # for each voice
    home: list[int]
    utterances: list[Utterance] = field(default_factory=list)


def simulate(
    engine: Engine,
    tuning: Tuning,
    people: Sequence[Person],
    noises: Sequence[Floats],
    progress: Callable[[float, float], None],
) -> Trials:
    rng = np.random.default_rng(0)
    voices: list[Voice] = []
    owners: list[tuple[int, int]] = []
    said: list[tuple[int, int, Floats]] = []
    for home, members in enumerate(_households(len(people), rng)):
        enrolments, tests = _record(people, members, home, noises, rng)
        said += tests
        for person, place, audio in enrolments:
            if speech_s := sum(survey(recording).speech_s for recording in audio):
                voices.append(Voice(str(len(voices)), engine.voiceprint(audio), speech_s))
                owners.append((person, place))
        progress((home + 1) * _HOUSEHOLD / (len(people) + _HOUSEHOLD), 2)
    sounds = utterances(noises, 4)
    for index in rng.permutation(len(sounds))[:_MOST_SOUNDS]:
        said.append((NOBODY, NOBODY, sounds[index]))

    recogniser = Recogniser(engine, None, voices, tuning=tuning)
    persons, homes = map(list, zip(*owners, strict=True))
    trials = Trials(recogniser, voices, persons, homes)
    for done, (person, place, samples) in enumerate(said):
        if utterance := _hear(recogniser, person, place, samples, rng):
            trials.utterances.append(utterance)
        progress(1 + done / len(said), 2)
    return trials


def _households(people: int, rng: Generator) -> list[list[int]]:
    groups = np.array_split(rng.permutation(people), max(1, people // _HOUSEHOLD))
    return [group.tolist() for group in groups]


def _record(
    people: Sequence[Person],
    members: list[int],
    home: int,
    noises: Sequence[Floats],
    rng: Generator,
) -> tuple[list[tuple[int, int, list[Floats]]], list[tuple[int, int, Floats]]]:
    """Enrolments and utterances, each with its person and its home."""
    enrolments, tests, at_home = [], [], []
    for person in members:
        own = [augment.levelled(part) for part in utterances(people[person].tests)]
        own = own[:: -(-len(own) // _MOST_UTTERANCES)]
        tests += [(person, NOBODY, part) for part in own[::2]]
        tests += [(person, NOBODY, augment.random_place(part, rng, noises)) for part in own]
        at_home += [(person, False, part) for part in _at_least_two(own[1::2] or own)]
        if audio := people[person].enrolment:
            joined = np.concatenate([augment.levelled(part) for part in audio])
            few_words = joined[: int(rng.uniform(3, 12) * RATE)]
            enrolments += [(person, NOBODY, audio), (person, NOBODY, [few_words])]
            at_home.append((person, True, joined[-int(rng.uniform(10, 30) * RATE) :]))
    parts = [np.concatenate([part, _SILENCE]) for _, _, part in at_home]
    moved = augment.random_place(np.concatenate(parts), rng, noises)
    ends = np.cumsum([len(part) for part in parts])
    for (person, enrols, _), part in zip(at_home, np.split(moved, ends[:-1]), strict=True):
        if enrols:
            enrolments.append((person, home, [part]))
        else:
            tests.append((person, home, part))
    return enrolments, tests


def _at_least_two(parts: list[Floats]) -> list[Floats]:
    return parts if len(parts) > 1 else np.array_split(parts[0], 2)


def _hear(
    recogniser: Recogniser, person: int, home: int, samples: Floats, rng: Generator
) -> Utterance | None:
    def cut(seconds: float) -> Floats:
        """A stream may open in mid-word, or in silence."""
        first = rng.integers(max(1, len(samples) - int(seconds * RATE))) * (rng.random() < 0.5)
        return samples[first : first + int(seconds * RATE)]

    engine, gallery = recogniser.engine, recogniser.gallery
    pieces: list[Piece] = []
    glimpses = []
    for piece in evidence_in(engine, gallery, cut(6), LIVE):
        if piece.is_glimpse:
            glimpses.append((len(pieces), piece.evidence))
        else:
            pieces.append(piece)
    parts = evidence_in(engine, gallery, cut(0.5 * 12 ** rng.random()), WHOLE)
    whole = [np.sum([part.evidence for part in parts], axis=0)] if parts else []
    evidence, joined = [piece.evidence for piece in pieces], int(rng.choice([1, 1, 1, 2, 2, 4]))
    if gallery.needs_context and 1 < joined <= len(pieces):  # as when a turn is heard again
        rows = [row for piece in pieces[:joined] for row in piece.rows]
        evidence[:joined] = hear(gallery, [rows], live=True)
        glimpses = [(max(0, before - joined + 1), glimpse) for before, glimpse in glimpses]
    return Utterance(person, home, np.array(evidence), glimpses, whole) if pieces else None
