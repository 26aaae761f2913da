"""Posterior density over prior density, from draws of one parameter."""

import math
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.blas import one_blas_thread
from .._support.types import Floats
from ..kde.sample import Sample
from .log_spline import fit_log_spline
from .marginal_prior import log_prior_masses

MIN_EFFECTIVE_SIZE = 30
#: The effective draws at each end that judge whether a bound is near, and set the slope beyond.
_OUTER_DRAWS = 10
#: Past this, the spline is crossing a gap between the draws, and even its error is a guess.
_LARGEST_ERROR = 3.0


class SplineRatio:
    """The log ratio, which is the marginal likelihood of the parameter over the evidence.

    Each of a few hundred cells has a posterior mass and an exact prior mass, and a spline smooths
    the log of their ratio. Unlike a kernel estimate divided by the prior, this does not widen the
    tails, needs no correction at a bound, and is unmoved by a prior density that is unbounded.

    Attributes:
        edges: Of the cells. They span the draws, and reach a bound of the prior that is close by.
    """

    def __init__(self, sample: Sample, prior: Any, name: str) -> None:
        check_draws(sample, prior, name)
        values, shares = sorted_draws(sample)
        self.prior, self.size = prior, sample.effective_size
        self.edges, self._inner = _cell_edges(values, shares, self.size, prior)
        masses, squares = _cell_sums(values, shares, self.edges)
        log_priors = log_prior_masses(prior, self.edges[:-1], self.edges[1:])
        offsets = math.log(self.size) + np.maximum(log_priors, _least_finite(log_priors) - 30)
        with one_blas_thread():
            self._fit, self._check = fit_log_spline(self.edges, self.size * masses, offsets)
            self._covariance = self._check.covariance(
                self.edges[:-1] / 2 + self.edges[1:] / 2, self.size * sample.kish_size * squares
            )

    def covers(self, x: Floats) -> Any:
        """Whether each point lies among the draws: not past them, nor in a gap between modes."""
        return np.isfinite(self.error(x))

    def search_points(self) -> Floats:
        """Points close enough together to locate a maximum."""
        return subdivided(self.edges, 16)

    def log_value(self, x: Floats) -> Floats:
        """The log ratio. Past the draws it follows a line, as far as their absence allows."""
        nearest = np.clip(x, self.edges[0], self.edges[-1])
        result = self._fit(nearest)
        if (outside := x != nearest).any():
            far, end = x[outside], nearest[outside]
            inner = np.where(far < end, self._inner[0], self._inner[1])
            fall = np.maximum(self._fit(inner) - result[outside], 0) / np.abs(inner - end)
            line = result[outside] - fall * np.abs(far - end)
            result[outside] = np.minimum(line, self._log_ceiling(far))
        return result

    def _log_ceiling(self, x: Floats) -> Floats:
        """For points past the draws, the log ratio that would have put three draws before them."""
        end = np.clip(x, self.edges[0], self.edges[-1])
        gap = log_prior_masses(self.prior, np.minimum(x, end), np.maximum(x, end))
        return math.log(3 / self.size) - gap

    def error(self, x: Floats) -> Floats:
        """One standard error of `log_value`, bias included; infinite where no draws are near."""
        nearest = np.clip(x, self.edges[0], self.edges[-1])
        basis = self._check.basis(nearest)
        variance = np.einsum("ij,ij->i", basis @ self._covariance, basis)
        errors = np.sqrt(variance + (basis @ self._check.coefficients - self._fit(nearest)) ** 2)
        return np.where((x == nearest) & (errors < _LARGEST_ERROR), errors, np.inf)

    def error_of_average(self, x: Floats, shares: Floats) -> float:
        """One standard error of the average of `log_value` over the points, bias included."""
        nearest = np.clip(x, self.edges[0], self.edges[-1])
        gradient = shares @ self._check.basis(nearest)
        bias = float(shares @ (self._check(nearest) - self._fit(nearest)))
        # The regression treats the total count as random, which adds 1 / size; it is fixed.
        variance = max(float(gradient @ self._covariance @ gradient) - 1 / self.size, 0)
        return math.sqrt(variance + bias**2)


def check_draws(sample: Sample, prior: Any, name: str) -> None:
    """Refuse draws that cannot be a posterior sample of one parameter under this prior."""
    if sample.dimensions != 1:
        raise ValueError(f"{name} must be draws of one parameter; got {sample.dimensions} columns")
    low, high = prior.support()
    if sample.low < low or sample.high > high:
        raise ValueError(
            f"{name} runs from {sample.low:g} to {sample.high:g}, outside the prior's support "
            f"({low:g}, {high:g}); pass the prior that the draws were made under"
        )
    if sample.low == sample.high:
        raise ValueError(f"{name} has too few distinct values; the parameter must be continuous")
    if sample.effective_size < MIN_EFFECTIVE_SIZE:
        hint = "; if the draws are independent but sorted, shuffle them" * sample.correlated
        raise ValueError(
            f"{name} has an effective size of {sample.effective_size:.1f}; draw enough for at "
            f"least {MIN_EFFECTIVE_SIZE}{hint}"
        )


def _cell_edges(
    values: Floats, shares: Floats | None, size: float, prior: Any
) -> tuple[Floats, Floats]:
    """Cell edges, and the two points inside them past which only a few draws lie.

    The edges are quantiles of the sorted values and even steps, to resolve both peaks and gaps.
    """
    levels = np.r_[even_scores(size, 96), _OUTER_DRAWS / size, 1 - _OUTER_DRAWS / size]
    points = sorted_quantiles(values, shares, levels)
    quantiles, (inner_low, inner_high) = points[:-2], points[-2:]
    low, high = quantiles[0], quantiles[-1]
    least, most = prior.support()
    if math.isfinite(least) or math.isfinite(most):
        ends = np.array([[least, low, inner_high, high], [low, inner_low, high, most]])
        below, lowest, highest, above = log_prior_masses(prior, *ends)
        # Reach a bound if the stretch to it holds less of the prior than the outer draws do.
        low = least if math.isfinite(least) and not below > lowest else low
        high = most if math.isfinite(most) and not above > highest else high
    edges = subdivided(np.unique(np.r_[quantiles, np.linspace(low, high, 64)]), 3)
    if step := _rounding_step(values):  # a cell must hold all of a rounded value's range, or none
        steps = np.floor((np.r_[edges[0] - step, edges] - quantiles[48]) / step + 0.5) + 0.5
        edges = np.unique(np.clip(quantiles[48] + step * steps, least, most))
    if edges.size < 10:
        raise ValueError("the draws have too few distinct values; the parameter must be continuous")
    return edges, np.clip([inner_low, inner_high], edges[1], edges[-2])


def even_scores(size: float, count: int) -> Floats:
    """Levels that are evenly spaced as normal scores, from the first effective draw to the last.

    Past those there may be many draws of negligible weight, which tell nothing.
    """
    from scipy.special import ndtr, ndtri

    return ndtr(ndtri(0.5 / size) * np.linspace(1, -1, count))


def sorted_draws(sample: Sample) -> tuple[Floats, Floats | None]:
    """The values in order, and their shares of the weight unless those are equal."""
    values, weights = primitives("support").sort(sample.values, sample.weights)
    return values, None if weights is None else weights / sample.total_weight


def sorted_quantiles(values: Floats, shares: Floats | None, levels: Floats) -> Floats:
    """Quantiles of `sorted_draws`, each of them one of the values."""
    if shares is None:
        return values[np.minimum(levels * values.size, values.size - 1).astype(np.intp)]
    return values[np.searchsorted(np.cumsum(shares)[:-1], levels)]


def _rounding_step(values: Floats) -> float:
    """The step to which the sorted values were rounded; 0 unless it is coarse enough to matter."""
    gaps = np.diff(values[:: 1 + values.size // 4096])
    steps = gaps[gaps > 0]
    is_rounded = 0 < steps.size < gaps.size / 2 and steps.min() > np.median(steps) / 2
    return float(steps.min()) if is_rounded else 0.0


def _cell_sums(values: Floats, shares: Floats | None, edges: Floats) -> tuple[Floats, Floats]:
    """The shares of the sorted values summed over each cell, and their squares likewise."""
    cells = np.searchsorted(values, edges)
    # A draw that sets an end is there by construction, and would raise the spline at it.
    cells[0] += values[cells[0]] == edges[0]
    cells = np.maximum.accumulate(cells)
    if shares is None:
        return np.diff(cells) / values.size, np.diff(cells) / values.size**2
    # For an empty cell, `reduceat` gives the next entry.
    padded = np.append(shares, 0)
    sums, squares = (np.add.reduceat(row, cells)[:-1] for row in (padded, padded**2))
    return sums * (np.diff(cells) > 0), squares * (np.diff(cells) > 0)


def subdivided(edges: Floats, parts: int) -> Floats:
    """The sorted edges with each cell cut into equal parts, as far as float64 allows."""
    positions = np.arange(parts * (edges.size - 1) + 1) / parts
    return np.unique(np.interp(positions, np.arange(edges.size), edges))


def _least_finite(values: Floats) -> float:
    return float(values[np.isfinite(values)].min())
