"""The speakers of one run, enrolled or not: online clustering of its turns.

A turn is named from its own speech and from that of the speaker whom it is likeliest to be.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spkd.dsp import Flags, Floats
from spkd.tracking.frontend import CLEARLY_LOUDER_DB
from spkd.tracking.scorer import Profile, Scorer, pair_qualities, posterior
from spkd.tracking.segmenter import SEGMENT
from spkd.tracking.statistics import Statistics

NEW = 0  # the place of a speaker who has not been heard yet; its statistics stay zero
MOST_SPEAKERS = 64  # places in a run, that one included
VOICE_BLOCKS = 10  # Less speech than this is a word or a noise, and does not count as a person.
# Earlier speech raises a member's odds by at most this factor. A stranger who is like them would
# otherwise borrow the certainty of all that they have said.
_MOST_GAIN = 3
_TINY = np.float32(1e-30)
_CLEARLY_LOUDER = 10 ** (CLEARLY_LOUDER_DB / 10)


@dataclass(slots=True, eq=False)
class Cluster:
    """One speaker. Its counts do not fade as its statistics do."""

    blocks: int = 0
    energy: float = 0
    first_turn: int = 0
    last_turn: int = 0

    @property
    def power(self) -> float:
        return self.energy / max(self.blocks, 1)


@dataclass(slots=True)
class Identity:
    """Who some speech is from."""

    profile: Profile
    speakers: Floats  # (..., MOST_SPEAKERS) the probability of each place in `Speakers`
    prior: Floats  # of the same, for each stream

    def __getitem__(self, index: Any) -> Identity:
        return Identity(self.profile[index], self.speakers[index], self.prior)


class Speakers:
    def __init__(self, scorer: Scorer) -> None:
        self.clusters = [Cluster()]
        self.statistics = Statistics.zeros(scorer.gallery, 1)
        self.profile = scorer.profile(self.statistics)
        self.prior = np.eye(1, MOST_SPEAKERS, NEW, np.float32)[0]
        self._turns = 0

    def add(self, scorer: Scorer, place: int, statistics: Statistics, blocks: int) -> Cluster:
        """Give a finished turn of that many blocks to a speaker, who may be `NEW`."""
        place = place or self._vacate()
        cluster, self._turns = self.clusters[place], self._turns + 1
        cluster.blocks += blocks
        cluster.energy += float(statistics.energy / statistics.blocks) * blocks
        cluster.first_turn, cluster.last_turn = cluster.first_turn or self._turns, self._turns
        self.statistics[place] = self.statistics[place].faded() + statistics
        own = scorer.profile(self.statistics[place])
        for name in Profile.__slots__:
            getattr(self.profile, name)[place] = getattr(own, name)
        # By Zipf's law over recency, with a new speaker as likely as the last one.
        ranks = np.argsort([-each.last_turn for each in self.clusters]).argsort() + 1
        ranks[NEW] = 1
        self.prior[: len(ranks)] = 1 / ranks / (1 / ranks).sum()
        return cluster

    def voices(self) -> list[int]:
        """The places of those who have said enough to count, or else of whoever said most."""
        least = min(VOICE_BLOCKS, max(cluster.blocks for cluster in self.clusters))
        return [place for place, cluster in enumerate(self.clusters) if cluster.blocks >= least]

    def in_front(self, scorer: Scorer) -> Flags:
        """The places of whoever talks most, of those whom nobody is clearly louder than.

        There are none if nobody spoke.
        """
        if (front := self._front_of(self.voices())) == NEW:
            return np.zeros(len(self.clusters), bool)
        # A command may be one word, over a television that has said more.
        is_alike = self._alike(scorer, front)
        brief = [i for i, each in enumerate(self.clusters) if each.blocks >= SEGMENT - 1]
        louder = self._front_of([front, *(place for place in brief if not is_alike[place])])
        return is_alike if louder == front else self._alike(scorer, louder)

    def convert(self, scorer: Scorer, convert: Callable[[Statistics], Statistics]) -> None:
        self.statistics = convert(self.statistics)
        self.profile = scorer.profile(self.statistics)

    def _alike(self, scorer: Scorer, place: int) -> Flags:
        """The places that in hindsight are this speaker's too, and not clearly quieter."""
        powers = np.array([cluster.power for cluster in self.clusters])
        is_alike = scorer.compare(self.profile[[place]], self.profile) > 0
        is_alike[place] = True
        return np.asarray(is_alike & (powers * _CLEARLY_LOUDER >= powers[place]))

    def _front_of(self, places: Sequence[int]) -> int:
        least = max(self.clusters[place].power for place in places) / _CLEARLY_LOUDER
        loud = (place for place in places if self.clusters[place].power >= least)
        return max(loud, key=lambda place: self.clusters[place].blocks)

    def _vacate(self) -> int:
        """A place for a new speaker. In a full run, passing words go first, and then the oldest."""
        if (place := len(self.clusters)) < MOST_SPEAKERS:
            self.clusters.append(Cluster())
            again = [*range(place), NEW]
            self.statistics, self.profile = self.statistics[again], self.profile[again]
            return place
        worth = [(each.blocks >= VOICE_BLOCKS, each.last_turn) for each in self.clusters]
        place = min(range(1, MOST_SPEAKERS), key=worth.__getitem__)
        self.clusters[place], self.statistics[place] = Cluster(), self.statistics[NEW]
        return place


def identify(scorer: Scorer, statistics: Statistics, runs: Sequence[Speakers]) -> Identity:
    """For (streams, hypotheses) statistics, given the speakers of each stream."""
    alone = scorer.profile(statistics)
    prior = np.array([run.prior for run in runs])
    shape = *statistics.blocks.shape, max(len(run.clusters) for run in runs)
    if shape[-1] == 1:
        return Identity(alone, np.repeat(prior[:, None], shape[1], axis=1), prior)

    cosines, agreement = np.zeros((2, *shape), np.float32)
    qualities = np.zeros((len(runs), 1, shape[-1], alone.qualities.shape[-1]), np.float32)
    ratios = alone.members / scorer.prior
    for stream, run in enumerate(runs):
        known, count = run.profile, len(run.clusters)
        cosines[stream, :, :count] = alone.direction[stream] @ known.direction.T
        agreement[stream, :, :count] = ratios[stream] @ known.members.T
        qualities[stream, 0, :count] = known.qualities
    same = scorer.same_speaker(
        cosines, pair_qualities(alone.qualities[:, :, None], qualities), agreement
    )
    same[..., NEW] = 0
    speakers = np.zeros((*shape[:2], MOST_SPEAKERS), np.float32)
    speakers[..., : shape[-1]] = posterior(same, prior[:, None, : shape[-1]])

    heard_before = speakers[..., : shape[-1]] * (np.arange(shape[-1]) != NEW)
    likeliest, chance = heard_before.argmax(axis=-1), heard_before.max(axis=-1, keepdims=True)
    earlier = Statistics.stack(
        [run.statistics[own] for run, own in zip(runs, likeliest, strict=True)]
    )
    pooled = scorer.profile(statistics + earlier).members
    mixed = (1 - chance) * alone.members + chance * pooled
    most = _MOST_GAIN * alone.members * (mixed[..., -1:] / (alone.members[..., -1:] + _TINY))
    mixed[..., :-1] = np.minimum(mixed, most + _TINY)[..., :-1]
    alone.members = mixed / mixed.sum(axis=-1, keepdims=True)
    return Identity(alone, speakers, prior)
