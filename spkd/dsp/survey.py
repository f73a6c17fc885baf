"""How much usable speech a recording holds, and how well it was recorded."""

from dataclasses import dataclass

import numpy as np

from spkd.dsp import BLOCK_FRAMES, FRAME_S, Floats
from spkd.dsp.frames import to_blocks
from spkd.dsp.voicing import INAUDIBLE, detect, new_memory

_BATCH_BLOCKS = 600  # bounds memory on a long recording
_SILENT_DB = float(10 * np.log10(INAUDIBLE))


@dataclass(frozen=True, slots=True)
class Survey:
    speech_s: float  # in blocks that hold a voiced frame
    level_db: float  # of the speech, or else of the noise, against full scale
    snr_db: float


def survey(samples: Floats) -> Survey:
    cut, memory = to_blocks(samples), new_memory()[None]
    speech_blocks, voiced, floors = 0, [], []
    for first in range(0, len(cut), _BATCH_BLOCKS):
        blocks, memory = detect(cut[None, first : first + _BATCH_BLOCKS], memory)
        speech_blocks += int(blocks.voiced.any(axis=1).sum())
        voiced.append(blocks.bands[blocks.voiced].sum(axis=1))
        floors.append(blocks.floor.sum(axis=1))
    if not floors:
        return Survey(0.0, _SILENT_DB, 0.0)
    noise_db = float(10 * np.log10(np.median(np.concatenate(floors))))
    level_db = float(10 * np.log10(np.concatenate(voiced).mean())) if speech_blocks else noise_db
    return Survey(speech_blocks * BLOCK_FRAMES * FRAME_S, level_db, level_db - noise_db)
