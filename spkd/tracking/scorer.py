"""From statistics to calibrated log-likelihood ratios, for one roster. A scorer never changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spkd.dsp import Floats
from spkd.engines import Engine
from spkd.tracking.calibration import Calibration
from spkd.tracking.statistics import Statistics

# A new voice is as likely a stranger's as a member's, so being the only member earns nothing.
STRANGER_PRIOR = 0.5
_NEAREST = 8  # of the cohort, for adaptive score normalisation (AS-norm)
_MAX_LOG_RATIO = 60.0  # keeps odds within float32


@dataclass(frozen=True)
class Voice:
    name: str
    voiceprint: Floats
    speech_s: float


@dataclass(slots=True)
class Profile:
    """What is compared of some speech. The leading axes are those of its statistics."""

    direction: Floats
    qualities: Floats  # those of the statistics, with the cohort score third
    members: Floats  # the probability of each enrolled voice, and then of a stranger

    def __getitem__(self, index: Any) -> Profile:
        return Profile(self.direction[index], self.qualities[index], self.members[index])


class Scorer:
    def __init__(self, engine: Engine, calibration: Calibration, voices: Sequence[Voice]) -> None:
        self.calibration = calibration
        self.gallery = engine.gallery([voice.voiceprint for voice in voices], calibration.tuning)
        # Statistics from one scorer hold for another of the same space.
        self.space = engine.identity, [hash(x.tobytes()) for x in calibration.tuning.values()]
        self._keys = [hash(voice.voiceprint.tobytes()) for voice in voices]  # outlast a renaming
        self._cohort = calibration.cohort.reshape(-1, self.gallery.dimensions)
        self._size = size = max(1, len(voices))
        prior = np.array([(1 - STRANGER_PRIOR) / size] * len(voices) + [STRANGER_PRIOR], np.float32)
        self.prior = prior / prior.sum()

        directions = self.gallery.directions
        enrolled_s = np.array([voice.speech_s for voice in voices], np.float32).clip(2, 30)
        like_others = directions @ directions.sum(axis=0) - np.vecdot(directions, directions)
        terms = self.cohort_score(directions), like_others / size, 1 / size, enrolled_s**-0.5
        self.voice_terms = np.stack(np.broadcast_arrays(*terms), axis=-1, dtype=np.float32)
        self._impostor_by_voice = self.voice_terms @ calibration.impostor_by_voice

    def cohort_score(self, directions: Floats) -> Floats:
        """The mean cosine with the nearest of the cohort: how common such a voice is."""
        cosines = directions @ self._cohort.T
        if len(self._cohort) > _NEAREST:
            cosines.partition(-_NEAREST)
        return np.asarray(cosines[:, -_NEAREST:].sum(axis=1) / _NEAREST)

    def raw_scores(self, statistics: Statistics) -> Floats:
        """The engine's own: (speech,) to (speech, voices)."""
        return self.gallery.compare(statistics.vector, statistics.sums, statistics.frames + 1e-3)

    def others(self, scores: Floats) -> Floats:
        """For each voice, about the mean score of the others. They share its room and language."""
        return np.asarray((scores.sum(axis=1, keepdims=True) - scores) / self._size)

    def profile(self, statistics: Statistics) -> Profile:
        shape, calibration = statistics.rows.shape[:-1], self.calibration
        flat = Statistics(
            statistics.rows.reshape(-1, statistics.rows.shape[-1]), statistics.dimensions
        )
        direction, qualities = flat.direction_and_qualities()
        qualities = np.hstack(
            [qualities[:, :2], self.cohort_score(direction)[:, None], qualities[:, 2:]]
        )
        terms, scores = calibration.target.terms(qualities), self.raw_scores(flat)
        scores -= self.others(scores) * calibration.impostor_by_others + self._impostor_by_voice
        scores -= (terms @ calibration.impostor_by_speech)[:, None]
        ratios = np.zeros((len(scores), len(self.prior)), np.float32)
        ratios[:, :-1] = calibration.target.apply(scores, terms[:, None])
        members = posterior(ratios, self.prior)
        return Profile(*(x.reshape(*shape, -1) for x in (direction, qualities, members)))

    def same_speaker(self, cosines: Floats, qualities: Floats, agreement: Floats) -> Floats:
        """The log-likelihood ratio that two stretches of speech are one person's.

        `qualities` is from `pair_qualities`. `agreement` is the sum, over the members and the
        stranger, of the product of the two probabilities divided by the prior.
        """
        score_map = self.calibration.same_speaker
        ratios = score_map.apply(cosines, score_map.terms(qualities))
        return np.asarray(ratios + agreement_terms(agreement) @ self.calibration.agreement)

    def compare(self, one: Profile, other: Profile) -> Floats:
        """`same_speaker` for profiles whose shapes broadcast."""
        return self.same_speaker(
            np.vecdot(one.direction, other.direction),
            pair_qualities(one.qualities, other.qualities),
            np.vecdot(one.members, other.members / self.prior),
        )

    def has_voices_of(self, other: Scorer) -> bool:
        return self._keys == other._keys and np.array_equal(self.voice_terms, other.voice_terms)

    def converter(self, former: Scorer) -> Callable[[Statistics], Statistics]:
        """Rewrites the other's statistics for this roster. A newcomer's sum starts from zero."""
        if not self.gallery.keeps_sums:
            return lambda statistics: statistics
        places = {key: place for place, key in enumerate(former._keys)}
        columns = np.array([places.get(key, -1) for key in self._keys], np.intp)

        def convert(statistics: Statistics) -> Statistics:
            padded = np.insert(statistics.sums, len(former._keys), 0, axis=-1)
            return statistics.with_sums(padded[..., columns])

        return convert


def posterior(log_ratios: Floats, prior: Floats) -> Floats:
    """Bayes' rule along the last axis."""
    odds = np.exp(log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)) * prior
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def pair_qualities(one: Floats, other: Floats) -> Floats:
    """Their sum, and how far they differ in brevity."""
    return np.concatenate([one + other, abs(one[..., :1] - other[..., :1])], axis=-1)


def agreement_terms(agreement: Floats) -> Floats:
    """Its logarithm, below zero and above: a shared name mostly repeats what the cosine said."""
    logarithm = np.log(agreement + np.float32(1e-6))
    return np.stack([np.minimum(logarithm, 0), np.maximum(logarithm, 0)], axis=-1)
