"""How much usable speech a recording holds, and how well it was recorded."""

from dataclasses import dataclass

import numpy as np

from spkd.dsp import BLOCK_FRAMES, FRAME_S, Floats
from spkd.dsp.gate import INAUDIBLE
from spkd.dsp.vad import scan

_SILENT_DB = float(10 * np.log10(INAUDIBLE))


@dataclass(frozen=True, slots=True)
class Survey:
    speech_s: float
    level_db: float  # of the speech, or else of the noise, against full scale
    snr_db: float


def survey(samples: Floats) -> Survey:
    speech_blocks, voiced, floors = 0, [], []
    for blocks in scan(samples):
        speech_blocks += int(blocks.speech.sum())
        voiced.append(blocks.bands[blocks.voiced & blocks.speech[:, None]].sum(axis=1))
        floors.append(blocks.floor.sum(axis=1))
    if not floors:
        return Survey(0.0, _SILENT_DB, 0.0)
    noise_db = float(10 * np.log10(np.median(np.concatenate(floors))))
    level_db = float(10 * np.log10(np.concatenate(voiced).mean())) if speech_blocks else noise_db
    return Survey(speech_blocks * BLOCK_FRAMES * FRAME_S, level_db, level_db - noise_db)
