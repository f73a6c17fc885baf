"""A semi-Markov filter over where the present turn began and whose it is, for many streams at once.

The beam keeps a few hypotheses for the start. Each has a weight, the statistics since that start,
and the posterior over identities that they give. Nothing here changes its arguments.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spkd.dsp import Floats, Indices
from spkd.tracking.scorer import Profile, Scorer
from spkd.tracking.segmenter import ENDPOINT
from spkd.tracking.speakers import MOST_SPEAKERS, Identity, Speakers, identify
from spkd.tracking.statistics import Statistics

HYPOTHESES = 3
_IMPOSSIBLE = np.float32(-1e4)


@dataclass(frozen=True, slots=True)
class Beam:
    """Each field's leading axes are (streams, HYPOTHESES)."""

    log_weights: Floats
    statistics: Statistics
    profile: Profile
    speakers: Floats

    @classmethod
    def empty(cls, scorer: Scorer) -> Self:
        """For one stream between turns."""
        statistics = Statistics.zeros(scorer.gallery, 1, HYPOTHESES)
        speakers = np.zeros((1, HYPOTHESES, MOST_SPEAKERS), np.float32)
        weights = np.full((1, HYPOTHESES), _IMPOSSIBLE)
        return cls(weights, statistics, scorer.profile(statistics), speakers)

    @classmethod
    def join(cls, beams: Sequence[Beam]) -> Beam:
        return beams[0]._of(map(np.concatenate, zip(*map(cls._arrays, beams), strict=True)))

    def of_stream(self, stream: int) -> Beam:
        """A copy, since a view would keep the whole batch in memory."""
        return self._of(array[stream : stream + 1].copy() for array in self._arrays())

    @property
    def best(self) -> Indices:
        return np.asarray(self.log_weights.argmax(axis=1))

    @property
    def weakest(self) -> Indices:
        """The hypothesis that the next segment's own replaces."""
        return np.asarray(self.log_weights.argmin(axis=1))

    def expect(self, values: Floats) -> Floats:
        """The mean over the hypotheses of (streams, HYPOTHESES, columns)."""
        return np.asarray((np.exp(self.log_weights)[:, None] @ values)[:, 0])

    def without(self, hypotheses: list[int]) -> Beam:
        weights = self.log_weights.copy()
        weights[:, hypotheses] = _IMPOSSIBLE
        return replace(self, log_weights=_normalised(weights))

    def _arrays(self) -> tuple[Floats, ...]:
        profile = self.profile.direction, self.profile.qualities, self.profile.members
        return self.log_weights, self.statistics.rows, self.speakers, *profile

    def _of(self, arrays: Iterable[Floats]) -> Beam:
        weights, rows, speakers, *profile = arrays
        return Beam(
            weights, Statistics(rows, self.statistics.dimensions), Profile(*profile), speakers
        )


def advance(
    scorer: Scorer, beam: Beam, segments: Statistics, pauses: Floats, runs: Sequence[Speakers]
) -> Beam:
    """With one more segment for each stream, after a pause of that many frames."""
    fresh = np.arange(len(runs)), beam.weakest
    statistics = beam.statistics.faded()
    statistics.rows[fresh] = 0
    statistics += segments[:, None]
    after = identify(scorer, statistics, runs)

    own = after[fresh]
    terms = transition_terms(scorer, beam, segments, own, pauses)
    weights = beam.log_weights + terms @ scorer.calibration.transition
    weights[fresh] = 0
    return Beam(_normalised(weights), statistics, after.profile, after.speakers)


def transition_terms(
    scorer: Scorer, beam: Beam, segments: Statistics, identity: Identity, pauses: Floats
) -> Floats:
    """(streams, HYPOTHESES, terms) for the log odds that a segment goes on with each turn."""
    ratios = identity.speakers / np.maximum(identity.prior, 1e-6)
    rise = (segments.level_db[:, None] - beam.statistics.level_db) / 10
    terms = (
        1,
        scorer.compare(beam.profile, identity.profile[:, None]),
        np.log(np.vecdot(beam.speakers, ratios[:, None]) + np.float32(1e-3)),
        rise.clip(0, 2),
        rise.clip(-2, 0),
        beam.profile.qualities[..., 0],  # the hazard: short turns are common
        (pauses > 0)[:, None],
        np.minimum(pauses / ENDPOINT, 1)[:, None],
    )
    return np.stack(np.broadcast_arrays(*terms), axis=-1, dtype=np.float32)


def revise(scorer: Scorer, beam: Beam, statistics: Statistics, runs: Sequence[Speakers]) -> Beam:
    """The same starts with other statistics, or under another roster."""
    identity = identify(scorer, statistics, runs)
    return Beam(beam.log_weights, statistics, identity.profile, identity.speakers)


def _normalised(log_weights: Floats) -> Floats:
    return np.asarray(log_weights - np.logaddexp.reduce(log_weights, axis=1, keepdims=True))
