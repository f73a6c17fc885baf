"""Downmix several channels to one."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from spkd_client.errors import SpkdError

Samples = NDArray[np.float32]

_WINDOWS_PER_SECOND = 100
_DECAY = math.exp(-1 / 30)  # for each window, so the polarity follows the last 0.3 s
_CANCELLATION = 10  # Channels are opposed when their difference has this times their sum's power.


def check_channel(channel: int, count: int) -> None:
    if not 1 <= channel <= count:
        raise SpkdError(f"the audio has no channel {channel}; choose 1 to {count}")


class Downmixer:
    """Turns one stream's successive (frames, channels) into `channel`, counted from 1, or a mean.

    Stereo of opposite polarity, as a balanced microphone in a stereo jack gives, would cancel, so
    its right channel is inverted. The polarity of each 10 ms follows from the audio before it.
    That adds no delay, and gives the same result however the stream is cut into messages.
    """

    def __init__(self, rate: int, channel: int | None = None) -> None:
        self._window = rate // _WINDOWS_PER_SECOND
        self._channel = channel
        self._unmeasured = np.zeros((0, 2), np.float32)  # the start of an incomplete window
        self._agreement = 0.0  # negative while the channels are opposed

    def __call__(self, frames: Samples) -> Samples:
        count = frames.shape[1]
        if self._channel is not None:
            check_channel(self._channel, count)
            return frames[:, self._channel - 1]
        if count == 1:
            return frames[:, 0]
        with np.errstate(all="ignore"):  # Float files may hold anything.
            # A product is many times faster than mean(), which is slow along a short last axis.
            mono: Samples = frames.dot(np.full(count, 1 / count, np.float32))
            if count == 2 and (opposed := self._opposed(frames)) is not None:
                np.subtract(mono, frames[:, 1], out=mono, where=opposed)
        return mono

    def _opposed(self, frames: Samples) -> NDArray[np.bool_] | None:
        """For each frame, whether to invert it; None if for none."""
        start = len(self._unmeasured)
        frames = np.concatenate([self._unmeasured, frames]) if start else frames
        whole = len(frames) - len(frames) % self._window
        self._unmeasured = frames[whole:].copy()
        windows = frames[:whole].reshape(-1, 2 * self._window)
        power = np.vecdot(windows, windows)
        cross = 2 * np.vecdot(windows[:, ::2], windows[:, 1::2])
        agreements = list(
            itertools.accumulate(
                (_CANCELLATION * (power + cross) - (power - cross)).tolist(),
                lambda past, new: past * _DECAY + (new if math.isfinite(new) else 0),
                initial=self._agreement,
            )
        )
        self._agreement = agreements[-1]
        if min(agreements) >= 0:
            return None
        return np.repeat(np.less(agreements, 0), self._window)[start : len(frames)]
