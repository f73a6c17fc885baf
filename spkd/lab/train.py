"""Trains the `gmm` engine's background model on a folder of speakers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from spkd.dsp import RATE, Floats, augment
from spkd.engines import SegmentBatch
from spkd.engines.background import (
    ALIGNED,
    CHANNEL,
    CHANNEL_LENGTH,
    VOICE,
    Background,
    Mixture,
    compensated,
)
from spkd.engines.cepstra import features
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.lab.corpus import read_folder
from spkd.lab.discriminants import Discriminants
from spkd.voices.files import speaker_folders
from spkd_client.errors import SpkdError

COMPONENTS = 32
FEWEST_SPEAKERS = 20
_COHORT = 3072
_SPEEDS = (0.9, 1.0, 1.1)
_CHANNELS = 3
_PART_S = 2.5
_ENOUGH_S, _MOST_S = 12, 120  # of one speaker; with less, their words pass for their voice
_SAMPLED_S = 40  # of each speaker, for the mixture
_MIXTURE_SPEAKERS, _MIXTURE_FRAMES = 900, 200_000


def train(
    folder: Path, noises: Sequence[Floats], progress: Callable[[float, float], None]
) -> Background:
    speakers, rng = speaker_folders(folder), np.random.default_rng(0)
    some = map(_speech_of, speakers[:: max(1, len(speakers) // _MIXTURE_SPEAKERS)])
    sample = [
        parts
        for x in some
        if (parts := list(_in_channels(x[: _SAMPLED_S * RATE], 1, 2, noises, rng)))
    ]
    if len(sample) < FEWEST_SPEAKERS:
        raise SpkdError(
            f"{folder} has speech of {len(sample)} speakers; training needs at least "
            f"{FEWEST_SPEAKERS}, each in a subfolder, and gains from thousands"
        )
    mixture = _fit_mixture([segments for parts in sample for _, segments in parts])
    discriminants, recorded, moved = Discriminants(mixture.means.size), [], []
    for done, speaker in enumerate(speakers):
        progress(done, len(speakers))
        samples, voices = _speech_of(speaker), []
        weight = min(1, len(samples) / RATE / _ENOUGH_S) ** 1.5
        for speed in _SPEEDS:
            parts = list(_in_channels(samples, speed, _CHANNELS, noises, rng))
            if rows := [[mixture.statistics(p).supervectors()[0] for p in part] for part in parts]:
                voices.append(np.array(rows))
                recorded += [part[0] for part in rows if speed == 1]
                moved += [part[-1] for part in rows if rng.random() < weight / 2]
        if voices:
            discriminants.add(voices, weight)
    return _finish(mixture, discriminants, np.array(recorded), np.array(moved + recorded[::6]))


def _finish(
    mixture: Mixture, discriminants: Discriminants, recorded: Floats, moved: Floats
) -> Background:
    cohort = np.random.default_rng(0).permutation(moved)[:_COHORT]
    to_voice, any_voice = discriminants.voices(VOICE)
    to_channel, any_channel = discriminants.channels(CHANNEL, recorded, cohort)
    return Background(
        mixture.weights,
        mixture.means,
        mixture.deviations,
        centre=np.concatenate([any_voice @ to_voice, any_channel @ to_channel * CHANNEL_LENGTH]),
        projection=np.column_stack([to_voice, to_channel * CHANNEL_LENGTH]),
        cohort=unit((cohort - any_voice) @ to_voice),
    )


def _speech_of(speaker: Path) -> Floats:
    levelled = map(augment.levelled, read_folder(speaker))
    return np.concatenate([np.zeros(0, np.float32), *levelled])[: _MOST_S * RATE]


def _in_channels(
    samples: Floats, speed: float, channels: int, noises: Sequence[Floats], rng: Generator
) -> Iterator[list[SegmentBatch]]:
    """The corpus need not hold a speaker twice: each few seconds are moved to other channels.

    At the original speed, the first channel is the original too.
    """
    if len(samples) < RATE:
        return
    samples = soxr.resample(samples, RATE * speed, RATE, "LQ")
    for part in np.array_split(samples, max(2, round(len(samples) / RATE / _PART_S))):
        versions = [part] if speed == 1 else []
        versions += [
            augment.random_place(part, rng, noises) for _ in range(channels - len(versions))
        ]
        batches = [segments for x in versions for segments in speech_in(features, x, len(x))]
        if len(batches) == channels:
            yield batches


def _fit_mixture(batches: Sequence[SegmentBatch]) -> Mixture:
    each = [compensated(segments) for segments in batches]
    frames = np.concatenate([whole[counted > 0.5] for whole, _, counted in each])
    aligned = np.concatenate([part[counted > 0.5] for _, part, counted in each])
    step = max(1, len(frames) // _MIXTURE_FRAMES)
    frames, aligned = frames[::step].astype(float), aligned[::step].astype(float)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianMixture(COMPONENTS, covariance_type="diag", max_iter=40, random_state=0)
        shares = model.fit(aligned).predict_proba(aligned).T
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares @ frames
    variances = shares @ frames**2 - means**2
    means[:, :ALIGNED], variances[:, :ALIGNED] = model.means_, model.covariances_
    return Mixture(*(x.astype(np.float32) for x in (model.weights_, means, np.sqrt(variances))))
