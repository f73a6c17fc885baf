"""The `gmm` engine: each speaker is a Gaussian mixture, adapted from the background model.

A score has two parts, from the same statistics. One is the running log-likelihood of the speaker's
mixture. The other compares the speech's own adapted means with the speaker's, channel removed.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from spkd.dsp import Floats, augment
from spkd.dsp.voicing import Blocks
from spkd.engines import enrolment
from spkd.engines.background import Background, Statistics
from spkd.engines.base import MODELS, Engine, Gallery, Pieces, Tuning
from spkd.engines.cepstra import features
from spkd.engines.enrolment import as_recorded, hiss, noisy_room, rumble
from spkd.engines.prototypes import Prototypes, unit
from spkd_client.errors import SpkdError

_REVISION = 1  # raise it with any change to the features or the voiceprint
_CONDITIONS = (
    as_recorded,
    hiss(12),
    hiss(2),
    rumble(8),
    augment.random_room,
    noisy_room,
    augment.random_line,
)
_MOST_ENROLLED_S = 90
_PIECE_BLOCKS = 30
_RELEVANCE = 16  # frames that move a mean half way from the background's to the speaker's
_LIKELIHOOD_WEIGHT = 0.01
_COHORT_WEIGHT = 0.7  # Speech that is like many people says less about any one of them.


def load(_name: str, model: Path | None) -> Engine:
    # The setting may name a neural model while this engine is the one in use.
    path = model if model and model.suffix == ".npz" else MODELS / "background.npz"
    try:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        return GmmEngine(Background.load(path), f"gmm-{_REVISION}-{digest}")
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise SpkdError(f"cannot read {path} ({error}); `spkd train` makes such a model") from error


class GmmEngine(Engine):
    name = "gmm"

    def __init__(self, background: Background, identity: str) -> None:
        self.background = background
        self.identity = identity

    def features(self, blocks: Blocks) -> Floats:
        return features(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """How far the adapted means lie from the background's, and then the prototypes."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        heard = [self._total(version) for version in enrolment.versions(parts, _CONDITIONS)]
        adapted = heard[0].shifts / (heard[0].counts[..., None] + _RELEVANCE)
        prototypes = [unit(self.background.vectors(statistics)) for statistics in heard]
        return np.concatenate([adapted, *prototypes], axis=None)

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Mixtures(self.background, voiceprints)

    def _total(self, parts: Sequence[Floats]) -> Statistics:
        shifts = np.zeros_like(self.background.means)
        counts = np.zeros_like(self.background.weights)
        for part in parts:
            for pieces in enrolment.speech_in(features, part, _PIECE_BLOCKS):
                statistics = self.background.statistics(pieces)
                counts += statistics.counts.sum(axis=0)
                shifts += statistics.shifts.sum(axis=0)
        return Statistics(counts[None], shifts[None])


class _Mixtures(Gallery):
    keeps_sums = True

    def __init__(self, background: Background, voiceprints: Sequence[Floats]) -> None:
        self._background = background
        means, self.dimensions = background.projection.shape
        width = means + len(_CONDITIONS) * self.dimensions
        rows = np.array(voiceprints, np.float32).reshape(-1, width)
        self._adapted = rows[:, :means].copy()
        self._costs = (self._adapted.reshape(-1, *background.means.shape) ** 2).sum(axis=2) / 2
        prototypes = rows[:, means:].reshape(-1, len(_CONDITIONS), self.dimensions)
        self._prototypes = Prototypes(prototypes.transpose(1, 0, 2))
        self._cohort = Prototypes(background.cohort[:, None])

    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        """The sums are log-likelihoods less the background's, with its alignment of the frames."""
        each = [self._background.statistics(pieces) for pieces in batches]
        counts = np.concatenate([statistics.counts for statistics in each])
        shifts = np.concatenate([statistics.shifts for statistics in each])
        sums = shifts.reshape(len(shifts), -1) @ self._adapted.T - counts @ self._costs.T
        return self._background.vectors(Statistics(counts, shifts)), sums

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        directions = unit(vectors)
        scores = self._prototypes.cosines(directions)
        scores -= _COHORT_WEIGHT * self._cohort.cosines(directions)
        scores += sums * (_LIKELIHOOD_WEIGHT / (frames[:, None] + 10))
        return scores
