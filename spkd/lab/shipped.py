"""Remakes a calibration that spkd ships: python -m spkd.lab.shipped BACKGROUND ENGINE [MODEL]

BACKGROUND holds `speech`, `noise` and `rooms`; docs/accuracy.md describes them.
"""

import sys
from collections import defaultdict
from pathlib import Path

from spkd.dsp import RATE
from spkd.engines import MODELS
from spkd.lab.calibrate import Groups, calibrate_on
from spkd.lab.corpus import Person, read_folder, read_noises, read_rooms, split
from spkd.lab.scenes import Surroundings
from spkd.model_files.loading import load_engine, save_calibration
from spkd.voices.files import speaker_folders

_FEWEST_S = 13  # of a person in the trials, to enrol and to talk
_FEWEST_PEOPLE = 48  # of a corpus in the trials
_MOST_IN_COHORT = 900  # of one corpus
_MOST_IN_TRIALS = {"neural": 192, "gmm": 252}  # The published engines need fewer, and are slower.


def background(folder: Path, most: int) -> tuple[Groups, Groups]:
    """The people for the trials and for the cohort, by the corpus that their prefix names."""
    everyone = defaultdict(list)
    # Files are named by their language, so that in this order neighbours share one.
    for own in sorted(speaker_folders(folder), key=lambda own: min(own.iterdir()).name):
        everyone[own.name.partition("-")[0]].append(Person(own.name, *split(read_folder(own))))
    trials, cohort = {}, {}
    for corpus, people in everyone.items():
        enough = [p for p in people if sum(map(len, p.enrolment + p.tests)) > _FEWEST_S * RATE]
        if len(enough) >= _FEWEST_PEOPLE:
            trials[corpus] = _spread(enough, most)
        cohort[corpus] = _spread(people, _MOST_IN_COHORT)
    return trials, cohort


def _spread(people: list[Person], most: int) -> list[Person]:
    count = min(most, len(people))
    return [people[i * len(people) // count] for i in range(count)]


def main(folder: Path, name: str, model: Path | None) -> None:
    engine = load_engine(name, model)
    trials, cohort = background(folder / "speech", _MOST_IN_TRIALS.get(name, 24))
    surroundings = Surroundings(read_noises(folder / "noise"), read_rooms(folder / "rooms"))
    print(save_calibration(calibrate_on(engine, trials, cohort, surroundings), engine, MODELS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if sys.argv[3:] else None)
