"""Stationary Gaussian process priors on the values of a function at given points."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._support.arrays import as_floats, finite_floats
from .._support.checks import check_choice, check_count, check_positive
from .._support.large_arrays import slices
from .._support.types import Floats
from .circulant import embed, regular_grid
from .gaussian_prior import factor_correlation, least_white, pivoted_cholesky
from .maps import Affine, Dense
from .prior_base import MAX_DIM, NormalPrior, per_entry

#: Correlation as a function of distance in length scales.
CORRELATIONS: dict[str, Callable[[Floats], Floats]] = {
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + math.sqrt(3) * r) * np.exp(-math.sqrt(3) * r),
    "matern52": lambda r: (1 + math.sqrt(5) * r + 5 / 3 * r**2) * np.exp(-math.sqrt(5) * r),
    "squared_exponential": lambda r: np.exp(-0.5 * r**2),
}
#: Up to here a triangular product is as fast as the FFT, and allows a full Laplace fit.
MAX_DENSE_GRID = 1536
MAX_DENSE_POINTS = 8192
MAX_FACTOR_ENTRIES = 1 << 26


class GaussianProcessPrior(NormalPrior):
    """A Gaussian process prior on a function's values at `points`.

    On a large regular grid a draw costs O(d log d), by the FFT. Covariances are within 1e-8 of
    the variance, once points are moved to the grid that they match up to rounding.

    Args:
        points: Shape ``(d,)`` or ``(d, axes)``, in any order; or a tuple of axes, for their grid
            with the last axis varying fastest.
        covariance: ``"matern12"`` (exponential), ``"matern32"``, ``"matern52"`` or
            ``"squared_exponential"``.
        length_scale: One number, or one for each axis.
        variance: The variance at each point.
        mean: One number, or one for each point.
    """

    _kind = "gaussian_process"

    def __init__(
        self,
        points: Any,
        covariance: str = "matern32",
        length_scale: Any = 1.0,
        variance: float = 1.0,
        mean: Any = 0.0,
    ) -> None:
        self.points = _as_points(points)
        self.covariance = check_choice(covariance, "covariance", CORRELATIONS)
        axes = self.points.shape[1]
        self.length_scale = per_entry(length_scale, "length_scale", axes, positive=True)
        self.variance = check_positive(variance, "variance")
        self.mean = per_entry(mean, "mean", len(self.points))
        self.std = np.broadcast_to(math.sqrt(self.variance), self.mean.shape)
        self.transform = self._factorise()

    def _factorise(self) -> Affine:
        from scipy.spatial.distance import cdist

        scaled = (self.points - self.points[0]) / self.length_scale
        size, std = len(scaled), math.sqrt(self.variance)
        correlation = CORRELATIONS[self.covariance]
        grid = regular_grid(self.points, self.length_scale) if size > MAX_DENSE_GRID else None
        if grid and (transform := embed(grid, correlation, self.mean, std)):
            return transform
        if size <= MAX_DENSE_POINTS:
            matrix = np.empty((size, size))
            for rows in slices(size, max(16, 2**14 // size)):  # temporaries then stay in the cache
                block = correlation(cdist(scaled[rows], scaled[: rows.stop]))
                matrix[rows, : rows.stop], matrix[: rows.stop, rows] = block, block.T
            factor = factor_correlation(matrix)
        else:
            factor = pivoted_cholesky(
                lambda index: correlation(cdist(scaled[[index]], scaled)[0]),
                size,
                max_rank=min(1024, MAX_FACTOR_ENTRIES // size),
                tolerance=1e-8,
            )
        if factor is None:
            advice = "shorten length_scale" if grid else "put them on a regular grid"
            raise ValueError(
                f"this covariance has no compact factor at {size:,} points; {advice}, "
                f"or use at most {MAX_DENSE_POINTS:,}"
            )
        return Dense(self.mean, np.multiply(factor, std, out=factor))

    def _whiten(self, points: Floats) -> Floats:
        return least_white(self.transform, points, self.std)

    def _state(self) -> dict[str, Any]:
        names = ("points", "covariance", "length_scale", "variance", "mean")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def __repr__(self) -> str:
        scales = ", ".join(f"{scale:.4g}" for scale in dict.fromkeys(self.length_scale))
        return (
            f"GaussianProcessPrior(dim={self.dim}, covariance={self.covariance!r}, "
            f"length_scale={scales}, variance={self.variance:.4g})"
        )


def _as_points(points: Any) -> Floats:
    if isinstance(points, tuple) and all(np.ndim(axis) == 1 for axis in points):
        check_count(math.prod(map(len, points)), "the number of points", maximum=MAX_DIM)
        axes = [as_floats(axis, "points") for axis in points]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    array = as_floats(points, "points")
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"points must have shape (d,) or (d, axes); got {array.shape}")
    check_count(len(array), "the number of points", maximum=MAX_DIM)
    return finite_floats(array, "points").reshape(len(array), -1)
