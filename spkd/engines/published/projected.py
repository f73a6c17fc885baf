"""The `pca-gmm` and `ica-gmm` engines: each speaker has a projection of MFCCs, and a mixture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import rfft, rfftfreq

from spkd.dsp import Floats, augment
from spkd.dsp.echo import add_echo
from spkd.dsp.gate import INAUDIBLE, Blocks
from spkd.dsp.mel import cosine_transform, mel_filters, transform
from spkd.dsp.vad import analyse
from spkd.engines import enrolment
from spkd.engines.base import Engine, Gallery, SegmentBatch, Tuning
from spkd.engines.enrolment import Degradation, as_recorded, hiss
from spkd.engines.published.density import COEFFICIENTS, Density, Likelihood
from spkd.engines.published.narrowband import NARROW_RATE, hamming, narrow_frames

_REVISION = 2  # raise it with any change to the features or the voiceprint
_MOST_ENROLLED_S = 90
_MOST_FRAMES = 30_000
_WINDOW = hamming(0.0186)
_FFT_SIZE, _FILTERS = 256, 40
_MEL = mel_filters(_FILTERS, 0, NARROW_RATE / 2, rfftfreq(_FFT_SIZE, 1 / NARROW_RATE))
_COSINES = cosine_transform(_FILTERS, COEFFICIENTS + 1)[:, 1:]  # The first is only loudness.
# Added to each frame's score, so that a sum of zero, which a newcomer starts from, is no match.
_HEAD_START = 20

ENROLLED_SNR_DB, ENROLLED_ECHO_S = 35, 0.0002


def load(name: str) -> Engine:
    return ProjectedEngine(name)


def echo(delay_s: float) -> Degradation:
    return lambda samples, _: add_echo(samples, delay_s)


@dataclass
class ProjectedEngine(Engine):
    """The defaults are for live use. The thesis has one condition, every frame, no correction."""

    name: str
    conditions: Sequence[Degradation] = (as_recorded, hiss(ENROLLED_SNR_DB), echo(ENROLLED_ECHO_S))
    every_frame: bool = False
    corrected: bool = True

    def __post_init__(self) -> None:
        self.identity = f"{self.name}-{_REVISION}"

    def features(self, blocks: Blocks) -> Floats:
        power = abs(rfft(narrow_frames(blocks.samples, _WINDOW), _FFT_SIZE)) ** 2
        return transform(np.log(transform(power, _MEL) + INAUDIBLE), _COSINES)

    def voiceprint(self, recordings: Sequence[Floats]) -> Floats:
        """The conditions share one mixture, and each gives it an equal share of the frames."""
        parts, step = enrolment.excerpts(recordings, _MOST_ENROLLED_S), len(self.conditions)
        versions = enumerate(enrolment.versions(parts, self.conditions))
        return self._fit(np.concatenate([self._frames(each)[i::step] for i, each in versions]))

    def tune(self, recordings: Sequence[Floats]) -> Tuning:
        """A density of everyone. Against it, a score says whether the best speaker is any good."""
        parts = map(augment.levelled, recordings)
        return {"everyone": self._fit(self._frames(parts))}

    def gallery(self, voiceprints: Sequence[Floats], tuning: Tuning) -> Gallery:
        return _Densities(self, voiceprints, tuning.get("everyone"))

    def _frames(self, parts: Iterable[Floats]) -> Floats:
        each = [self.features(b)[b.audible | self.every_frame] for b in map(analyse, parts)]
        return np.concatenate([np.zeros((0, COEFFICIENTS), np.float32), *each])

    def _fit(self, frames: Floats) -> Floats:
        some = frames[:: len(frames) // _MOST_FRAMES + 1]
        return Density.fit(some, independent=self.name == "ica-gmm").flat()


class _Densities(Gallery):
    dimensions = COEFFICIENTS
    keeps_sums = True

    def __init__(
        self, engine: ProjectedEngine, voiceprints: Sequence[Floats], everyone: Floats | None
    ) -> None:
        self._every_frame = engine.every_frame
        self._speakers = [Likelihood(Density.from_flat(v), engine.corrected) for v in voiceprints]
        self.directions = np.zeros((len(voiceprints), self.dimensions), np.float32)
        self._everyone = None if everyone is None else Density.from_flat(everyone)
        self._baseline = self._everyone and Likelihood(self._everyone, engine.corrected)

    def embed(self, batches: Sequence[SegmentBatch]) -> tuple[Floats, Floats]:
        vectors, sums = zip(*map(self._embed, batches), strict=True)
        return np.concatenate(vectors), np.concatenate(sums)

    def compare(self, vectors: Floats, sums: Floats, frames: Floats) -> Floats:
        """Speakers are equally likely beforehand, so by Bayes' rule the largest sum wins."""
        # The order stays. Left as they are, the worst misfits would flatten the calibration.
        return np.arcsinh(sums / frames[:, None] - _HEAD_START)

    def _embed(self, segments: SegmentBatch) -> tuple[Floats, Floats]:
        counted = segments.audible | self._every_frame
        columns = segments.features[counted].T.copy()
        scores = np.zeros((len(self._speakers), *counted.shape), np.float32)
        baseline = (self._baseline(columns) if self._baseline else 0) - _HEAD_START
        for own, likelihood in zip(scores, self._speakers, strict=True):
            own[counted] = likelihood(columns) - baseline
        frames = segments.features
        if self._everyone:
            frames = transform(frames - self._everyone.centre, self._everyone.basis)
        return np.einsum("pfc,pf->pc", frames, counted), scores.sum(axis=2).T
