"""Four ways to match mean vectors with templates. Each gives (tests, templates); higher is closer.

Scores are logarithms, which keep the order and suit a linear calibration.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from spkd.dsp.lpc import Doubles

Measure = Callable[[Doubles, Doubles, Doubles], Doubles]  # tests, templates, covariance

_TINY = 1e-9


def euclidean(tests: Doubles, templates: Doubles, _: Doubles) -> Doubles:
    return _closeness(cdist(tests, templates))


def weighted(tests: Doubles, templates: Doubles, covariance: Doubles) -> Doubles:
    return _closeness(cdist(tests, templates, "seuclidean", V=covariance.diagonal()))


def mahalanobis(tests: Doubles, templates: Doubles, covariance: Doubles) -> Doubles:
    return _closeness(cdist(tests, templates, "mahalanobis", VI=np.linalg.inv(covariance)))


def svd(tests: Doubles, templates: Doubles, _: Doubles) -> Doubles:
    """The larger singular value over the smaller, of the two as columns of equal norm."""
    norms = np.outer(np.linalg.norm(tests, axis=1), np.linalg.norm(templates, axis=1))
    cosines = np.minimum(abs(tests @ templates.T) / np.maximum(norms, _TINY), 1 - _TINY)
    return np.asarray(np.arctanh(cosines))  # the log of sqrt((1 + cos) / (1 - cos))


def _closeness(distances: Doubles) -> Doubles:
    return -np.log(distances + _TINY)


MEASURES: dict[str, Measure] = {f.__name__: f for f in (euclidean, weighted, mahalanobis, svd)}
