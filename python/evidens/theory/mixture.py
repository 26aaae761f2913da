"""Normal mixtures, for which the error of a kernel estimate is known exactly."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermeval
from numpy.polynomial.legendre import leggauss
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from .._support.arrays import as_floats, finite_floats, positive_floats, read_only
from .._support.checks import check_count, check_positive
from .._support.large_arrays import slices
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from ..kde.fitted import MAX_DRAWN
from ..kde.kernels import Kernel, as_kernel
from ..kde.shapes import GaussianShape, Shape
from ..kde.univariate.sums import shape_values
from .asymptotic import optimal_bandwidth

MAX_COMPONENTS = 256
#: Numbers whose temporary arrays stay in the cache.
_BLOCK = 1 << 15
_NORMAL = as_kernel("gaussian").shape
#: Standard deviations beyond which a normal density is below 1e-17 of its peak.
_REACH = 9.0
#: Integrates a polynomial piece against a normal density over its whole reach, to rounding.
_NODES, _NODE_WEIGHTS = leggauss(64)


class NormalMixture:
    """A mixture of normal densities in one dimension.

    Args:
        weights: The components' weights. They are scaled to sum to 1.
        means: Their means.
        stds: Their standard deviations.
        name: A label for the repr.
    """

    def __init__(self, weights: ArrayLike, means: ArrayLike, stds: ArrayLike, *, name: str = ""):
        shares = positive_floats(weights, "weights", or_zero=True)
        self.means, self.stds = finite_floats(means, "means", ndim=1), positive_floats(stds, "stds")
        if not shares.shape == self.means.shape == self.stds.shape:
            raise ValueError(
                "weights, means and stds must have one value for each component; got shapes "
                f"{shares.shape}, {self.means.shape} and {self.stds.shape}"
            )
        check_count(len(shares), "the number of components", maximum=MAX_COMPONENTS)
        if not shares.any():
            raise ValueError("weights are all zero; at least one must be positive")
        shares = shares / shares.max()
        self.weights = read_only(shares / shares.sum())
        self.name = name

    def __repr__(self) -> str:
        count = len(self.weights)
        name = f"{self.name}, " if self.name else ""
        return f"NormalMixture({name}{count} component{'s' * (count > 1)})"

    def pdf(self, x: ArrayLike) -> Any:
        """The density at `x`."""
        return self._mixed(_NORMAL, x, self.weights / self.stds)

    def derivative(self, x: ArrayLike, order: int = 1) -> Any:
        """A derivative of the density at `x`."""
        order = check_count(order, "order", minimum=0, maximum=32)
        points = as_floats(x, "x")
        parts = zip(self.weights, self.means, self.stds, strict=True)
        return sum(w * _normal_derivative(points - mean, std, order) for w, mean, std in parts)

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value at most `x`."""
        return self._mixed(_NORMAL.integral, x, self.weights)

    def sample(self, size: int, rng: Seed = None) -> Floats:
        """Independent draws."""
        size, generator = check_count(size, "size", minimum=0, maximum=MAX_DRAWN), as_generator(rng)
        draws, ends = np.empty(size), self.weights.cumsum()[:-1, None]
        for rows in slices(size, _BLOCK):
            # Counting the ends passed is quicker than a search, whose branches are unpredictable.
            component = (generator.random(len(block := draws[rows])) >= ends).sum(0, np.uint8)
            generator.standard_normal(out=block)
            block *= self.stds.take(component)
            block += self.means.take(component)
        return draws

    def roughness(self, order: int = 0) -> float:
        """The integral of the squared derivative of that order. Order 2 is the curvature."""
        order = check_count(order, "order", minimum=0, maximum=16)
        weights, means, stds = self._differences()
        return float((-1) ** order * weights @ _normal_derivative(means, stds, 2 * order))

    def mise(self, h: ArrayLike, n: ArrayLike, kernel: str | Kernel = "gaussian") -> Any:
        """The exact mean integrated squared error with `n` draws and bandwidth `h`."""
        return self.integrated_squared_bias(h, n, kernel) + self.integrated_variance(h, n, kernel)

    def integrated_squared_bias(
        self, h: ArrayLike, n: Any = None, kernel: str | Kernel = "gaussian"
    ) -> Any:
        """The part of `mise` due to smoothing, within 1e-14 of `roughness()`.

        It is the same for every `n`, so that may be left out: ``(h, kernel)`` works too.
        """
        if isinstance(n, str | Kernel) and kernel == "gaussian":
            n, kernel = None, n
        shape, h = as_kernel(kernel).shape, positive_floats(h, "h")
        bias = self._overlap(shape.self_convolution, h) - 2 * self._overlap(shape, h)
        sizes = np.ones(()) if n is None else np.ones_like(positive_floats(n, "n"))
        return np.maximum(bias + self.roughness(), 0) * sizes

    def integrated_variance(
        self, h: ArrayLike, n: ArrayLike, kernel: str | Kernel = "gaussian"
    ) -> Any:
        """The part of `mise` due to sampling."""
        kernel, h = as_kernel(kernel), positive_floats(h, "h")
        smoothed = self._overlap(kernel.shape.self_convolution, h)
        return (kernel.roughness / h - smoothed) / positive_floats(n, "n")

    def optimal_bandwidth(self, n: float, kernel: str | Kernel = "gaussian") -> float:
        """The bandwidth with the least `mise`, which may have several local minima."""
        n, kernel = check_positive(n, "n"), as_kernel(kernel)
        low = optimal_bandwidth(n, self.roughness(kernel.order), kernel) / 2
        high = max(16 * kernel.canonical_scale / self.roughness(), 8 * low)
        for count in (96, *[9] * 8):
            grid = np.geomspace(low, high, count)
            best = int(self.mise(grid, n, kernel).argmin())
            low, high = grid[max(best - 1, 0)], grid[min(best + 1, count - 1)]
        return float(grid[best])

    def integrated_squared_error(self, estimate: Any) -> float:
        """The integral of (estimate - density)^2, by the trapezoid rule.

        It uses 4,097 points across each component, and 4,097 across three times their joint span.

        Args:
            estimate: A fitted `KDE`, or a function from an array of points to the density there.
        """
        pdf: Callable[[Floats], Any] = getattr(estimate, "pdf", estimate)
        steps = np.linspace(-1, 1, 4097)
        near = self.means[:, None] + _REACH * self.stds[:, None] * steps
        far = (near.min() + near.max()) / 2 + 1.5 * np.ptp(near) * steps
        points = np.union1d(near, far)
        return float(np.trapezoid((pdf(points) - self.pdf(points)) ** 2, points))

    def _mixed(self, shape: Shape, x: ArrayLike, factors: Floats) -> Any:
        """The sum over the components of a factor times the shape of x, standardised."""
        points = as_floats(x, "x")
        flat, values = points.reshape(-1), np.empty(points.size)
        for rows in slices(points.size, _BLOCK // len(factors)):
            z = (flat[rows] - self.means[:, None]) / self.stds[:, None]
            values[rows] = np.einsum(
                "i,ij", factors, shape_values(shape, z.ravel()).reshape(z.shape)
            )
        return values.reshape(points.shape)[()]

    def _differences(self) -> tuple[Floats, Floats, Floats]:
        """The mixture that the difference of two draws follows."""
        return (
            np.outer(self.weights, self.weights).ravel(),
            np.subtract.outer(self.means, self.means).ravel(),
            np.hypot.outer(self.stds, self.stds).ravel(),
        )

    def _overlap(self, shape: Shape, h: Floats) -> Any:
        """The mean of shape((X - Y) / h) / h for two independent draws."""
        weights, means, stds = self._differences()
        values = [weights @ _smoothed(shape, means / each, stds / each) / each for each in h.flat]
        return np.reshape(values, h.shape)[()]


def _normal_derivative(x: Floats, std: Any, order: int) -> Any:
    z = np.clip(x / std, -40, 40)
    bell = np.exp(-z * z / 2) / (math.sqrt(2 * math.pi) * std)
    return hermeval(z, [0] * order + [1]) * bell / (-std) ** order if order else bell


def _smoothed(shape: Shape, means: Floats, stds: Floats) -> Any:
    """The mean of shape(U) for each normal U."""
    if isinstance(shape, GaussianShape):
        wider = np.hypot(stds, shape.scale)
        return shape.scale * sum(
            float(c) * shape.scale**order * _normal_derivative(-means, wider, order)
            for order, c in enumerate(shape.hermite)
        )
    total = 0
    for (left, right), piece in zip(pairwise(shape.packed.breaks), shape.packed.table, strict=True):
        low, high = (np.clip((end - means) / stds, -_REACH, _REACH) for end in (left, right))
        half = (high - low) / 2
        z = low + half * (1 + _NODES[:, None])
        values = polyval(np.clip(means + stds * z, left, right) - (left + right) / 2, piece[1])
        total += half * (_NODE_WEIGHTS @ (values * _normal_derivative(z, 1.0, 0)))
    return total
