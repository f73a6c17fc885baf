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
from spkd.tracking.recogniser import SILENCE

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
class Heard:
    """A set of tests, as one engine heard them."""

    speakers: NDArray[np.str_]  # who spoke in each
    own: Flags  # (tests, voices); a stranger's row has none
    posterior: Floats  # (tests, voices + 1); if no speech was found, a stranger's for certain
    doubts: Floats  # (tests,) what the recogniser tolerates in each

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
    def pooled(cls, sets: Sequence["Heard"]) -> "Heard":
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


def det_curve(heard: Heard) -> tuple[Floats, Floats, Floats]:
    """The rates of false accepts and of misses at each threshold, for every test and voice."""
    accepts, hits, thresholds = roc_curve(
        heard.own.ravel(), heard.scores.ravel(), drop_intermediate=False
    )
    return accepts, 1 - hits, thresholds


def equal_error(heard: Heard) -> Rate:
    """The mean of the two error rates, and of their bounds, where they are closest."""
    accepts, misses, thresholds = det_curve(heard)
    wrong = (heard.scores >= thresholds[abs(accepts - misses).argmin()]) != heard.own
    speakers = np.broadcast_to(heard.speakers[:, None], wrong.shape)
    one, other = (rate(wrong[kind], speakers[kind]) for kind in (heard.own, ~heard.own))
    means = ((getattr(one, key) + getattr(other, key)) / 2 for key in ("value", "low", "high"))
    value, low, high = means
    return Rate(value, low, high, wrong.size)


def reliability(heard: Heard) -> list[Bin]:
    """How often the best candidate is right, by the probability that it was given."""
    bins = np.minimum(heard.chance * _BINS, _BINS - 1).astype(int)
    return [
        Bin(float(heard.chance[own].mean()), rate(heard.is_right[own], heard.speakers[own]))
        for own in (bins == each for each in np.unique(bins))
    ]


def confusions(heard: Heard, names: Sequence[str]) -> list[Confusion]:
    """The most frequent first."""
    wrong, tests = heard.is_member & ~heard.is_right & (heard.chance > 0), Counter(heard.speakers)
    pairs = Counter(zip(heard.speakers[wrong].tolist(), heard.best[wrong], strict=True))
    return [Confusion(who, names[other], n, tests[who]) for (who, other), n in pairs.most_common()]


def figures(heard: Heard, recogniser: Recogniser) -> Figures:
    members, right = heard.speakers[heard.is_member], heard.is_right[heard.is_member]
    ranking = rate(right, members), equal_error(heard), confusions(heard, recogniser.names)
    if not recogniser.calibration:
        return Figures(*ranking)
    named = _is_named(heard.posterior, heard.doubts, recogniser)[heard.is_member]
    # With the speaker's own voice taken off the roster, every test is a stranger's.
    without = np.where(np.pad(heard.own, [(0, 0), (0, 1)]), 0, heard.posterior)
    let_in = _is_named(without / without.sum(axis=1, keepdims=True), heard.doubts, recogniser)
    naming = rate(named & right, members), rate(named & ~right, members)
    return Figures(*ranking, *naming, rate(let_in, heard.speakers))


def _is_named(posterior: Floats, doubts: Floats, recogniser: Recogniser) -> Flags:
    answers = recogniser.answers(posterior, doubts, [SILENCE] * len(posterior))
    return np.array([answer.state == "known" for answer in answers])
