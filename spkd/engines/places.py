"""Anyone sounds like whoever enrolled in the same odd room, or on the same line.

So both engines tell where speech was heard, and discount a score as far as the places agree. A
place is a vector, near zero for an ordinary recording and about one long for a poor one.
"""

import numpy as np
from numpy.typing import NDArray

from spkd.dsp import Floats


def agreement(heard: Floats, enrolled: Floats) -> Floats:
    """(turns, speakers), from zero up. `enrolled` has been through `drawn_in`."""
    return np.asarray(np.maximum(drawn_in(heard) @ enrolled.T, 0) ** 2)


def drawn_in(places: Floats) -> Floats:
    """Direction matters more than length."""
    return np.asarray(places * (np.vecdot(places, places)[..., None] + 1e-9) ** -0.325)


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
