"""The `gmm` engine's channel subspace: the room, microphone and line of some speech.

Anyone sounds like whoever enrolled in the same unusual channel, so a score is lowered as far as
the channels agree. A channel vector is near zero for an ordinary recording, and about one long for
a poor one.
"""

import numpy as np
from numpy.typing import NDArray

from spkd.dsp import Floats

_HALF_SHARED = 0.23  # the product of two channel vectors at which they half agree


def agreement(tested: Floats, enrolled: Floats) -> Floats:
    """For each pair of rows, from zero to one. `enrolled` has been through `compressed`.

    It saturates, as impostors' scores do: a room that is shared at all does most of the harm.
    """
    squares = np.maximum(np.vecdot(compressed(tested), enrolled), 0) ** 2
    return np.asarray(squares / (squares + _HALF_SHARED**2))


def compressed(channels: Floats) -> Floats:
    """With its length drawn towards one, since the direction matters more."""
    return np.asarray(channels * (np.vecdot(channels, channels)[..., None] + 1e-9) ** -0.325)


def strongest(
    wanted: NDArray[np.floating], unwanted: NDArray[np.floating], count: int, smoothing: float
) -> tuple[Floats, Floats]:
    """The largest ratios between two covariances, and their directions. Reads lower triangles."""
    import scipy.linalg  # Only training needs it, and it is slow to load.

    smoothed = unwanted + np.eye(len(unwanted)) * (smoothing * unwanted.diagonal().mean() + 1e-9)
    ratios, directions = scipy.linalg.eigh(wanted, smoothed)
    return ratios[-count:].astype(np.float32), directions[:, -count:].astype(np.float32)


def scaled(projection: Floats, typical: Floats) -> Floats:
    """So that the typical rows come out about one long."""
    return np.asarray(projection / np.sqrt(((typical @ projection) ** 2).sum(axis=1).mean()))
