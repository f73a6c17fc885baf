"""The `neural` engine: each segment passes a pretrained network, and the embeddings add up."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import FRAME_S, Floats, augment
from spkd.dsp.gate import Blocks
from spkd.engines import enrolment
from spkd.engines.base import Engine, Gallery, SegmentBatch, Tuning
from spkd.engines.enrolment import as_recorded, hiss, noisy_room
from spkd.engines.network import Network
from spkd.engines.prototypes import Prototypes, unit

_REVISION = 3  # raise it with any change to the features or the voiceprint
_CONDITIONS = (as_recorded, hiss(5), noisy_room, augment.random_line)
# Taken off each condition's cosine, since degraded speech is nearer to everyone else's too.
_OFFSETS = np.array([0, 0.02, 0.02, 0.01], np.float32)
# The share of the clean embedding in each prototype. A telephone line varies least.
_AS_RECORDED = np.array([0.5, 0.5, 0.5, 0.25], np.float32)[:, None]
_MOST_ENROLLED_S = 30
_LONG, _SHORT = 30, 5  # blocks: a voice is enrolled from whole turns, and from live segments
_SHORT_SHARE = 0.3
_WHITENING_FLOOR = 3  # times the mean variance: only the strongest directions are damped


class NeuralEngine(Engine):
    name = "neural"
    cohort_size = 3000
    may_tell_guests = True

    def __init__(self, network: Network) -> None:
        self._network = network
        self.identity = f"neural-{_REVISION}-{network.fingerprint}"

    def features(self, blocks: Blocks) -> Floats:
        return self._network.filter_banks(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The mean embedding under each condition, drawn towards that of the recording."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        means = np.array([self._mean(v, _LONG) for v in enrolment.versions(parts, _CONDITIONS)])
        recorded = means[0] + _SHORT_SHARE * (self._mean(parts, _SHORT) - means[0])
        means[~means.any(axis=1)] = recorded  # The condition left no speech.
        return np.asarray(means + _AS_RECORDED * (recorded - means)).ravel()

    def tune(self, recordings: Sequence[Floats]) -> Tuning:
        """Centring and whitening: what embeddings share, such as language, tells nobody apart."""
        embeddings = np.array([self._mean([samples], _LONG) for samples in recordings])
        embeddings = embeddings[embeddings.any(axis=1)]
        variances, directions = np.linalg.eigh(np.cov(embeddings, rowvar=False))
        whitening = directions / np.sqrt(variances / variances.mean() / _WHITENING_FLOOR + 1)
        return {"centre": embeddings.mean(axis=0), "whitening": whitening.astype(np.float32)}

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Embeddings(self._network, voiceprints, tuning)

    def _mean(self, parts: Sequence[Floats], blocks: int) -> Floats:
        batches = [p.features for x in parts for p in enrolment.speech_in(self.features, x, blocks)]
        if not batches:
            return np.zeros(self._network.dimensions, np.float32)
        return np.asarray(np.average(self._network.embed(batches), 0, _seconds(batches)))


def _seconds(batches: Sequence[Floats]) -> Floats:
    return np.array([batch.shape[1] * FRAME_S for batch in batches for _ in batch], np.float32)


class _Embeddings(Gallery):
    keeps_sums = False

    def __init__(self, network: Network, voiceprints: Sequence[Floats], tuning: Tuning) -> None:
        self._network, self.dimensions = network, network.dimensions
        self._centre = tuning.get("centre", np.float32(0))
        self._whitening = tuning.get("whitening", np.eye(self.dimensions, dtype=np.float32))
        means = np.array(voiceprints, np.float32).reshape(-1, len(_CONDITIONS), self.dimensions)
        prototypes = unit(self._whitened(means))
        self._prototypes = Prototypes(prototypes, np.tile(_OFFSETS, (len(means), 1)))
        self.directions = prototypes[:, 0].copy()

    def embed(self, batches: Sequence[SegmentBatch]) -> tuple[Floats, Floats]:
        banks = [batch.features for batch in batches]
        vectors = self._whitened(self._network.embed(banks)) * _seconds(banks)[:, None]
        return vectors, vectors[:, :0]

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        return self._prototypes.cosines(unit(vectors))

    def _whitened(self, embeddings: Floats) -> Floats:
        return np.asarray((embeddings - self._centre) @ self._whitening)
