"""One speaker's projection of the MFCCs, and their Gaussian mixture in it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkd.dsp import Floats

COEFFICIENTS, KEPT, COMPONENTS = 34, 18, 32
_SHAPES = (COEFFICIENTS,), (COEFFICIENTS,) * 2, (COMPONENTS,), *[(COMPONENTS, KEPT)] * 2
_FEWEST_FRAMES = 4 * COEFFICIENTS
_DITHER = 0.01  # gives a tone, or a few frames, some spread in every direction
_LEAST_VARIANCE = 0.01
_ITERATIONS = 50


@dataclass(frozen=True)
class Density:
    centre: Floats
    basis: Floats  # the projection's columns, and then the dropped directions, whitened
    log_weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, frames: Floats, independent: bool) -> Self:
        """The projection is by ICA if `independent`, and else by PCA."""
        # Imported late: it is slow to load, and not needed once voiceprints are cached.
        from sklearn.decomposition import PCA, FastICA
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        shape = max(len(frames), _FEWEST_FRAMES), COEFFICIENTS
        data = np.resize(frames, shape) + np.random.default_rng(0).normal(0, _DITHER, shape)
        pca = PCA(svd_solver="covariance_eigh").fit(data)
        data -= pca.mean_
        basis = pca.components_.T / np.sqrt(pca.explained_variance_)
        # Cut short, FastICA still gives a rotation and EM a mixture, and either will serve.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if independent:
                ica = FastICA(
                    algorithm="deflation",
                    whiten=False,
                    fun="exp",
                    max_iter=_ITERATIONS,
                    random_state=0,
                )
                basis[:, :KEPT] @= ica.fit(data @ basis[:, :KEPT]).components_.T
            else:
                basis[:, :KEPT] = pca.components_[:KEPT].T
            mixture = GaussianMixture(
                COMPONENTS,
                covariance_type="diag",
                reg_covar=_LEAST_VARIANCE,
                max_iter=_ITERATIONS,
                random_state=0,
            ).fit(data @ basis[:, :KEPT])
        fields = pca.mean_, basis, np.log(mixture.weights_), mixture.means_, mixture.covariances_
        return cls(*(field.astype(np.float32) for field in fields))

    @classmethod
    def from_flat(cls, flat: Floats) -> Self:
        parts = np.split(flat, np.cumsum([np.prod(shape) for shape in _SHAPES[:-1]]))
        return cls(*(part.reshape(shape) for part, shape in zip(parts, _SHAPES, strict=True)))

    def flat(self) -> Floats:
        return np.concatenate(list(vars(self).values()), axis=None)


class Likelihood:
    """A density's log-likelihood of each frame, short of a constant that all densities share.

    As published, it is the mixture's alone. `corrected` makes it a density over all coefficients,
    which can be compared between speakers: the projection's scale counts, and so do the dropped
    directions, as one Gaussian.
    """

    def __init__(self, density: Density, corrected: bool) -> None:
        self._basis = density.basis.T[: None if corrected else KEPT].copy()
        self._origin = (self._basis @ density.centre)[:, None]
        means, variances = density.means, density.variances
        self._linear, self._square = means / variances, -0.5 / variances
        costs = (means**2 / variances + np.log(variances)).sum(axis=1) / 2
        scale = np.linalg.slogdet(density.basis).logabsdet if corrected else 0
        self._constant = (density.log_weights - costs + scale)[:, None]

    def __call__(self, columns: Floats) -> Floats:
        """`columns` is (COEFFICIENTS, frames): sums over components are quickest that way round."""
        projected = self._basis @ columns - self._origin
        squares = projected**2
        each = self._linear @ projected[:KEPT]
        each += self._square @ squares[:KEPT]
        each += self._constant
        each -= (best := each.max(axis=0))
        total = np.exp(each.clip(-30, None, out=each), out=each).sum(axis=0)  # Denormals are slow.
        return np.asarray(best + np.log(total) - squares[KEPT:].sum(axis=0) / 2)
