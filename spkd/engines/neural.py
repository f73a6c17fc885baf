"""The `neural` engine: each piece passes a pretrained network once, and the embeddings add up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkd.dsp import FRAME_S, Floats, augment
from spkd.dsp.voicing import Blocks
from spkd.engines import enrolment
from spkd.engines.base import Engine, Gallery, Pieces, Population, Tuning
from spkd.engines.enrolment import as_recorded, hiss, noisy_room
from spkd.engines.network import Network
from spkd.engines.prototypes import Prototypes, commonness, unit
from spkd_client.errors import SpkdError

_REVISION = 1  # raise it with any change to the features or the voiceprint
_CONDITIONS = (as_recorded, hiss(5), noisy_room, augment.random_line)
# Degraded speech is nearer to everyone else's, too.
_HANDICAPS = np.array([0, 0.03, 0.03, 0.03], np.float32)
_MOST_ENROLLED_S = 30
_LONG, _SHORT = 30, 5  # blocks: a voice is enrolled as it is heard in a file, and as it is live
_COHORT_DISCOUNT = 0.5
_WHITENING_FLOOR = 4  # times the mean variance: only the strongest directions are damped


def load(_name: str, model: Path | None) -> Engine:
    if model is None:
        raise SpkdError("the neural engine needs a model; `spkd model pull` gets one")
    return NeuralEngine(Network(model))


class NeuralEngine(Engine):
    name = "neural"

    def __init__(self, network: Network) -> None:
        self._network = network
        self.identity = f"neural-{_REVISION}-{network.fingerprint}"

    def features(self, blocks: Blocks) -> Floats:
        return self._network.filter_banks(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """For each condition, half way from the mean embedding as recorded to that under it."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        means = np.array([self._mean(v, _LONG) for v in enrolment.versions(parts, _CONDITIONS)])
        recorded = (means[0] + self._mean(parts, _SHORT)) / 2
        return np.asarray((means + recorded) / 2).ravel()

    def tune(self, population: Population, noises: Sequence[Floats]) -> Tuning:
        """What embeddings have in common, such as language and sex, says little of who speaks."""
        rng, people = np.random.default_rng(0), []
        for recordings in population:
            if parts := enrolment.excerpts(recordings, 1):
                moved = [augment.random_place(part, rng, noises) for part in parts]
                people.append([self._mean(parts, _LONG), self._mean(moved, _LONG)])
        centre = np.mean(people, axis=(0, 1))
        variances, directions = np.linalg.eigh(np.cov(np.concatenate(people), rowvar=False))
        whitening = directions / np.sqrt(variances / variances.mean() / _WHITENING_FLOOR + 1)
        cohort = unit((np.mean(people, axis=1) - centre) @ whitening)
        return {"centre": centre, "whitening": whitening.astype(np.float32), "cohort": cohort}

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
        identity = np.eye(self.dimensions, dtype=np.float32)
        self._centre = tuning.get("centre", np.float32(0))
        self._whitening = tuning.get("whitening", identity)
        means = np.array(voiceprints, np.float32).reshape(-1, len(_CONDITIONS), self.dimensions)
        self._cohort = tuning.get("cohort", identity[:0])
        directions = unit(self._whitened(means))
        handicaps = _COHORT_DISCOUNT * commonness(directions, self._cohort) + _HANDICAPS
        self._prototypes = Prototypes(directions, handicaps)

    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        banks = [pieces.features for pieces in batches]
        vectors = self._whitened(self._network.embed(banks)) * _seconds(banks)[:, None]
        return vectors, vectors[:, :0]

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        directions = unit(vectors)
        discount = _COHORT_DISCOUNT * commonness(directions, self._cohort)
        return self._prototypes.cosines(directions) - discount[:, None]

    def _whitened(self, embeddings: Floats) -> Floats:
        return (embeddings - self._centre) @ self._whitening
