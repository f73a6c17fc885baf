"""From an engine's answers to figures, each with a 95% interval."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from spkd.dsp import Flags, Floats, Indices
from spkd.tracking import Recogniser

_BINS = 5  # of the calibration curve
_TINY = 1e-37
_Z = 1.96  # for 95%


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float
    trials: int


@dataclass(frozen=True)
class Bin:
    claimed: float
    right: Rate


@dataclass(frozen=True)
class Confusion:
    speaker: str
    taken_for: str
    count: int
    tests: int


@dataclass(frozen=True)
class Figures:
    accuracy: Rate  # the best candidate is the speaker
    equal_error: Rate
    confusions: list[Confusion]
    # An engine without a calibration has none of these.
    named: Rate | None = None
    misnamed: Rate | None = None
    strangers_named: Rate | None = None


@dataclass(frozen=True)
class Trials:
    """A set of tests, as one engine scored them."""

    speakers: NDArray[np.str_]  # who spoke in each
    own: Flags  # (tests, voices); a stranger's row has none
    posterior: Floats  # (tests, voices + 1); if no speech was found, a stranger's for certain
    blocks: Floats  # (tests,) of speech in each

    @property
    def is_member(self) -> Flags:
        return np.asarray(self.own.any(axis=1))

    @property
    def best(self) -> Indices:
        return np.asarray(self.posterior[:, :-1].argmax(axis=1))

    @property
    def chance(self) -> Floats:
        """That the best candidate is the speaker."""
        return np.asarray(self.posterior[:, :-1].max(axis=1))

    @property
    def is_right(self) -> Flags:
        return np.asarray(self.own[np.arange(len(self.own)), self.best] & (self.chance > 0))

    @property
    def scores(self) -> Floats:
        logs = np.log(self.posterior + _TINY)
        return np.asarray(logs[:, :-1] - logs[:, -1:])

    @classmethod
    def pooled(cls, sets: Sequence[Trials]) -> Trials:
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in sets), strict=True)))


def rate(hits: Flags, speakers: NDArray[np.str_]) -> Rate:
    """Wilson's interval, for as many independent trials as these are worth.

    One speaker's tests tend to fail together, which makes them worth fewer.
    """
    share, worth = float(hits.mean()), float(len(hits))
    residuals = np.bincount(np.unique_inverse(speakers).inverse_indices, hits - share)
    if (groups := len(residuals)) > 1 and (spread := residuals @ residuals) > 0:
        variance = spread / len(hits) ** 2 * groups / (groups - 1)
        worth = float(np.clip(share * (1 - share) / variance, groups, worth))
    # scipy's takes whole counts, and rounding those would shift a small set's interval.
    pull = _Z**2 / worth
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = np.clip([centre - reach, centre + reach], [0, share], [share, 1]).tolist()
    return Rate(share, low, high, len(hits))


def det_curve(trials: Trials) -> tuple[Floats, Floats, Floats]:
    """The rates of false accepts and of misses at each threshold, for every test and voice."""
    accepts, hits, thresholds = roc_curve(
        trials.own.ravel(), trials.scores.ravel(), drop_intermediate=False
    )
    return accepts, 1 - hits, thresholds


def equal_error(trials: Trials) -> Rate:
    """The mean of the two error rates, and of their bounds, where they are closest."""
    accepts, misses, thresholds = det_curve(trials)
    wrong = (trials.scores >= thresholds[abs(accepts - misses).argmin()]) != trials.own
    speakers = np.broadcast_to(trials.speakers[:, None], wrong.shape)
    one, other = (rate(wrong[kind], speakers[kind]) for kind in (trials.own, ~trials.own))
    means = ((getattr(one, key) + getattr(other, key)) / 2 for key in ("value", "low", "high"))
    value, low, high = means
    return Rate(value, low, high, wrong.size)


def reliability(trials: Trials) -> list[Bin]:
    """How often the best candidate is right, by the probability that it was given."""
    bins = np.minimum(trials.chance * _BINS, _BINS - 1).astype(int)
    return [
        Bin(float(trials.chance[own].mean()), rate(trials.is_right[own], trials.speakers[own]))
        for own in (bins == each for each in np.unique(bins))
    ]


def confusions(trials: Trials, names: Sequence[str]) -> list[Confusion]:
    """The most frequent first."""
    wrong, tests = (
        trials.is_member & ~trials.is_right & (trials.chance > 0),
        Counter(trials.speakers),
    )
    pairs = Counter(zip(trials.speakers[wrong].tolist(), trials.best[wrong], strict=True))
    return [Confusion(who, names[other], n, tests[who]) for (who, other), n in pairs.most_common()]


def figures(trials: Trials, recogniser: Recogniser) -> Figures:
    members, right = trials.speakers[trials.is_member], trials.is_right[trials.is_member]
    ranking = rate(right, members), equal_error(trials), confusions(trials, recogniser.names)
    if not recogniser.calibration:
        return Figures(*ranking)
    named = _is_named(trials.posterior, trials.blocks, recogniser)[trials.is_member]
    # With the speaker's own voice taken off the roster, every test is a stranger's.
    without = np.where(np.pad(trials.own, [(0, 0), (0, 1)]), 0, trials.posterior)
    let_in = _is_named(without / without.sum(axis=1, keepdims=True), trials.blocks, recogniser)
    naming = rate(named & right, members), rate(named & ~right, members)
    return Figures(*ranking, *naming, rate(let_in, trials.speakers))


def _is_named(posterior: Floats, blocks: Floats, recogniser: Recogniser) -> Flags:
    answers = recogniser.policy.final(posterior, blocks)
    return np.array([answer.state == "known" for answer in answers])
