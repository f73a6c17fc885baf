"""The `neural` engine: each piece passes a pretrained network, and the embeddings add up."""

from collections.abc import Sequence

import numpy as np

from spkd.dsp import FRAME_S, RATE, Floats, augment
from spkd.dsp.voicing import Blocks
from spkd.engines import enrolment, places
from spkd.engines.base import Engine, Gallery, Pieces, Population, Tuning
from spkd.engines.enrolment import as_recorded, hiss, noisy_room
from spkd.engines.network import Network
from spkd.engines.prototypes import Prototypes, commonness, unit

_REVISION = 2  # raise it with any change to the features or the voiceprint
_CONDITIONS = (as_recorded, hiss(5), noisy_room, augment.random_line)
# Degraded speech is nearer to everyone else's, too.
_HANDICAPS = np.array([0, 0.05, 0.05, 0.03], np.float32)
# The share of the recording in each prototype. What a line takes away, it takes every time.
_AS_RECORDED = np.array([0.5, 0.5, 0.5, 0.25], np.float32)[:, None]
_MOST_ENROLLED_S = 30
_LONG, _SHORT = 30, 5  # blocks: a voice is enrolled as it is heard in a file, and as it is live
_SHORT_SHARE = 0.3
_COHORT_DISCOUNT = 0.25
_PLACE_DIMENSIONS, _SHARED_PLACE = 24, 0.04
_WHITENING_FLOOR = 3  # times the mean variance: only the strongest directions are damped


class NeuralEngine(Engine):
    name = "neural"

    def __init__(self, network: Network) -> None:
        self._network = network
        self.identity = f"neural-{_REVISION}-{network.fingerprint}"

    def features(self, blocks: Blocks) -> Floats:
        return self._network.filter_banks(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The mean embedding under each condition, drawn towards that of the recording."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        means = np.array([self._mean(v, _LONG) for v in enrolment.versions(parts, _CONDITIONS)])
        recorded = means[0] + _SHORT_SHARE * (self._mean(parts, _SHORT, live=True) - means[0])
        means[~means.any(axis=1)] = recorded  # The condition left no speech.
        return np.asarray(means + _AS_RECORDED * (recorded - means)).ravel()

    def tune(self, population: Population, noises: Sequence[Floats]) -> Tuning:
        """What embeddings have in common, such as language and sex, says little of who speaks."""
        rng, heard = np.random.default_rng(0), []
        for recordings in population:
            if parts := [part[: 4 * RATE] for part in enrolment.excerpts(recordings, 1)]:
                moved = [augment.random_place(part, rng, noises) for part in parts]
                pair = [self._mean(parts, _LONG), self._mean(moved, _LONG)]
                heard += pair if all(mean.any() for mean in pair) else []
        centre = np.mean(heard, axis=0)
        variances, directions = np.linalg.eigh(np.cov(heard, rowvar=False))
        whitening = directions / np.sqrt(variances / variances.mean() / _WHITENING_FLOOR + 1)
        cohort = unit((np.array(heard) - centre) @ whitening)
        recorded, elsewhere = cohort[::2], cohort[1::2]
        by_place, by_voice = (elsewhere - recorded).T @ (elsewhere - recorded), np.cov(recorded.T)
        _, to_place = places.strongest(by_place, by_voice, _PLACE_DIMENSIONS, smoothing=1)
        tuning = {"centre": centre, "whitening": whitening, "cohort": cohort}
        tuning["ordinary"] = recorded.mean(axis=0)
        tuning["to_place"] = places.scaled(to_place, elsewhere - tuning["ordinary"])
        return {name: array.astype(np.float32) for name, array in tuning.items()}

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Embeddings(self._network, voiceprints, tuning)

    def _mean(self, parts: Sequence[Floats], blocks: int, live: bool = False) -> Floats:
        batches = [p.features for x in parts for p in enrolment.speech_in(self.features, x, blocks)]
        if not batches:
            return np.zeros(self._network.dimensions, np.float32)
        embeddings = self._network.embed(batches, live)
        return np.asarray(np.average(embeddings, 0, _seconds(batches)))


def _seconds(batches: Sequence[Floats]) -> Floats:
    return np.array([batch.shape[1] * FRAME_S for batch in batches for _ in batch], np.float32)


class _Embeddings(Gallery):
    keeps_sums = False
    needs_context = True

    def __init__(self, network: Network, voiceprints: Sequence[Floats], tuning: Tuning) -> None:
        self._network, self.dimensions = network, network.dimensions
        identity = np.eye(self.dimensions, dtype=np.float32)
        self._centre = tuning.get("centre", np.float32(0))
        self._whitening = tuning.get("whitening", identity)
        means = np.array(voiceprints, np.float32).reshape(-1, len(_CONDITIONS), self.dimensions)
        self._cohort = tuning.get("cohort", identity[:0])
        self._ordinary = tuning.get("ordinary", np.float32(0))
        self._to_place = tuning.get("to_place", identity[:, :0])
        directions = unit(self._whitened(means))
        self._places = places.drawn_in(self._place(directions[:, 0]))
        handicaps = _COHORT_DISCOUNT * commonness(directions, self._cohort) + _HANDICAPS
        self._prototypes = Prototypes(directions, handicaps)

    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        banks = [pieces.features for pieces in batches]
        embeddings = self._network.embed(banks, batches[0].are_live)
        vectors = self._whitened(embeddings) * _seconds(banks)[:, None]
        return vectors, vectors[:, :0]

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        directions = unit(vectors)
        scores = self._prototypes.cosines(directions)
        scores -= _COHORT_DISCOUNT * commonness(directions, self._cohort)[:, None]
        scores -= _SHARED_PLACE * places.agreement(self._place(directions), self._places)
        return scores

    def _place(self, directions: Floats) -> Floats:
        return (directions - self._ordinary) @ self._to_place

    def _whitened(self, embeddings: Floats) -> Floats:
        return (embeddings - self._centre) @ self._whitening
