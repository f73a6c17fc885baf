"""Several channels to one."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from spkd_client.errors import SpkdError

Sample = TypeVar("Sample", bound=np.generic)


def pick_channel(frames: NDArray[Sample], channel: int) -> NDArray[Sample]:
    """Column `channel`, counted from 1, of (frames, channels)."""
    count = frames.shape[1]
    if not 1 <= channel <= count:
        raise SpkdError(f"the audio has no channel {channel}; choose 1 to {count}")
    return frames[:, channel - 1]


def to_mono(frames: NDArray[np.float32], channel: int | None) -> NDArray[np.float32]:
    """The mean of the channels, or the one picked."""
    if channel is not None:
        return pick_channel(frames, channel)
    count = frames.shape[1]
    # Many times faster than mean(), which is slow along a short last axis.
    mixed: NDArray[np.float32] = frames.dot(np.full(count, 1 / count, np.float32))
    return mixed
