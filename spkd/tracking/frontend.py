"""The front end: samples in, and segments out. The arithmetic is done for many streams at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from spkd.dsp import BLOCK, BLOCK_FRAMES, RATE, Floats
from spkd.dsp.frames import CONTEXT, SPAN, windows
from spkd.dsp.gate import INAUDIBLE
from spkd.dsp.vad import VadState, detect
from spkd.engines import Engine
from spkd.tracking.resampler import Resampler
from spkd.tracking.segmenter import Block, Segment, Segmenter
from spkd.tracking.statistics import block_rows

CLEARLY_LOUDER_DB = 6  # as a speaker is at half the distance
_BATCH_BLOCKS = 128  # More would spill from the processor's cache.


class FrontEnd:
    """The state of one stream."""

    def __init__(self, rate: int = RATE, offset: int = 0, provisional: bool = True) -> None:
        self.resampler = Resampler(rate, offset)
        self.segmenter = Segmenter(provisional)
        self.vad = VadState.new()
        self.power = INAUDIBLE  # the last block's mean square


def segment(engine: Engine, streams: Iterable[FrontEnd]) -> None:
    """Pass the blocks that are ready on to each stream's segmenter."""
    by_count = defaultdict(list)
    for stream in streams:
        by_count[len(stream.resampler.marks)].append(stream)
    by_count.pop(0, None)
    for count, alike in by_count.items():
        size = max(1, _BATCH_BLOCKS // count)
        for first in range(0, len(alike), size):
            _segment_alike(engine, alike[first : first + size])


def segments_of(engine: Engine, recording: Floats, provisional: bool = False) -> list[Segment]:
    """Those of a whole recording at 16 kHz."""
    stream = FrontEnd(provisional=provisional)
    stream.resampler.feed(recording)
    segment(engine, [stream])
    stream.segmenter.finish(stream.resampler.t)
    return [what for _, what in stream.segmenter.output if isinstance(what, Segment)]


def _segment_alike(engine: Engine, streams: Sequence[FrontEnd]) -> None:
    samples, marks = zip(*(stream.resampler.take() for stream in streams), strict=True)
    cut = windows(np.array(samples), SPAN, BLOCK)
    vad = VadState.join([stream.vad for stream in streams])
    for first in range(0, cut.shape[1], _BATCH_BLOCKS):
        part = slice(first, first + _BATCH_BLOCKS)
        blocks, vad = detect(cut[:, part], vad)
        times, frames = zip(*(mark for own in marks for mark in own[part]), strict=True)
        each = map(
            Block,
            times,
            frames,
            blocks.speech.tolist(),
            blocks.audible.max(axis=1).tolist(),
            (frames + blocks.voiced.argmax(axis=1)).tolist(),
            (frames + (BLOCK_FRAMES - blocks.voiced[:, ::-1].argmax(axis=1))).tolist(),
            (blocks.rise > 10 ** (CLEARLY_LOUDER_DB / 10)).tolist(),
            block_rows(engine, blocks),
            blocks.samples[:, CONTEXT:],
            strict=False,
        )
        per_stream = len(blocks) // len(streams)
        for index, block in enumerate(each):
            streams[index // per_stream].segmenter.add(block)
    powers = np.einsum("bfk->b", blocks.bands).reshape(len(streams), -1)[:, -1] / BLOCK_FRAMES
    for stream, state, power in zip(streams, vad.split(), powers.tolist(), strict=True):
        stream.vad, stream.power = state, power
