"""The `gmm` engine: each speaker is a Gaussian mixture, adapted from the background model.

A score has two parts, from the same statistics. One is the running log-likelihood of the speaker's
mixture. The other compares the speech's own adapted means with the speaker's, channel removed.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from spkd.dsp import FRAME_S, Floats, augment
from spkd.dsp.voicing import Blocks
from spkd.engines import enrolment, places
from spkd.engines.background import PLACE, PLACE_LENGTH, VOICE, Background, Statistics
from spkd.engines.base import MODELS, Engine, Gallery, Pieces, Tuning
from spkd.engines.cepstra import features
from spkd.engines.enrolment import as_recorded, hiss, noisy_room, rumble
from spkd.engines.prototypes import Prototypes, commonness, unit
from spkd_client.errors import SpkdError

_REVISION = 2  # raise it with any change to the features or the voiceprint
_CONDITIONS = (
    as_recorded,
    hiss(18),
    hiss(8),
    hiss(-1),
    rumble(8),
    augment.random_room,
    noisy_room,
    lambda x, _: augment.sampled_at_8_khz(x),
    lambda x, rng: augment.sampled_at_8_khz(hiss(18)(x, rng)),
    lambda x, rng: augment.sampled_at_8_khz(hiss(5)(x, rng)),
    lambda x, _: augment.band_limit(x, 300, 3400),  # a telephone
)
_MOST_ENROLLED_S = 90
_PIECE_BLOCKS = 30
_RELEVANCE = 16  # frames that move a mean half way from the background's to the speaker's
_LIKELIHOOD_WEIGHT = 0.005
_SHARED_PLACE = 0.32
_AS_RECORDED = 0.3  # the share of it in every prototype
_SPEECH_DISCOUNT, _PROTOTYPE_DISCOUNT = 0.7, 0.85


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
    # Long speech makes it too sure of a similar voice. Held to less, short speech is seldom named.
    wrong_names = 0.007, 0.0004

    def __init__(self, background: Background, identity: str) -> None:
        self.background = background
        self.identity = identity

    def features(self, blocks: Blocks) -> Floats:
        return features(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The adapted means less the background's; the place; prototypes with their handicaps."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        # A short enrolment is degraded twice, so that no one room or noise stands for them all.
        degraded = enrolment.versions(parts * (2 if len(parts) < 8 else 1), _CONDITIONS[1:])
        heard = [self._total(version) for version in (parts, *degraded)]
        adapted = heard[0].shifts / (heard[0].counts[..., None] + _RELEVANCE)
        vectors = np.concatenate([self.background.vectors(statistics) for statistics in heard])
        place = _places(vectors[:1], heard[0].counts.sum(axis=1))
        voices = unit(vectors[:, :VOICE])
        prototypes = unit(voices + _AS_RECORDED * (voices[0] - voices))
        handicaps = _PROTOTYPE_DISCOUNT * commonness(prototypes, self.background.remarks)
        return np.concatenate([adapted, place, np.column_stack([prototypes, handicaps])], axis=None)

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


def _places(vectors: Floats, frames: Floats) -> Floats:
    return np.asarray(vectors[:, VOICE:] / ((frames[:, None] + 10) * FRAME_S * PLACE_LENGTH))


class _Mixtures(Gallery):
    keeps_sums = True

    def __init__(self, background: Background, voiceprints: Sequence[Floats]) -> None:
        self._background = background
        means, self.dimensions = background.projection.shape
        width = means + PLACE + len(_CONDITIONS) * (VOICE + 1)
        rows = np.array(voiceprints, np.float32).reshape(-1, width)
        adapted, where, prototypes = np.split(rows, [means, means + PLACE], axis=1)
        self._adapted, self._places = adapted.copy(), places.drawn_in(where)
        self._costs = (adapted.reshape(-1, *background.means.shape) ** 2).sum(axis=2) / 2
        prototypes = prototypes.reshape(-1, len(_CONDITIONS), VOICE + 1)
        self._prototypes = Prototypes(prototypes[..., :-1], prototypes[..., -1])

    def hear(self, batches: Sequence[Pieces]) -> tuple[Floats, Floats]:
        """The sums are log-likelihoods less the background's, with its alignment of the frames."""
        each = [self._background.statistics(pieces) for pieces in batches]
        counts = np.concatenate([statistics.counts for statistics in each])
        shifts = np.concatenate([statistics.shifts for statistics in each])
        sums = shifts.reshape(len(shifts), -1) @ self._adapted.T - counts @ self._costs.T
        return self._background.vectors(Statistics(counts, shifts)), sums

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        directions = unit(vectors[:, :VOICE])
        scores = self._prototypes.cosines(directions)
        scores -= _SPEECH_DISCOUNT * commonness(directions, self._background.people)[:, None]
        scores -= _SHARED_PLACE * places.agreement(_places(vectors, frames), self._places)
        scores += sums * (_LIKELIHOOD_WEIGHT / (frames[:, None] + 10))
        return scores
