"""Learns how much doubt a name may have, for a given share of wrong names."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from spkd.dsp import Floats
from spkd.lab.trials import NOBODY, Trials
from spkd.tracking import Recogniser
from spkd.tracking.calibration import Calibration, Scale
from spkd.tracking.evidence import lengths, qualities

_ROSTERS, _ROSTER = 60, 10
_STRICT, _LENIENT = 0.004, 0.03  # shares of wrong names; the line runs through both
_SOFTNESS, _STIFFNESS = 0.02, 0.002


def fit_doubt(calibration: Calibration, trials: Trials, rng: Generator) -> Scale:
    """Play everyone to rosters that lack them, and see how sure the wrong names get, and when."""
    heard = [(each.person, row) for each in trials.utterances for row in each.stretches(rng)]
    person, evidence = np.array([who for who, _ in heard]), np.array([row for _, row in heard])
    found = qualities(evidence, lengths(evidence[:, trials.recogniser.vector]))
    rows, chances = [], []
    for _ in range(_ROSTERS):
        chosen = rng.choice(len(trials.voices), _ROSTER, replace=False)
        few = Recogniser(trials.recogniser.engine, calibration, [trials.voices[i] for i in chosen])
        rows.append(np.flatnonzero(~np.isin(person, [NOBODY, *np.take(trials.person, chosen)])))
        posterior = few.posterior(few.carrier(trials.recogniser)(evidence[rows[-1]]))
        chances.append(posterior[:, :-1].max(axis=1).clip(1e-6, 1 - 1e-6))
    against = np.log(1 / np.concatenate(chances) - 1)
    terms = calibration.naming.terms(found)[np.concatenate(rows)].astype(float)
    strict, lenient = (_quantile_fit(terms, against, share) for share in (_STRICT, _LENIENT))
    slope = (lenient - strict) / np.log(_LENIENT / _STRICT)
    weights = np.column_stack([slope, strict - slope * np.log(_STRICT)])
    return replace(calibration.naming, weights=weights.astype(np.float32))


def _quantile_fit(terms: Floats, values: Floats, share: float) -> Floats:
    """Weights for the terms, such that this share of the values lies below their sum.

    The loss is smoothed, since scikit-learn's exact solver is too slow for so many rows.
    """

    def loss(weights: Floats) -> tuple[float, Floats]:
        above, free = (values - terms @ weights) / _SOFTNESS, np.r_[0, weights[1:]]
        pinball = (np.logaddexp(0, -above) / share + above).mean() * _SOFTNESS
        gradient = terms.T @ (expit(-above) / share - 1) / len(values)
        return pinball + _STIFFNESS * free @ free, gradient + 2 * _STIFFNESS * free

    return np.asarray(minimize(loss, np.zeros(terms.shape[1]), jac=True).x)
