"""Remakes a calibration that spkd ships: python -m spkd.lab.shipped SPEECH ENGINE [MODEL]

SPEECH holds `background/speech`, `background/noise` and `dev`; docs/accuracy.md describes them.
"""

import sys
from pathlib import Path

from spkd.dsp import Floats
from spkd.engines import MODELS, Population, load_engine
from spkd.lab.calibrate import calibrate_on
from spkd.lab.corpus import read_folder, read_noises, read_people
from spkd.voices.files import speaker_folders


def background(speech: Path) -> tuple[Population, list[Floats]]:
    speakers = speaker_folders(speech / "background/speech")[::6]
    return list(map(read_folder, speakers)), read_noises(speech / "background/noise")


def main(speech: Path, name: str, model: Path | None) -> None:
    people = read_people(speech / "dev")
    print(calibrate_on(load_engine(name, model), people, *background(speech)).save(MODELS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if sys.argv[3:] else None)
