"""Pointwise intervals for the smoothed density."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..._support.types import Floats, Numbers
from ..curve import Curve
from ..sample import Sample
from .model import Model
from .sums import Sums

MOST_GROUPS, LEAST_GROUPS = 64, 8
#: A run of a chain that the jackknife leaves out spans about this many autocorrelation times.
TIMES_PER_GROUP = 8
#: Resamples merge the rows in cells this many to a bandwidth, which barely moves a variance.
CELLS_PER_BANDWIDTH = 16


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Band(Curve):
    """A curve with pointwise intervals for its expectation, the smoothed density.

    Attributes:
        lower: The lower end of each interval.
        upper: The upper end.
        level: The probability with which each interval covers.
    """

    lower: Floats
    upper: Floats
    level: float

    def __repr__(self) -> str:
        return f"Band(level {self.level:.4g}, {super().__repr__().removeprefix('Curve(')}"


def interval_ends(
    model: Model, sample: Sample, points: Floats, values: Floats, level: float
) -> tuple[Floats, Floats]:
    """Score intervals: the densities f from which the estimate is within z of their own error.

    The variance is taken as proportional to f. That keeps the intervals nonnegative, skews them
    where observations are few, and leaves them open above where there are none.
    """
    if sample.size < 2:
        raise ValueError("a band needs at least two observations")
    density = values * model.h
    if model.is_plain and not sample.correlated:
        variance = _independent_variance(model, sample, points, density)
        z = NormalDist().inv_cdf(0.5 + level / 2)
    else:
        variance, z = _resampled_variance(model, sample, points, level)
    if model.kernel.signed:
        return values - z * np.sqrt(variance) / model.h, values + z * np.sqrt(variance) / model.h
    # One typical observation's worth of variance steadies the ratio where the density is near 0.
    typical = model.kernel.roughness / (
        sample.kish_size if sample.correlated else sample.effective_size
    )
    spread = z * z * (variance + typical * typical) / (density + typical)
    upper = density + spread / 2 + np.sqrt(spread * (density + spread / 4))
    inside = (model.bounds.low <= points) & (points <= model.bounds.high)
    return density * (density / upper) / model.h, upper * inside / model.h


def _size_is_stated(sample: Sample) -> bool:
    """Whether the rows stand for a given number of independent draws, as counts do."""
    return not sample.correlated and sample.effective_size != sample.kish_size


def _independent_variance(model: Model, sample: Sample, points: Floats, density: Floats) -> Floats:
    """sum_i v_i (K_i - f)^2, where v_i is the variance of a row's share of the weight."""
    sums, shape, total = model.smooth.sums, model.kernel.shape, model.smooth.total
    if _size_is_stated(sample) or sums.weights is None:
        divisor = total * sample.effective_size
    else:
        sums, divisor = Sums(sums.values, np.square(sums.weights), sums.low, sums.high), total**2
    finite = np.where(np.isfinite(points), points, sums.low)
    second, first = (sums.at([s], model.h, finite)[0] / divisor for s in (shape.squared, shape))
    variance = second - density * (2 * first - density / sample.effective_size)
    return np.maximum(variance, 0) * np.isfinite(points)


def _resampled_variance(
    model: Model, sample: Sample, points: Floats, level: float
) -> tuple[Floats, float]:
    """The variance over refits, and the quantile of Student's t that goes with their number."""
    from scipy.special import stdtrit

    nodes, cells = _narrow_cells(model.smooth.sums, model.h / CELLS_PER_BANDWIDTH)
    whole, stated = np.bincount(cells, sample.weights).astype(float), _size_is_stated(sample)
    if stated:
        resamples = _reweighted(whole, sample)
    else:
        resamples = _without_groups(whole, cells, model.smooth.sums.order, sample)
    count, mean, squares = 0, np.zeros(len(points)), np.zeros(len(points))
    for count, drawn in enumerate(resamples, 1):
        weights = np.maximum(drawn, 1e-9 * whole)
        sums = Sums(nodes, weights, nodes[0], nodes[-1], is_sorted=True)
        change = model.refitted(sums, float(weights.sum())).pdf(points) * model.h - mean
        mean += change / count
        squares += change * change * (1 - 1 / count)
    factor = 1 / (count - 1) if stated else (count - 1) / count
    return squares * factor, float(stdtrit(count - 1, 0.5 + level / 2))


def _narrow_cells(sums: Sums, width: float) -> tuple[Floats, Numbers]:
    """The middle of the values in each occupied cell, and each row's cell."""
    order, values = sums.order, sums.sorted[0]
    with np.errstate(over="ignore"):
        index = np.floor(values / width)
        starts = np.append(True, (index[1:] != index[:-1]) | (np.diff(values) > width))
    cells = np.empty(len(values), np.intp)
    cells[order] = np.cumsum(starts) - 1
    lows, highs = values[starts], values[np.roll(starts, -1)]
    return lows + (highs - lows) / 2, cells


def _without_groups(
    whole: Floats, cells: Numbers, order: Numbers, sample: Sample
) -> Iterator[Floats]:
    """The jackknife: the weights without each run of a chain, or each share of a fixed shuffle."""
    if sample.correlated:
        groups = int(np.clip(sample.effective_size / TIMES_PER_GROUP, LEAST_GROUPS, MOST_GROUPS))
        rows = np.arange(sample.size)
    else:
        groups = MOST_GROUPS
        rows = np.random.default_rng(0).permutation(order)
    for group in np.array_split(rows, min(groups, sample.size)):
        weights = None if sample.weights is None else sample.weights[group]
        yield whole - np.bincount(cells[group], weights, len(whole))


def _reweighted(whole: Floats, sample: Sample) -> Iterator[Floats]:
    """The Bayesian bootstrap of `effective_size` draws, from a fixed stream."""
    unit, generator = sample.total_weight / sample.effective_size, np.random.default_rng(0)
    return (generator.gamma(whole / unit) * unit for _ in range(MOST_GROUPS))
