"""Posterior density over prior density, from draws of one parameter."""

import math
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from ..kde.sample import Sample
from .log_spline import fit_log_spline
from .marginal_prior import log_prior_masses

MIN_EFFECTIVE_SIZE = 30
#: The effective draws at each end that judge whether a bound is near, and set the slope beyond.
_OUTER_DRAWS = 10
#: Past this, the spline is crossing a gap between the draws, and even its error is a guess.
_LARGEST_ERROR = 3.0
#: Effective draws that are enough to place the cells, apart from those in the tails.
_PLACING_DRAWS = 4096


class SplineRatio:
    """The log ratio, which is the marginal likelihood of the parameter over the evidence.

    Each of a few hundred cells has a posterior mass and an exact prior mass, and a spline smooths
    the log of their ratio. Unlike a kernel estimate divided by the prior, this does not widen the
    tails, needs no correction at a bound, and is unmoved by a prior density that is unbounded.

    Attributes:
        edges: Of the cells. They span the draws, and reach a bound of the prior that is close by.
    """

    def __init__(self, sample: Sample, prior: Any, name: str) -> None:
        self.prior, self.size = prior, sample.effective_size
        self.bounds = check_draws(sample, prior, name)
        self.edges, self._inner = _cell_edges(sample, prior, *self.bounds)
        edges, cuts = self.edges, self.edges.copy()
        # A draw that sets an end is there by construction, and would raise the spline at it.
        cuts[0] = -np.inf if edges[0] == self.bounds[0] else math.nextafter(edges[0], math.inf)
        cuts[-1] = np.inf if edges[-1] == self.bounds[1] else edges[-1]
        sums, squares = primitives("evidence").cell_sums(sample.values, sample.weights, cuts).T
        log_priors = log_prior_masses(prior, edges[:-1], edges[1:])
        least = log_priors[np.isfinite(log_priors)].min()
        offsets = math.log(self.size) + np.maximum(log_priors, least - 30)
        scale = self.size / sample.total_weight
        self._fit, self._check = fit_log_spline(edges, scale * sums, offsets)
        variances = scale * sample.kish_size / sample.total_weight * squares
        self._covariance = self._check.covariance(edges[:-1] / 2 + edges[1:] / 2, variances)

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
        bias = float(gradient @ self._check.coefficients - shares @ self._fit(nearest))
        # The regression treats the total count as random, which adds 1 / size; it is fixed.
        variance = max(float(gradient @ self._covariance @ gradient) - 1 / self.size, 0)
        return math.sqrt(variance + bias**2)


def check_draws(sample: Sample, prior: Any, name: str) -> tuple[float, float]:
    """The prior's support, unless the draws cannot be a posterior sample under that prior."""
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
    return low, high


def _cell_edges(sample: Sample, prior: Any, least: float, most: float) -> tuple[Floats, Floats]:
    """Cell edges, and the two points inside them past which only a few draws lie.

    The edges are quantiles of the draws and even steps, to resolve both peaks and gaps.
    """
    size = sample.effective_size
    levels = np.append(even_scores(size, 96), [_OUTER_DRAWS / size, 1 - _OUTER_DRAWS / size])
    points = rough_quantiles(sample, levels)
    quantiles, (inner_low, inner_high) = points[:-2], points[-2:]
    low, high = quantiles[0], quantiles[-1]
    if math.isfinite(least) or math.isfinite(most):
        ends = np.array([[least, low, inner_high, high], [low, inner_low, high, most]])
        below, lowest, highest, above = log_prior_masses(prior, *ends)
        # Reach a bound if the stretch to it holds less of the prior than the outer draws do.
        low = least if math.isfinite(least) and not below > lowest else low
        high = most if math.isfinite(most) and not above > highest else high
    edges = subdivided(np.union1d(quantiles, np.linspace(low, high, 64)), 3)
    if step := _rounding_step(sample):  # a cell must hold all of a rounded value's range, or none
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


def rough_quantiles(sample: Sample, levels: Floats) -> Floats:
    """Draws near these levels: exact in the tails, and elsewhere from a few thousand of them."""
    values, weights = sample.values, sample.weights
    # An odd step does not keep to some of the walkers, if those are stored in turn.
    if (step := int(sample.kish_size / _PLACING_DRAWS) | 1) > 1:
        some = np.sort(values[::step])
        low, high = some[some.size // 256], some[-1 - some.size // 256]
        kept = (values < low) | (values > high)
        kept[::step] = True
        values = values[rows := np.flatnonzero(kept)]
        copies = np.where((values < low) | (values > high), 1.0, step)
        weights = copies if weights is None else copies * weights[rows]
    values, weights = primitives("support").sort(values, weights)
    totals = np.arange(1, values.size + 1) if weights is None else weights.cumsum()
    return values[totals[:-1].searchsorted(levels * totals[-1])]


def _rounding_step(sample: Sample) -> float:
    """The step to which the draws were rounded; 0 unless it is coarse enough to matter."""
    gaps = np.diff(np.sort(sample.values[:: 1 + sample.size // 4096]).astype(np.float64))
    steps = gaps[gaps > 0]
    is_rounded = 0 < steps.size < gaps.size / 2 and steps.min() > np.median(steps) / 2
    return float(steps.min()) if is_rounded else 0.0


def subdivided(edges: Floats, parts: int) -> Floats:
    """The sorted edges with each cell cut into equal parts, as far as float64 allows."""
    positions = np.arange(parts * (edges.size - 1) + 1) / parts
    return np.unique(np.interp(positions, np.arange(edges.size), edges))
