"""Makes a calibration: a cohort, simulated conversations, and the parameters fitted to them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from spkd.dsp.survey import survey
from spkd.engines import Engine
from spkd.lab.cohort import Cohort
from spkd.lab.corpus import Person, read_people
from spkd.lab.fitting import fit
from spkd.lab.scenes import Surroundings
from spkd.lab.simulation import HOUSEHOLD, simulate
from spkd.tracking import Calibration
from spkd_client.errors import SpkdError

FEWEST_SPEAKERS, _MOST_SPEAKERS = 12, 120
_FEWEST_S = 20
_FEWEST_SCENES = 4

Groups = Mapping[str, Sequence[Person]]  # of people who are alike, such as one corpus's
Progress = Callable[[float, float], None]


def calibrate(engine: Engine, folder: Path, progress: Progress | None = None) -> Calibration:
    people = [person for person in read_people(folder, _MOST_SPEAKERS) if _has_enough(person)]
    if (count := sum(bool(person.enrolment) for person in people)) < FEWEST_SPEAKERS:
        raise SpkdError(
            f"{folder} has enough speech of {count} speakers; calibration needs {FEWEST_SPEAKERS} "
            f"or more, each in a subfolder with {_FEWEST_S} s of speech or more"
        )
    # With few people one scene holds them all, and would leave nobody for its cohort.
    cohort = people[::4]
    del people[::4]
    return calibrate_on(engine, {"": people}, {"cohort": cohort}, Surroundings(), progress)


def _has_enough(person: Person) -> bool:
    return sum(survey(x).speech_s for x in person.enrolment + person.tests) >= _FEWEST_S


def calibrate_on(
    engine: Engine,
    trials: Groups,
    others: Groups,
    surroundings: Surroundings,
    progress: Progress | None = None,
) -> Calibration:
    """`others` make up the cohort. A scene's own people are left out of it for that scene."""

    def report(groups_done: int, share: float) -> None:
        if progress:
            progress(groups_done + share, len(trials))

    cohort, conversations = Cohort.gather(engine, others, surroundings), []
    rounds = math.ceil(_FEWEST_SCENES / max(1, sum(map(len, trials.values())) // HOUSEHOLD))
    for done, (group, people) in enumerate(trials.items()):
        step = partial(report, done)
        conversations += simulate(engine, cohort.tuning, group, people, surroundings, rounds, step)
    return fit(engine, cohort, conversations)
