"""Synthetic conversations among people who share a room and a microphone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.random import Generator

from spkd.dsp import BLOCK, HOP, RATE, Flags, Floats, augment
from spkd.dsp.vad import analyse
from spkd.lab.corpus import Person

_TABLE = 4  # people who talk with each other at a time
_MOST_TALK_S, _MOST_ENROLLED_S = 20, 30
# Turns and the gaps between them, which overlap when negative: between a meeting's and a home's.
_TURN_MEDIAN_S, _TURN_SPREAD = 2.0, 0.9
_GAP_MEAN_S, _GAP_SPREAD_S = 0.35, 0.5
_LEVEL_SPREAD_DB = 2, 7  # between people, who are near the microphone or far from it
# Most corpora hold one sitting of each person, so a change of speed stands for a change of mood.
_SPEED_BY_DAY, _SPEED_BY_TURN = 0.025, 0.008


@dataclass(frozen=True)
class Surroundings:
    """Recorded sounds and impulse responses, to go with the synthetic ones."""

    noises: Sequence[Floats] = ()
    rooms: Sequence[Floats] = ()

    def move(self, samples: Floats, rng: Generator) -> Floats:
        if self.rooms and rng.random() < 0.4:
            samples = augment.convolve(samples, self.rooms[int(rng.integers(len(self.rooms)))])
            return augment.random_place(samples, rng, self.noises, room_share=0)
        return augment.random_place(samples, rng, self.noises)


@dataclass(frozen=True)
class Scene:
    enrolments: list[Floats]  # one for each person, maybe empty
    samples: Floats
    talking: Flags  # (people, frames)


def stage(people: Sequence[Person], surroundings: Surroundings, rng: Generator) -> Scene:
    is_other_day = rng.random() < 0.7
    enrolments = [_enrolment(person, rng) for person in people]
    talk = [
        _at_speed(_talk(person, rng), rng.normal(1, _SPEED_BY_DAY * is_other_day))
        for person in people
    ]
    samples, talking = _converse(talk, rng)
    if rng.random() < 0.7:
        at_home = enrolments if rng.random() < 0.5 else []
        moved = surroundings.move(np.concatenate([*at_home, samples]), rng)
        *at_home, samples = np.split(moved, np.cumsum([len(each) for each in at_home], dtype=int))
        enrolments = at_home or enrolments
    return Scene(enrolments, samples + augment.white_noise(len(samples), rng) * 1e-4, talking)


def _joined(recordings: Sequence[Floats]) -> Floats:
    return np.concatenate([np.zeros(0, np.float32), *map(augment.levelled, recordings)])


def _enrolment(person: Person, rng: Generator) -> Floats:
    seconds = rng.uniform(3, 8) if rng.random() < 0.15 else _MOST_ENROLLED_S
    return _joined(person.enrolment)[: int(seconds * RATE)]


def _talk(person: Person, rng: Generator) -> Floats:
    """Their tests, with no silence longer than a breath."""
    samples = _joined([person.tests[i] for i in rng.permutation(len(person.tests))])
    samples = samples[: _MOST_TALK_S * RATE]
    speech = analyse(samples).speech
    is_near = np.convolve(np.r_[speech, 0], np.ones(7))[2 : len(speech) + 2] > 0
    return np.asarray(samples[: len(speech) * BLOCK][np.repeat(is_near, BLOCK)])


def _at_speed(samples: Floats, speed: float) -> Floats:
    return np.asarray(soxr.resample(samples, round(speed * 200) * RATE // 200, RATE, "MQ"))


def _converse(talk: list[Floats], rng: Generator) -> tuple[Floats, Flags]:
    turns, at = list[tuple[int, int, Floats]](), 0
    for person, samples in _turns(talk, rng):
        at = max(
            at + int(rng.normal(_GAP_MEAN_S, _GAP_SPREAD_S) * RATE), turns[-1][1] if turns else 0
        )
        turns.append((person, at, samples))
        at += len(samples)
    length = max((at + len(samples) for _, at, samples in turns), default=0) + RATE
    mixture, talking = np.zeros(length, np.float32), np.zeros((len(talk), length // HOP), bool)
    gains = 10 ** (rng.normal(0, rng.uniform(*_LEVEL_SPREAD_DB), len(talk)) / 20)
    for person, at, samples in turns:
        mixture[at : at + len(samples)] += samples * gains[person]
        talking[person, at // HOP : (at + len(samples)) // HOP] = True
    return mixture, talking


def _turns(talk: list[Floats], rng: Generator) -> Iterator[tuple[int, Floats]]:
    """No audio is said twice, which would pass for the same voice too easily."""
    left, last = dict(enumerate(talk)), None
    while table := [person for person in left if person != last][: _TABLE - 1]:
        last = int(rng.choice(table))
        length = int(max(0.3, _TURN_MEDIAN_S * rng.lognormal(0, _TURN_SPREAD)) * RATE)
        turn, left[last] = np.split(left[last], [length])
        if len(left[last]) < RATE // 3:
            del left[last]
        yield last, _at_speed(turn, rng.normal(1, _SPEED_BY_TURN))
