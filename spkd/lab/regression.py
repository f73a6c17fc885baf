"""Linear fits for calibration. The first term is always one, and is not shrunk."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from spkd.dsp import Flags, Floats

Doubles = NDArray[np.float64]
_SOFTNESS = 0.03  # of the quantile loss, in standard deviations
_RIDGE = 20  # trials' worth of belief that a term does not matter


def logistic(
    terms: Floats, truth: Flags, prior: float | None = None, base: Floats | float = 0
) -> Floats:
    """Weights that add up, with `base`, to the log odds of `truth`.

    With a `prior` they give a log-likelihood ratio instead, which is fitted best near those odds.
    scikit-learn's regression cannot take a `base`.
    """
    weights, sign = np.ones(len(truth)), np.where(truth, 1, -1)
    if prior:
        weights = np.where(truth, prior / truth.mean(), (1 - prior) / (1 - truth.mean()))
        base = base + np.log(prior / (1 - prior))

    def loss(predicted: Doubles) -> tuple[Doubles, Doubles]:
        margin = sign * (predicted + base)
        return weights * np.logaddexp(0, -margin), -weights * sign * expit(-margin)

    return _minimise(terms, loss, ridge=_RIDGE / 100)


def quantile(terms: Floats, values: Floats, share: float) -> Floats:
    """Weights that add up to a level which this share of the values exceeds.

    The loss is smoothed, since scikit-learn's exact solver is too slow for so many rows.
    """
    middle, spread = float(values.mean()), float(values.std()) + 1e-9

    def loss(predicted: Doubles) -> tuple[Doubles, Doubles]:
        above = ((values - middle) / spread - predicted) / _SOFTNESS
        return (np.logaddexp(0, above) / share - above) * _SOFTNESS, 1 - expit(above) / share

    weights = _minimise(terms, loss, _RIDGE) * spread
    weights[0] += middle
    return weights


def _minimise(
    terms: Floats, loss: Callable[[Doubles], tuple[Doubles, Doubles]], ridge: float
) -> Floats:
    # The optimiser works on whitened terms, where it needs few steps.
    shrunk = np.diag(np.r_[1e-9, np.full(terms.shape[1] - 1, ridge / len(terms))])
    moments = terms.T.astype(float) @ terms / len(terms)
    whitening = np.linalg.inv(np.linalg.cholesky(moments + shrunk)).T
    columns, penalty = terms @ whitening, whitening.T @ shrunk @ whitening

    def total(weights: Doubles) -> tuple[float, Doubles]:
        values, slopes = loss(columns @ weights)
        pull = penalty @ weights
        return values.mean() + weights @ pull / 2, slopes @ columns / len(columns) + pull

    found = minimize(total, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B")
    return np.asarray(whitening @ found.x, np.float32)
