"""Posterior over prior by a histogram or a kernel estimate. Their errors leave out the bias."""

from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.backend import primitives
from .._support.checks import check_count
from .._support.types import Floats
from ..kde import KDE
from ..kde.kernels import kernel
from ..kde.sample import Sample
from .marginal_prior import log_prior_masses
from .ratio import check_draws, even_scores, rough_quantiles, subdivided

MAX_BINS = 1_000_000


class HistogramRatio:
    """Each bin's posterior mass over its prior mass."""

    def __init__(self, sample: Sample, prior: Any, bins: Any) -> None:
        self.bounds = check_draws(sample, prior, "samples")
        if bins is None:
            edges = _reaching_bounds(_default_edges(sample), self.bounds)
        elif np.ndim(bins) == 0:
            count = check_count(bins, "bins", maximum=MAX_BINS)
            edges = _reaching_bounds(np.linspace(sample.low, sample.high, count + 1), self.bounds)
        else:
            edges = finite_floats(bins, "bins", ndim=1)
        if edges.size < 2 or (np.diff(edges) <= 0).any():
            raise ValueError("bins must be a count, or at least two edges in increasing order")
        self.prior, self.size, self.edges = prior, sample.effective_size, edges
        closed = np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
        sums = primitives("evidence").cell_sums(sample.values, sample.weights, closed)[:, 0]
        masses = sums / sample.total_weight
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.log(masses) - log_prior_masses(prior, edges[:-1], edges[1:])
            self._values = np.where(masses > 0, ratios, -np.inf)
            self._errors = np.sqrt(np.maximum(1 / masses - 1, 0) / sample.effective_size)

    def search_points(self) -> Floats:
        """The bins' middles; a bound stands for the bin that touches it."""
        points = self.edges[:-1] / 2 + self.edges[1:] / 2
        for end, bound in zip((0, -1), self.bounds, strict=True):
            if self.edges[end] == bound:
                points[end] = bound
        return points

    def log_value(self, x: Floats) -> Floats:
        return self._look_up(self._values, x, -np.inf)

    def error(self, x: Floats) -> Floats:
        return self._look_up(self._errors, x, np.inf)

    def _look_up(self, table: Floats, x: Floats, outside: float) -> Floats:
        inside = (x >= self.edges[0]) & (x <= self.edges[-1])
        return np.where(inside, table[np.searchsorted(self.edges[1:-1], x, "right")], outside)


class KernelRatio:
    """A kernel estimate, corrected at the prior's bounds, over the prior density."""

    def __init__(self, sample: Sample, prior: Any, bandwidth: Any) -> None:
        self.bounds = check_draws(sample, prior, "samples")
        self.prior, self.size = prior, sample.effective_size
        self._density = KDE(
            sample.values,
            weights=sample.weights,
            effective_size=sample.effective_size,
            bounds=self.bounds,
            bandwidth="auto" if bandwidth is None else bandwidth,
        )
        reach = self._density.bandwidth
        self.edges = np.clip([sample.low - reach, sample.high + reach], *self.bounds)
        self._quantiles = _quantiles(sample, 128)
        self._window = sample.effective_size * reach / kernel("gaussian").roughness

    def search_points(self) -> Floats:
        return subdivided(np.unique(np.r_[self.edges, self._quantiles]), 16)

    def log_value(self, x: Floats) -> Floats:
        return self._density.logpdf(x) - self.prior.logpdf(x)

    def error(self, x: Floats) -> Floats:
        # A linear boundary kernel has about six times the variance of the plain one at a bound.
        low, high = self.bounds
        distance = np.minimum(x - low, high - x) / self._density.bandwidth
        with np.errstate(divide="ignore", over="ignore"):
            variance = (1 + 5 * np.exp(-3 * distance)) / (self._window * self._density.pdf(x))
        return np.where((x >= self.edges[0]) & (x <= self.edges[-1]), np.sqrt(variance), np.inf)


def _quantiles(sample: Sample, count: int) -> Floats:
    return np.unique(rough_quantiles(sample, even_scores(sample.effective_size, count)))


def _default_edges(sample: Sample) -> Floats:
    """Even steps, of which a heavy tail takes many at once."""
    count = round(2 * sample.effective_size ** (1 / 3))
    points = _quantiles(sample, 4 * count)
    # The middle fifth of normal scores spans a fifth of a normal sample's range.
    low, high = np.quantile(points, [0.4, 0.6])
    width = min(points[-1] - points[0], 8 * (high - low)) / count
    steps = np.unique(np.round((points - points[0]) / width)) if width else np.zeros(1)
    return points[0] + width * steps


def _reaching_bounds(edges: Floats, bounds: tuple[float, float]) -> Floats:
    """The edges, with each end moved to the prior's bound if that is within a bin of it."""
    for end, inner, bound in zip((0, -1), (1, -2), bounds, strict=True):
        if edges.size > 1 and abs(edges[end] - bound) < abs(edges[end] - edges[inner]):
            edges[end] = bound
    return edges
