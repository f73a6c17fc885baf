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
from spkd.engines import Pieces
from spkd.engines.background import ALIGNED, Background, Mixture, compensated
from spkd.engines.cepstra import features
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.lab.corpus import read_folder
from spkd.lab.discriminants import Discriminants
from spkd.voices.files import speaker_folders
from spkd_client.errors import SpkdError

COMPONENTS = 32
DIMENSIONS = 640
FEWEST_SPEAKERS = 20
_PEOPLE, _REMARKS = 256, 3072  # in the cohorts
_SPEEDS = (0.9, 1.0, 1.1)
_PLACES = 3
_PART_S = 2.5
_ENOUGH_S, _MOST_S = 12, 120  # of one speaker; with less, their words pass for their voice
_MIXTURE_SPEAKERS, _MIXTURE_FRAMES = 900, 200_000


def train(
    folder: Path, noises: Sequence[Floats], progress: Callable[[float, float], None]
) -> Background:
    speakers, rng = speaker_folders(folder), np.random.default_rng(0)
    some = map(_speech_of, speakers[:: max(1, len(speakers) // _MIXTURE_SPEAKERS)])
    sample = [parts for x in some if (parts := list(_in_places(x, 1, noises, rng)))]
    if len(sample) < FEWEST_SPEAKERS:
        raise SpkdError(
            f"{folder} has speech of {len(sample)} speakers; training needs at least "
            f"{FEWEST_SPEAKERS}, each in a subfolder, and gains from thousands"
        )
    mixture = _fit_mixture([pieces for parts in sample for [pieces] in parts])
    discriminants, remarks = Discriminants(mixture.means.size), []
    for done, speaker in enumerate(speakers):
        progress(done, len(speakers))
        samples, voices = _speech_of(speaker), []
        for speed in _SPEEDS:
            parts = _in_places(
                soxr.resample(samples, RATE * speed, RATE, "LQ"), _PLACES, noises, rng
            )
            if rows := [[mixture.statistics(p).supervectors()[0] for p in part] for part in parts]:
                voices.append(np.array(rows))
        if voices:
            weight = min(1, len(samples) / RATE / _ENOUGH_S) ** 1.5
            discriminants.add(voices, weight)
            remarks += [
                r for voice in voices for r in voice[:, -1].copy() if rng.random() < weight / 2
            ]
    projection, centre = discriminants.solve(DIMENSIONS)
    longest = np.argsort(discriminants.weights, kind="stable")[::-1][: 3 * _PEOPLE : 3]
    people = np.array(discriminants.means)[longest]
    chosen = rng.permutation(np.array([*people, *remarks]))[:_REMARKS]
    cohorts = (unit((rows - centre) @ projection) for rows in (people, chosen))
    return Background(
        mixture.weights,
        mixture.means,
        mixture.deviations,
        centre @ projection,
        projection,
        *cohorts,
    )


def _speech_of(speaker: Path) -> Floats:
    levelled = (x / (20 * x.std() + 1e-9) for x in read_folder(speaker))
    return np.concatenate([np.zeros(0, np.float32), *levelled])[: _MOST_S * RATE]


def _in_places(
    samples: Floats, places: int, noises: Sequence[Floats], rng: Generator
) -> Iterator[list[Pieces]]:
    """The corpus need not hold a speaker twice: each few seconds are moved to other places."""
    if len(samples) < RATE:
        return
    for part in np.array_split(samples, max(2, round(len(samples) / RATE / _PART_S))):
        moved = (
            part if rng.random() < 0.12 else augment.random_place(part, rng, noises)
            for _ in range(places)
        )
        heard = [pieces for x in moved for pieces in speech_in(features, x, len(x))]
        if len(heard) == places:
            yield heard


def _fit_mixture(heard: Sequence[Pieces]) -> Mixture:
    each = [compensated(pieces) for pieces in heard]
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
