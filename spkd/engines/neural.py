"""The `neural` engine: each piece passes a pretrained network once, and the embeddings add up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkd.dsp import Floats, augment
from spkd.dsp.voicing import Blocks
from spkd.engines import enrolment
from spkd.engines.base import Engine, Gallery, Pieces, Population, Tuning
from spkd.engines.enrolment import as_recorded, hiss, noisy_room
from spkd.engines.network import Network
from spkd.engines.prototypes import Prototypes, unit
from spkd_client.errors import SpkdError

_REVISION = 1  # raise it with any change to the features or the voiceprint
_CONDITIONS = (as_recorded, hiss(5), noisy_room, augment.random_line)
_MOST_ENROLLED_S = 30
_PIECE_BLOCKS = (5, 30)  # A voice is enrolled both as it is heard live, and as in a whole file.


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
        """The mean embedding under each condition."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        versions = enumerate(enrolment.versions(parts, _CONDITIONS))
        return np.concatenate([self._mean(version, turn) for turn, version in versions])

    def tune(self, population: Population, noises: Sequence[Floats]) -> Tuning:
        """What all embeddings have in common, which says nothing of who speaks."""
        rng = np.random.default_rng(0)
        parts = [part for person in population for part in enrolment.excerpts(person, 1)]
        return {"centre": self._mean([augment.random_place(x, rng, noises) for x in parts], 0)}

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        centre = tuning.get("centre", np.zeros(self._network.dimensions, np.float32))
        return _Embeddings(self._network, centre, voiceprints)

    def _mean(self, parts: Sequence[Floats], first_turn: int) -> Floats:
        """Parts take turns at the lengths of pieces, unless they are too few for that."""
        batches = [
            pieces.features
            for turn, part in enumerate(parts, first_turn)
            for blocks in (_PIECE_BLOCKS if len(parts) < 3 else [_PIECE_BLOCKS[turn % 2]])
            for pieces in enrolment.speech_in(self.features, part, blocks)
        ]
        if not batches:
            return np.zeros(self._network.dimensions, np.float32)
        return np.asarray(np.average(self._network.embed(batches), 0, _seconds(batches)))


def _seconds(batches: Sequence[Floats]) -> Floats:
    return np.array([batch.shape[1] / 100 for batch in batches for _ in batch], np.float32)


class _Embeddings(Gallery):
    keeps_sums = False

    def __init__(self, network: Network, centre: Floats, voiceprints: Sequence[Floats]) -> None:
        self._network, self._centre, self.dimensions = network, centre, len(centre)
        means = np.array(voiceprints, np.float32).reshape(-1, len(_CONDITIONS), len(centre))
        self._prototypes = Prototypes(means.transpose(1, 0, 2) - centre)

    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        banks = [pieces.features for pieces in batches]
        vectors = (self._network.embed(banks) - self._centre) * _seconds(banks)[:, None]
        return vectors, vectors[:, :0]

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        return self._prototypes.cosines(unit(vectors))
