"""Linear prediction, for many frames at once. A predictor says x[n] = sum of a[k] x[n - k]."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]  # A voiced frame's equations are too ill-conditioned for float32.

_CONDITIONING = 1e-9  # of white noise, so that a pure tone has a solution
_SILENT = 1e-30
_TAYLOR_ORDER = 3
_CONVERGENCE = 0.9  # the most that one term of the series may be of the term before


def autocorrelation(frames: NDArray[np.floating], order: int) -> Doubles:
    """(..., samples) to (..., order + 1) lags."""
    x, size = frames.astype(np.float64), frames.shape[-1]
    lags = np.stack([np.vecdot(x[..., k:], x[..., : size - k]) for k in range(order + 1)], -1)
    lags[..., 0] += lags[..., 0] * _CONDITIONING + _SILENT
    return lags


def durbin(lags: Doubles) -> Doubles:
    """(frames, order + 1) lags to (frames, order) predictors."""
    predictors, error = np.zeros_like(lags[:, 1:]), lags[:, 0].copy()
    for i in range(predictors.shape[1]):
        so_far = predictors[:, :i]
        reflection = (lags[:, i + 1] - np.vecdot(so_far, lags[:, i:0:-1])) / error
        so_far -= reflection[:, None] * so_far[:, ::-1]
        predictors[:, i] = reflection
        error *= 1 - reflection**2
    return predictors


def cepstra(predictors: Doubles) -> Doubles:
    """Of the all-pole model, from the first on."""
    indices = np.arange(1, predictors.shape[1] + 1)
    scaled = predictors * indices  # n c[n], whose recursion needs no weights
    for n in range(1, len(indices)):
        scaled[:, n] += np.vecdot(scaled[:, :n], predictors[:, n - 1 :: -1])
    return np.asarray(scaled / indices)


def compensated(lags: Doubles, power: Doubles, colour: Doubles) -> Doubles:
    """The predictors without a noise whose lags are `colour` times each frame's `power`.

    The solution of (R - sN) a = r - sn, as a Taylor series in s. For white noise N is the identity
    and n is zero. A power at which the series would diverge is lowered.
    """
    places = np.arange(lags.shape[1] - 1)
    toeplitz = abs(places - places[:, None]).astype(np.intp)
    matrices, noise = lags[:, toeplitz], colour[toeplitz]
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    limit = np.linalg.eigvalsh(whiten @ matrices @ whiten.T)[:, 0]
    power = np.minimum(power, _CONVERGENCE * limit)[:, None]
    inverses = np.linalg.inv(matrices)
    total = term = np.vecdot(inverses, (lags[:, 1:] - power * colour[1:])[:, None])
    for _ in range(_TAYLOR_ORDER):
        term = np.vecdot(inverses, (power * term @ noise)[:, None])
        total = total + term
    return np.asarray(total)
