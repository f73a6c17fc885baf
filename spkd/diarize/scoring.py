"""All that diarisation takes from live tracking: the front end, the scorer and the policy."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import Flags, Floats, Indices
from spkd.dsp.vad import scan
from spkd.tracking import Answer, Recogniser
from spkd.tracking.calibration import Calibration
from spkd.tracking.policy import LISTENING
from spkd.tracking.scorer import Scorer
from spkd.tracking.statistics import Statistics, block_rows, embed

__all__ = ["LISTENING", "Scoring", "Statistics", "concatenate"]


class Scoring:
    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self.names = recogniser.names
        self.prior = recogniser.scorer.prior  # of each enrolled voice, and then of a stranger
        # Clustering knows no members, so that enrolling someone changes no turn and no label.
        self._anonymous = Scorer(recogniser.engine, recogniser.calibration or Calibration(), [])

    def front_end(self, samples: Floats) -> tuple[Floats, Flags, Floats]:
        """Each block's features and whether it is speech, and each frame's mean square."""
        rows, speech, power = zip(
            *(
                (block_rows(self._recogniser.engine, b), b.speech, b.bands.sum(axis=2).ravel())
                for b in scan(samples)
            ),
            strict=True,
        )
        return np.concatenate(rows), np.concatenate(speech), np.concatenate(power)

    def embed(self, features: Floats, segments: Indices) -> Statistics:
        return embed(self._recogniser.scorer.gallery, [list(features[a:b]) for a, b in segments])

    def same_speaker(self, one: Statistics, other: Statistics) -> Floats:
        """Calibrated log-likelihood ratios. The shapes broadcast."""
        scorer = self._anonymous
        first, second = (scorer.profile(x.with_sums(x.sums[..., :0])) for x in (one, other))
        return scorer.compare(first, second)

    def members(self, statistics: Statistics) -> Floats:
        """The probability of each enrolled voice, and then of a stranger."""
        return self._recogniser.scorer.profile(statistics).members

    def answers(self, members: Floats, statistics: Statistics) -> Sequence[Answer]:
        return self._recogniser.policy.final(members, statistics.blocks)


def concatenate(each: Sequence[Statistics]) -> Statistics:
    return Statistics(np.concatenate([one.rows for one in each]), each[0].dimensions)
