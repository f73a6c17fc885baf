"""Local segmentation: who of up to three talks when, within each of many overlapping windows.

A window's speakers are its own. Clustering finds out which of them are the same person.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_propagation, maximum_filter1d, minimum_filter1d

from spkd.dsp import BLOCK_FRAMES, HOP, RATE, Flags, Floats, Indices

WINDOW = 10 * RATE
MODEL_FRAMES = 589
# The model's classes: nobody, each of three speakers, and each pair.
POWERSET = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
MODEL_HOP, MODEL_FIELD = 270, 991  # in samples
# A full chunk gets a window every 2.5 s. A short recording can afford them closer.
_MOST_WINDOWS, _LEAST_STEP, _MOST_STEP = 45, 100, 250  # steps in frames
_AT_ONCE = 4  # windows
_VAD_WINDOW, _VAD_STEP = 300, 100  # frames
_VAD_PAUSE, _VAD_MARGIN = 60, 10  # frames: the detector leaves out pauses and soft sounds
_CHANGE_FRAMES = 15  # on either side
_MAYBE_SPEECH, _SPEECH_EDGE, _SURE_SPEECH = 0.15, 0.3, 0.7
_SURE_CHANGE = 0.3
_LEAST_BLOCKS, _MOST_BLOCKS = 5, 20  # of a segment that is cut from longer speech

# From (windows, WINDOW) samples to (windows, MODEL_FRAMES, classes) log-probabilities.
SegmentationModel = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Segmentation:
    """Of one chunk. All values are probabilities."""

    starts: Indices  # (windows,) in frames
    local: Floats  # (windows, speakers, frames of a window)
    speech: Floats  # (frames,) that anyone talks
    overlap: Floats  # (frames,) that two do
    change: Floats  # (frames,) that the speakers before and after differ

    def windows(self) -> Iterator[tuple[slice, Floats]]:
        """The frames of each, and its speakers' activity."""
        for start, local in zip(self.starts.tolist(), self.local, strict=True):
            yield slice(start, start + local.shape[1]), local

    def is_speech(self) -> Flags:
        """With hysteresis: doubtful frames count only where they adjoin sure ones."""
        sure, likely = self.speech > _SURE_SPEECH, self.speech > _SPEECH_EDGE
        return np.asarray(binary_propagation(sure, mask=likely))

    def segments(self) -> Indices:
        """(segments, 2) first and last-plus-one blocks, each short enough to be one person's."""
        maybe_speech = self.speech.reshape(-1, BLOCK_FRAMES).mean(axis=1) > _MAYBE_SPEECH
        stretches = (run for run in runs(maybe_speech).tolist() if run[1] - run[0] > 1)
        found = [segment for start, end in stretches for segment in self._cut(start, end)]
        return np.array(found, np.intp).reshape(-1, 2)

    def _cut(self, start: int, end: int) -> list[tuple[int, int]]:
        """At the likeliest change, again and again. Without one, away from the ends."""
        places = np.arange(start + _LEAST_BLOCKS, end - _LEAST_BLOCKS + 1)
        change = self.change[places * BLOCK_FRAMES]
        if end - start <= _MOST_BLOCKS and change.max(initial=0) < _SURE_CHANGE:
            return [(start, end)]
        room = np.minimum(places - start, end - places).clip(max=_MOST_BLOCKS)
        place = int(places[np.argmax(change + 0.001 * room)])
        return self._cut(start, place) + self._cut(place, end)


def by_model(model: SegmentationModel, samples: Floats, frames: int) -> Segmentation:
    """For the first `frames` frames of the samples."""
    width = min(frames, WINDOW // HOP)
    step = np.clip((frames - width) / (_MOST_WINDOWS - 1), _LEAST_STEP, _MOST_STEP)
    starts = _window_starts(frames - width, step)
    # The network levels each window, but gives up on very quiet ones.
    padded = np.pad(samples / (samples.std() + 1e-9), (0, WINDOW))
    logarithms = [
        model(np.stack([padded[start * HOP :][:WINDOW] for start in starts[i : i + _AT_ONCE]]))
        for i in range(0, len(starts), _AT_ONCE)
    ]
    nearest = np.rint(((np.arange(width) + 0.5) * HOP - MODEL_FIELD / 2) / MODEL_HOP)
    classes = np.exp(np.concatenate(logarithms))[:, nearest.clip(0, MODEL_FRAMES - 1).astype(int)]
    talking, edge = POWERSET.sum(axis=1), _CHANGE_FRAMES
    around = np.pad(classes, ((0, 0), (edge, edge), (0, 0)), "edge")
    change = abs(around[:, 2 * edge :] - around[:, : -2 * edge]).sum(axis=2) / 2
    each = np.stack([classes @ (talking > 0), classes @ (talking > 1), change], axis=1)
    return Segmentation(starts, (classes @ POWERSET).mT, *overlap_mean(starts, each))


def by_vad(speech: Floats, quietness: Floats) -> Segmentation:
    """Without a model, each short window has one speaker, and changes come where it is quiet."""
    speech = minimum_filter1d(maximum_filter1d(speech, _VAD_PAUSE + 1), _VAD_PAUSE + 1)
    speech = maximum_filter1d(speech, 2 * _VAD_MARGIN + 1)
    width = min(len(speech), _VAD_WINDOW)
    starts = _window_starts(len(speech) - width, _VAD_STEP)
    local = speech[starts[:, None, None] + np.arange(width)]
    return Segmentation(starts, local, speech, np.zeros_like(speech), quietness * _SURE_CHANGE)


def overlap_mean(starts: Indices, values: Floats) -> Floats:
    """From (windows, rows, frames of a window) to (rows, frames), as a mean over the windows."""
    _, rows, width = values.shape
    total, count = np.zeros((2, rows, starts[-1] + width), np.float32)
    for start, window in zip(starts, values, strict=True):
        total[:, start : start + width] += window
        count[:, start : start + width] += 1
    return np.asarray(total / count)


def runs(flags: Flags) -> Indices:
    """(runs, 2): where each stretch of true values starts and ends."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _window_starts(last: int, step: float) -> Indices:
    return np.linspace(0, last, int(np.ceil(last / step - 1e-6)) + 1).round().astype(np.intp)
