"""Runs the front end and an engine over synthetic scenes: the data for calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from spkd.dsp import Floats
from spkd.dsp.survey import survey
from spkd.engines import Engine, Gallery, Tuning
from spkd.lab.corpus import Person
from spkd.lab.scenes import Scene, Surroundings, stage
from spkd.tracking import Voice, reembedding
from spkd.tracking.frontend import segments_of
from spkd.tracking.segmenter import ENDPOINT, Segment
from spkd.tracking.statistics import Statistics, embed

HOUSEHOLD = 12  # people in a scene
_PURE = 0.8  # of a turn's talk; with less of it from one person, the turn is nobody's trial
_REEMBEDDED = 0.6  # of turns, as though these were in doubt


@dataclass(frozen=True)
class TrueTurn:
    """What the filter would hold if it knew where the turns begin."""

    speaker: str
    is_pure: bool
    segments: Statistics  # provisional ones included
    is_provisional: list[bool]
    pauses: Floats
    so_far: Statistics  # with each of those
    whole: Statistics  # once it is over


@dataclass(frozen=True)
class Conversation:
    group: str
    people: list[str]
    voices: list[Voice]  # of these people and of others of their group; the statistics' roster
    turns: list[TrueTurn]


def simulate(
    engine: Engine,
    tuning: Tuning,
    group: str,
    people: Sequence[Person],
    surroundings: Surroundings,
    rounds: int,
    progress: Callable[[float], None],
) -> list[Conversation]:
    """For one group of people, in which neighbours are alike.

    Each is in one scene a round. `progress` is given the share that is done.
    """
    rng, count = np.random.default_rng(list(group.encode())), max(1, len(people) // HOUSEHOLD)
    conversations = []
    for done in range(rounds):
        order = np.array_split(
            rng.permutation(len(people)) if done else np.arange(len(people)), count
        )
        homes = [[people[i] for i in indices.tolist()] for indices in order]
        scenes = [stage(home, surroundings, rng) for home in homes]
        voices = [
            Voice(person.name, engine.voiceprint([samples]), speech_s)
            for home, scene in zip(homes, scenes, strict=True)
            for person, samples in zip(home, scene.enrolments, strict=True)
            if (speech_s := survey(samples).speech_s) >= 1
        ]
        gallery = engine.gallery([voice.voiceprint for voice in voices], tuning)
        for home, scene in zip(homes, scenes, strict=True):
            names = [person.name for person in home]
            turns = _true_turns(engine, gallery, scene, names, rng)
            conversations += [Conversation(group, names, voices, turns)] * bool(turns)
        progress((done + 1) / rounds)
    return conversations


def _true_turns(
    engine: Engine, gallery: Gallery, scene: Scene, names: list[str], rng: Generator
) -> list[TrueTurn]:
    segments = segments_of(engine, scene.samples, provisional=True)
    turns: list[tuple[int, list[Segment]]] = []
    early: list[Segment] = []
    for segment in segments:
        early = [each for each in early if each.start == segment.start] + [segment]
        talk = scene.talking[:, segment.start : segment.end].sum(axis=1)
        if segment.is_provisional or not talk.any():
            continue
        # Where two overlap throughout, the turn stays with whoever had it.
        if not turns or segment.pause >= ENDPOINT or talk[turns[-1][0]] < talk.max():
            turns.append((int(talk.argmax()), []))
        turns[-1][1].extend(early)
    found = []
    for person, own in turns:
        talk = scene.talking[:, own[0].start : own[-1].end].sum(axis=1)
        is_pure = bool(talk[person] > _PURE * talk.sum())
        found.append(_accumulate(gallery, names[person], is_pure, own, rng.random() < _REEMBEDDED))
    return found


def _accumulate(
    gallery: Gallery, speaker: str, is_pure: bool, segments: list[Segment], in_doubt: bool
) -> TrueTurn:
    each, so_far = embed(gallery, [segment.rows for segment in segments]), []
    total, final = Statistics.zeros(gallery), []
    for index, segment in enumerate(segments):
        so_far.append(total.faded() + each[index])
        if not segment.is_provisional:
            final.append(segment)
            if in_doubt and reembedding.is_due(float(so_far[-1].blocks), segment):
                so_far[-1] = reembedding.reembed(gallery, [final])[0]
            total = so_far[-1]
    if in_doubt and reembedding.is_due_at_end(total):
        total = reembedding.reembed(gallery, [final])[0]
    is_provisional = [segment.is_provisional for segment in segments]
    pauses = np.array([segment.pause for segment in segments], np.float32)
    return TrueTurn(speaker, is_pure, each, is_provisional, pauses, Statistics.stack(so_far), total)
