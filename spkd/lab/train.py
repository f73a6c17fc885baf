"""Trains the `gmm` engine's background model on a folder of speakers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.linalg
import soxr
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from spkd.dsp import RATE, Floats, augment
from spkd.engines import Pieces
from spkd.engines.background import ALIGNED, Background, Mixture, compensated
from spkd.engines.cepstra import features
from spkd.engines.enrolment import speech_in
from spkd.engines.prototypes import unit
from spkd.lab.corpus import read_folder, utterances
from spkd.voices.files import speaker_folders
from spkd_client.errors import SpkdError

Progress = Callable[[float, float], None]
Voice = list[Pieces]  # one voice in many places

COMPONENTS = 32
DIMENSIONS = 384
FEWEST_SPEAKERS = 20
_COHORT = 256
_SPEEDS = (0.9, 1.0, 1.1)  # Another speed is another voice.
_PLACES = 3
_MOST_S = 120  # of any one speaker
_PIECE_BLOCKS = 25
_MIXTURE_SPEAKERS, _MIXTURE_FRAMES = 600, 300_000
_SMOOTHING = 0.5  # Synthetic places are not all places, so no direction counts as free of them.


def train(folder: Path, noises: Sequence[Floats], progress: Progress | None = None) -> Background:
    speakers = speaker_folders(folder)
    rng = np.random.default_rng(0)

    def voices(some: Sequence[Path], speeds: Sequence[float], places: int) -> Iterator[Voice]:
        for done, speaker in enumerate(some):
            if progress and some is speakers:
                progress(done, len(some))
            yield from voices_of(read_folder(speaker), speeds, places, noises, rng)

    sample = list(voices(speakers[:: max(1, len(speakers) // _MIXTURE_SPEAKERS)], [1], 1))
    if len(sample) < FEWEST_SPEAKERS:
        raise SpkdError(
            f"{folder} has speech of {len(sample)} speakers; training needs at least "
            f"{FEWEST_SPEAKERS}, each in a subfolder, and gains from thousands"
        )
    return fit_projection(fit_mixture(sample), voices(speakers, _SPEEDS, _PLACES))


def voices_of(
    recordings: Sequence[Floats],
    speeds: Sequence[float],
    places: int,
    noises: Sequence[Floats],
    rng: np.random.Generator,
) -> Iterator[Voice]:
    """The corpus need not hold a speaker twice: each few seconds are moved to other places."""
    if not recordings:
        return
    samples = np.concatenate([x / (20 * x.std() + 1e-9) for x in recordings])[: _MOST_S * RATE]
    for speed in speeds:
        parts = utterances([soxr.resample(samples, RATE * speed, RATE, "LQ")], 3)
        moved = (augment.random_place(part, rng, noises) for part in parts * places)
        if voice := [p for part in moved for p in speech_in(features, part, _PIECE_BLOCKS)]:
            yield voice


def fit_mixture(voices: Sequence[Voice]) -> Mixture:
    each = [compensated(pieces) for voice in voices for pieces in voice]
    frames = np.concatenate([whole[counted > 0] for whole, _, counted in each])
    aligned = np.concatenate([part[counted > 0] for _, part, counted in each])
    step = max(1, len(frames) // _MIXTURE_FRAMES)
    frames, aligned = frames[::step], aligned[::step]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianMixture(COMPONENTS, covariance_type="diag", max_iter=60, random_state=0)
        shares = model.fit(aligned).predict_proba(aligned).T
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares @ frames
    variances = shares @ frames**2 - means**2
    means[:, :ALIGNED], variances[:, :ALIGNED] = model.means_, model.covariances_
    return Mixture(*(x.astype(np.float32) for x in (model.weights_, means, np.sqrt(variances))))


def fit_projection(mixture: Mixture, voices: Iterator[Voice]) -> Background:
    """Linear discriminants: the directions in which voices differ, and places do not."""
    within = np.zeros((mixture.means.size,) * 2, np.float32, order="F")
    means, counts = [], []
    for voice in voices:
        rows = np.concatenate([mixture.statistics(pieces).supervectors() for pieces in voice])
        means.append(rows.mean(axis=0))
        counts.append(len(rows))
        scipy.linalg.blas.ssyrk(1, (rows - means[-1]).T, 1, within, lower=1, overwrite_c=1)
    centre = np.average(means, axis=0, weights=counts)
    apart = np.array(means) - centre
    between = (apart.T * counts) @ apart / sum(counts)
    within = within.astype(float) / max(1, sum(counts) - len(counts))
    within[np.diag_indices_from(within)] += _SMOOTHING * within.diagonal().mean() + 1e-9
    strongest = [len(within) - DIMENSIONS, len(within) - 1]
    ratios, directions = scipy.linalg.eigh(between, within, subset_by_index=strongest)
    projection = directions * (abs(ratios) / (1 + ratios)) ** 0.35
    # Those who were heard longest, since their means are the least noisy.
    longest = np.argsort(counts, kind="stable")[::-1][: 3 * _COHORT : 3]
    projection = projection.astype(np.float32)
    found = centre.astype(np.float32) @ projection, projection, unit(apart[longest] @ projection)
    return Background(mixture.weights, mixture.means, mixture.deviations, *found)
