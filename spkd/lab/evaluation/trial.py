"""Enrolls people in memory, and runs every engine over the same tests."""

import itertools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from spkd.dsp import Floats
from spkd.lab.corpus import Corpus, Person
from spkd.lab.evaluation import material
from spkd.lab.evaluation.conditions import Condition
from spkd.lab.evaluation.figures import Figures, Trials, figures
from spkd.model_files.loading import engine_for
from spkd.settings import Settings
from spkd.tracking import Recogniser, Voice
from spkd.voices.files import gather
from spkd.voices.voiceprints import recogniser_of
from spkd_client.errors import SpkdError

if TYPE_CHECKING:
    from spkd.lab.evaluation.live import Labelling, Meeting

Test = tuple[str, Floats]  # who speaks, and the clip


@dataclass(frozen=True)
class Outcome:
    engine: str
    length_s: float
    condition: Condition
    trials: Trials
    figures: Figures


@dataclass
class Evaluation:
    seed: int
    enrolled: list[str]
    strangers: list[str]
    notes: list[str]
    results: list[Outcome] = field(default_factory=list)
    labellings: list[Labelling] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    engines: Sequence[Settings]
    lengths_s: Sequence[float]
    conditions: Sequence[Condition]
    most_tests: int  # of one speaker at one length
    seed: int
    meeting: Meeting | None = None

    def run(self, given: Corpus, progress: Callable[[float, float], None]) -> Evaluation:
        people = material.kept_apart(given.people)
        members = [(each, s) for each in people if (s := material.enrolled_s(each))]
        names = [person.name for person, _ in members]
        if len(members) < 2:
            raise SpkdError(
                "an evaluation needs two or more speakers to enroll, each with several recordings "
                f"or 12 s of speech; there are {len(members)}"
            )
        self._check_meeting(people)
        tests = {length: self._tests(people, length, names) for length in self.lengths_s}
        tested = {name for some in tests.values() for name, _ in some}
        notes = given.notes + [
            f"{n} has too little speech to test." for n in names if n not in tested
        ]
        if self.meeting and (others := self.meeting.strangers(names)):
            notes.append(f"In the reference but not enrolled, so unknown: {', '.join(others)}.")
        evaluation = Evaluation(self.seed, names, sorted(tested.difference(names)), notes)

        each_engine = len(members) + len(self.conditions) * sum(map(len, tests.values()))
        steps = itertools.count(1)

        def step() -> None:
            progress(next(steps), each_engine * len(self.engines))

        for settings in self.engines:
            engine, voices = engine_for(settings), []
            for person, speech_s in members:
                voices.append(Voice(person.name, engine.voiceprint(person.enrolment), speech_s))
                step()
            recogniser = recogniser_of(voices, settings)
            if not recogniser.calibration:
                notes.append(f"{engine.name} is not calibrated, so it names nobody.")
            if self.meeting:
                evaluation.labellings += self.meeting.score(recogniser)
            for length, condition in itertools.product(tests, self.conditions):
                trials = self._score(recogniser, tests[length], condition, step)
                found = figures(trials, recogniser)
                evaluation.results.append(Outcome(engine.name, length, condition, trials, found))
        return evaluation

    def _rng(self, purpose: str) -> Generator:
        """Its own for each purpose, so that no figure depends on what else was asked for."""
        return np.random.default_rng([self.seed, zlib.crc32(ascii(purpose).encode())])

    def _check_meeting(self, people: Sequence[Person]) -> None:
        if self.meeting:
            own = material.fingerprints(r.samples() for r in gather([self.meeting.recording])[0])
            if any(own & material.fingerprints(person.enrolment) for person in people):
                raise SpkdError(f"{self.meeting.recording} is enrolment audio; give another")

    def _tests(self, people: Sequence[Person], length_s: float, members: list[str]) -> list[Test]:
        tests = [
            (each.name, clip)
            for each in people
            for clip in material.clips(each.tests, length_s, self.most_tests, self._rng(each.name))
        ]
        if not any(name in members for name, _ in tests):
            raise SpkdError(
                f"no enrolled speaker has {length_s:g} s of speech apart from their enrolment; "
                "add other recordings, or give a shorter --length"
            )
        return tests

    def _score(
        self,
        recogniser: Recogniser,
        tests: Sequence[Test],
        condition: Condition,
        step: Callable[[], None],
    ) -> Trials:
        rng = self._rng(condition.name)
        posterior = np.zeros((len(tests), len(recogniser.names) + 1), np.float32)
        posterior[:, -1] = 1
        blocks = np.zeros(len(tests), np.float32)
        for row, stream in enumerate(recogniser.track([condition.apply(x, rng) for _, x in tests])):
            found = stream.tracker.speakers
            if (own := found.in_front(recogniser.scorer)).any():
                pooled = found.statistics.weighted_sums(own[None])
                [posterior[row]] = recogniser.scorer.profile(pooled).members
                [blocks[row]] = pooled.blocks
            step()
        speakers = np.array([name for name, _ in tests])
        return Trials(speakers, speakers[:, None] == np.array(recogniser.names), posterior, blocks)
