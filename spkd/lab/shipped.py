"""Remakes a calibration that spkd ships: python -m spkd.lab.shipped SPEECH ENGINE [MODEL]

SPEECH holds `background/speech`, `background/noise` and `dev`; docs/accuracy.md describes them.
"""

import sys
from pathlib import Path

from spkd.dsp import Floats
from spkd.engines import MODELS, Population
from spkd.lab.calibrate import calibrate_on
from spkd.lab.corpus import read_folder, read_noises, read_people
from spkd.model_files.loading import load_engine
from spkd.voices.files import speaker_folders


def background(speech: Path) -> tuple[Population, list[Floats]]:
    """The population is those of whom there is the most audio."""
    speakers = speaker_folders(speech / "background/speech")
    speakers.sort(key=lambda folder: -sum(file.stat().st_size for file in folder.iterdir()))
    return list(map(read_folder, speakers[:500])), read_noises(speech / "background/noise")


def main(speech: Path, name: str, model: Path | None) -> None:
    people = read_people(speech / "dev")
    print(calibrate_on(load_engine(name, model), people, *background(speech)).save(MODELS))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if sys.argv[3:] else None)
