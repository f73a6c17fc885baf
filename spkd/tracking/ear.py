"""The first half of the pipeline: samples in, and cues with their evidence out.

Each stream has an Ear, but all arithmetic is done for many at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from spkd.dsp import BLOCK, BLOCK_FRAMES, RATE, Floats
from spkd.dsp.frames import CONTEXT, SPAN, windows
from spkd.dsp.voicing import INAUDIBLE, detect, new_memory
from spkd.engines import Engine, Gallery
from spkd.tracking.cutter import Cutter, Pace, Piece
from spkd.tracking.evidence import block_rows, hear
from spkd.tracking.intake import Intake

_BATCH_BLOCKS = 128  # More would spill from the processor's cache.


class Ear:
    def __init__(self, pace: Pace, rate: int = RATE, offset: int = 0) -> None:
        self.intake = Intake(rate, offset)
        self.cutter = Cutter(pace)
        self.memory = new_memory()
        self.power = INAUDIBLE  # the last block's mean square


def listen(engine: Engine, ears: Iterable[Ear]) -> None:
    """Pass the blocks that are ready on to each ear's cutter."""
    by_count = defaultdict(list)
    for ear in ears:
        by_count[len(ear.intake.marks)].append(ear)
    by_count.pop(0, None)
    for count, alike in by_count.items():
        size = max(1, _BATCH_BLOCKS // count)
        for first in range(0, len(alike), size):
            _listen_alike(engine, alike[first : first + size])


def _listen_alike(engine: Engine, ears: Sequence[Ear]) -> None:
    samples, marks = zip(*(ear.intake.take() for ear in ears), strict=True)
    cut, memory = windows(np.array(samples), SPAN, BLOCK), np.array([ear.memory for ear in ears])
    for first in range(0, cut.shape[1], _BATCH_BLOCKS):
        part = slice(first, first + _BATCH_BLOCKS)
        blocks, memory = detect(cut[:, part], memory)
        onsets = np.where(blocks.voiced.any(axis=1), blocks.voiced.argmax(axis=1), -1)
        ends = BLOCK_FRAMES - blocks.voiced[:, ::-1].argmax(axis=1)
        owners = ((ear.cutter, mark) for ear, own in zip(ears, marks) for mark in own[part])  # noqa: B905
        for (cutter, (t, frame)), onset, end, audible, row, sound in zip(
            owners,
            onsets.tolist(),
            ends.tolist(),
            blocks.audible.max(axis=1).tolist(),
            block_rows(engine, blocks),
            blocks.samples[:, CONTEXT:],
            strict=True,
        ):
            if onset >= 0:
                cutter.hear_voice(t, frame + onset, frame + end, row, sound)
            else:
                cutter.hear_quiet(t, frame, audible, row, sound)
    powers = np.einsum("bfk->b", blocks.bands).reshape(len(ears), -1)[:, -1] / BLOCK_FRAMES
    for ear, own_memory, power in zip(ears, memory, powers.tolist(), strict=True):
        ear.memory, ear.power = own_memory, power


def weigh(gallery: Gallery, ears: Iterable[Ear], pace: Pace) -> list[Piece]:
    """Give the pieces among the ears' cues their evidence."""
    pieces = [cue for ear in ears for _, cue in ear.cutter.cues if isinstance(cue, Piece)]
    if pieces:
        heard = hear(gallery, [piece.rows for piece in pieces], pace.is_live)
        for piece, evidence in zip(pieces, heard, strict=True):
            piece.evidence = evidence
    return pieces


def evidence_in(engine: Engine, gallery: Gallery, recording: Floats, pace: Pace) -> list[Piece]:
    """The pieces of a whole recording."""
    ear = Ear(pace)
    ear.intake.feed(recording)
    listen(engine, [ear])
    ear.cutter.finish(ear.intake.t)
    return weigh(gallery, [ear], pace)
