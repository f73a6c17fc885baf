"""An enrolment, as it was recorded and as it would be in noise, in rooms and on lines."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from spkd.dsp import RATE, Floats, augment
from spkd.dsp.gate import Blocks
from spkd.dsp.vad import analyse
from spkd.engines.base import SegmentBatch

Degradation = Callable[[Floats, Generator], Floats]

_EXCERPT = 6 * RATE


def as_recorded(samples: Floats, _: Generator) -> Floats:
    return samples


def hiss(snr_db: float) -> Degradation:
    return lambda x, rng: augment.add_noise(x, augment.white_noise(len(x), rng), snr_db)


def rumble(snr_db: float) -> Degradation:
    return lambda x, rng: augment.add_noise(x, augment.coloured_noise(len(x), rng), snr_db)


def noisy_room(samples: Floats, rng: Generator) -> Floats:
    return rumble(15)(augment.random_room(samples, rng), rng)


def excerpts(recordings: Sequence[Floats], most_s: float) -> list[Floats]:
    """Parts that hold speech, spread evenly over all the recordings, and scaled alike."""
    parts = [
        part
        for recording in recordings
        for part in np.array_split(recording, max(1, round(len(recording) / _EXCERPT)))
    ]
    # In the order of the golden ratio, any first few are well spread.
    order = np.argsort(np.arange(len(parts)) * 0.618034 % 1)
    chosen, speech_s = [], 0.0
    for index in order:
        if speech_s >= most_s:
            break
        if blocks := int(analyse(parts[index]).speech.sum()):
            chosen.append(augment.levelled(parts[index]))
            speech_s += blocks / 10
    return chosen


def speech_in(
    front_end: Callable[[Blocks], Floats], samples: Floats, blocks_each: int
) -> Iterator[SegmentBatch]:
    """Segments of about that many blocks, from the blocks of speech and those that follow them."""
    blocks = analyse(samples)
    speech = blocks.speech.copy()
    speech[1:] |= blocks.speech[:-1]
    if not speech.any():
        return
    features, audible = front_end(blocks[speech]), blocks.audible[speech]
    count = max(1, round(len(features) / blocks_each))
    size = len(features) // count
    yield SegmentBatch(
        features[: count * size].reshape(count, -1, features.shape[-1]),
        audible[: count * size].reshape(count, -1),
    )


def versions(parts: Sequence[Floats], conditions: Sequence[Degradation]) -> Iterator[list[Floats]]:
    """The parts under each condition in turn. Every part gets its own room or noise."""
    rng = np.random.default_rng(0)
    for condition in conditions:
        yield [condition(part, rng) for part in parts]
