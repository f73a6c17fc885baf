"""The `gmm` engine: each speaker is a Gaussian mixture, adapted from the background (UBM).

A score has two parts, from the same statistics. One is the running log-likelihood of the speaker's
mixture. The other compares the speech's own adapted means with the speaker's, channel removed.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from spkd.dsp import FRAME_S, Floats, augment
from spkd.dsp.gate import Blocks
from spkd.engines import channels, enrolment
from spkd.engines.background import CHANNEL, CHANNEL_LENGTH, VOICE, Background, BaumWelch
from spkd.engines.base import Engine, Gallery, SegmentBatch, Tuning
from spkd.engines.cepstra import features
from spkd.engines.enrolment import as_recorded, hiss, noisy_room, rumble
from spkd.engines.prototypes import Prototypes, cohort_score, unit

_REVISION = 3  # raise it with any change to the features or the voiceprint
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
_SEGMENT_BLOCKS = 30
_RELEVANCE = 16  # frames that move a mean half way from the background's to the speaker's
_LIKELIHOOD_WEIGHT = 0.005
_SHARED_CHANNEL = 0.25  # what sharing a channel adds to an impostor's cosine
_AS_RECORDED = 0.3  # the share of it in every prototype
_COHORT_WEIGHT = 0.85


def load(archive: bytes) -> Engine:
    """From the contents of a background model's file."""
    digest = hashlib.sha256(archive).hexdigest()[:12]
    return GmmEngine(Background.from_bytes(archive), f"gmm-{_REVISION}-{digest}")


class GmmEngine(Engine):
    name = "gmm"
    cohort_size = 384

    def __init__(self, background: Background, identity: str) -> None:
        self.background = background
        self.identity = identity

    def features(self, blocks: Blocks) -> Floats:
        return features(blocks)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The adapted means less the background's; the channel; prototypes with their offsets."""
        parts = enrolment.excerpts(recordings, _MOST_ENROLLED_S)
        # A short enrolment is degraded twice, so that no one room or noise stands for them all.
        degraded = enrolment.versions(parts * (2 if len(parts) < 8 else 1), _CONDITIONS[1:])
        versions = [self._total(version) for version in (parts, *degraded)]
        adapted = versions[0].shifts / (versions[0].counts[..., None] + _RELEVANCE)
        vectors = np.concatenate([self.background.vectors(statistics) for statistics in versions])
        channel = _channels(vectors[:1], versions[0].counts.sum(axis=1))
        voices = unit(vectors[:, :VOICE])
        prototypes = unit(voices + _AS_RECORDED * (voices[0] - voices))
        offsets = _COHORT_WEIGHT * cohort_score(prototypes, self.background.cohort)
        return np.concatenate([adapted, channel, np.column_stack([prototypes, offsets])], axis=None)

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Mixtures(self.background, voiceprints)

    def _total(self, parts: Sequence[Floats]) -> BaumWelch:
        shifts = np.zeros_like(self.background.means)
        counts = np.zeros_like(self.background.weights)
        for part in parts:
            for segments in enrolment.speech_in(features, part, _SEGMENT_BLOCKS):
                statistics = self.background.statistics(segments)
                counts += statistics.counts.sum(axis=0)
                shifts += statistics.shifts.sum(axis=0)
        return BaumWelch(counts[None], shifts[None])


def _channels(vectors: Floats, frames: Floats) -> Floats:
    return np.asarray(vectors[:, VOICE:] / ((frames[:, None] + 10) * FRAME_S * CHANNEL_LENGTH))


class _Mixtures(Gallery):
    keeps_sums = True

    def __init__(self, background: Background, voiceprints: Sequence[Floats]) -> None:
        self._background = background
        means, self.dimensions = background.projection.shape
        width = means + CHANNEL + len(_CONDITIONS) * (VOICE + 1)
        rows = np.array(voiceprints, np.float32).reshape(-1, width)
        adapted, where, flat = np.split(rows, [means, means + CHANNEL], axis=1)
        self._adapted, self._channels = adapted.copy(), channels.compressed(where)
        self._costs = (adapted.reshape(-1, *background.means.shape) ** 2).sum(axis=2) / 2
        prototypes = flat.reshape(-1, len(_CONDITIONS), VOICE + 1)
        self._prototypes = Prototypes(prototypes[..., :-1], prototypes[..., -1])
        self.directions = np.pad(prototypes[:, 0, :-1], [(0, 0), (0, CHANNEL)])

    def embed(self, batches: Sequence[SegmentBatch]) -> tuple[Floats, Floats]:
        """The sums are log-likelihoods less the background's, with its alignment of the frames."""
        each = [self._background.statistics(segments) for segments in batches]
        counts = np.concatenate([statistics.counts for statistics in each])
        shifts = np.concatenate([statistics.shifts for statistics in each])
        sums = shifts.reshape(len(shifts), -1) @ self._adapted.T - counts @ self._costs.T
        return self._background.vectors(BaumWelch(counts, shifts)), sums

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        scores = self._prototypes.cosines(unit(vectors[:, :VOICE]))
        scores += sums * (_LIKELIHOOD_WEIGHT / (frames[:, None] + 10))
        if scores.size:
            # A shared channel is a reason to doubt the best voice, but not to prefer another.
            enrolled = self._channels[scores.argmax(axis=1)]
            shared = channels.agreement(_channels(vectors, frames), enrolled)
            scores -= _SHARED_CHANNEL * shared[:, None]
        return scores
