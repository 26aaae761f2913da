"""Distributions fitted to posterior draws, for the far end of a bridge."""

from collections.abc import Iterator

import numpy as np

from .._support.types import Floats
from ..sampling.fitting import fit_mixture, fit_shapes
from ..sampling.mixture import Gaussian, Mixture, log_prior
from ..sampling.prior_base import normals

#: Draws that are enough for a fit: at least, and for each entry of a covariance.
_FITTED_ROWS, _ROWS_PER_ENTRY = 4096, 100
_MAX_FITTED_VALUES = 1 << 23
#: With more parameters, only their variances are fitted.
_MAX_COVARIANCE_DIM = 512


class NormalFit:
    """One Gaussian, from its shape in standardised coordinates."""

    def __init__(self, shape: Gaussian, centre: Floats, scale: Floats) -> None:
        self._shape = Gaussian(centre + scale * shape.mean, scale[:, None] * shape.factor)
        self.logpdf = self._shape.logpdf

    def draw(self, count: int, rng: "np.random.Generator") -> tuple[Floats, Floats]:
        """Points, and the log density at each."""
        scores = normals(rng, count, self._shape.mean.size)
        return self._shape.forward(scores), log_prior(scores) - self._shape.log_det


class MixtureFit:
    """A mixture with heavy tails, likewise."""

    def __init__(self, mixture: Mixture, centre: Floats, scale: Floats) -> None:
        self._mixture, self._centre, self._scale = mixture, centre, scale

    def logpdf(self, points: Floats) -> Floats:
        standard = (points - self._centre) / self._scale
        return self._mixture.logpdf(standard) - np.log(self._scale).sum()

    def draw(self, count: int, rng: "np.random.Generator") -> tuple[Floats, Floats]:
        """Points, and the log density at each."""
        points = self._centre + self._scale * self._mixture.sample(count, rng)
        return points, self.logpdf(points)


Fit = NormalFit | MixtureFit


class Fitter:
    """Standardises (chain, draw, dim) draws, and refuses them unless they fill every dimension."""

    def __init__(self, chains: Floats) -> None:
        dim = chains.shape[2]
        count = min(max(_FITTED_ROWS, _ROWS_PER_ENTRY * dim**2), _MAX_FITTED_VALUES // dim + 1)
        rows = _thinned(chains, count)
        self._centre, self.scale = _centre_and_scale(rows)
        self._rows = rows - self._centre
        self._rows /= self.scale
        _check_full_rank(self._rows[:, :_MAX_COVARIANCE_DIM])

    def fits(self, effective_size: float, rng: "np.random.Generator") -> Iterator[Fit]:
        """A quick fit, and then a thorough one."""
        count, dim = self._rows.shape
        if dim <= _MAX_COVARIANCE_DIM and (full := fit_shapes(self._rows, np.ones((1, count)))):
            yield NormalFit(full.shapes[0], self._centre, self.scale)
        mixture = fit_mixture(self._rows, rng=rng, effective_size=min(effective_size, count))
        yield MixtureFit(mixture, self._centre, self.scale)


def _thinned(chains: Floats, count: int) -> Floats:
    """All the draws, or evenly spaced ones numbering at least `count`, one a row."""
    # An odd step does not keep to some of the walkers, if those are stored in turn.
    step = max(chains[..., 0].size // count - 1, 0) | 1
    return chains[:, ::step].reshape(-1, chains.shape[2])


def _centre_and_scale(rows: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, roughly, and at any magnitude."""
    columns = np.ascontiguousarray(_thinned(rows[None], 1024).T)
    if not (ranges := np.ptp(columns, axis=1)).all():
        raise ValueError("draws has a constant column; leave fixed parameters out")
    return columns.mean(axis=1), (columns / ranges[:, None]).std(axis=1) * ranges


def _check_full_rank(white: Floats) -> None:
    rows = _thinned(white[None], 256 + 4 * white.shape[1])
    rows = rows - rows.mean(axis=0)
    # Squares are far cheaper to factor, and settle all but the thinnest cases.
    if np.linalg.eigvalsh(rows.T @ rows)[0] > 1e-10 * rows.size:
        return
    spreads = np.linalg.svd(rows, compute_uv=False)
    if spreads[-1] < 1e-11 * spreads[0]:
        raise ValueError(
            "draws has a column that the others determine, as when they sum to 1, or too few "
            "distinct rows; leave such a parameter out"
        )
