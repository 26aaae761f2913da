"""Pointwise intervals for the smoothed density."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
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

    lows, nodes, whole, squares = _narrow_cells(model.smooth.sums, model.h / CELLS_PER_BANDWIDTH)
    if sample.correlated:
        resamples = _without_runs(whole, lows, sample)
    elif _size_is_stated(sample):
        resamples = _reweighted(whole, sample.total_weight / sample.effective_size)
    else:
        resamples = _reweighted(whole, squares / whole)
    count, mean, scatter = 0, np.zeros(len(points)), np.zeros(len(points))
    for count, drawn in enumerate(resamples, 1):
        weights = np.maximum(drawn, 1e-9 * whole + 1e-300)
        sums = Sums(nodes, weights, nodes[0], nodes[-1], is_sorted=True)
        change = model.refitted(sums, float(weights.sum())).pdf(points) * model.h - mean
        mean += change / count
        scatter += change * change * (1 - 1 / count)
    factor = (count - 1) / count if sample.correlated else MOST_GROUPS / (count - 1)
    return scatter * factor, float(stdtrit(count - 1, 0.5 + level / 2))


def _narrow_cells(sums: Sums, width: float) -> tuple[Floats, Floats, Floats, Floats]:
    """For each occupied cell: its least value, its middle, and the sums of w and of w^2."""
    values, weights = sums.sorted
    with np.errstate(over="ignore"):
        index = np.floor(values / width)
        (lasts,) = np.append((index[1:] != index[:-1]) | (np.diff(values) > width), True).nonzero()
    firsts = np.append(0, lasts[:-1] + 1)
    lows, whole = values[firsts], lasts - firsts + 1.0
    middles = lows + (values[lasts] - lows) / 2
    if weights is None:
        return lows, middles, whole, whole
    return lows, middles, np.add.reduceat(weights, firsts), np.add.reduceat(weights**2, firsts)


def _without_runs(whole: Floats, lows: Floats, sample: Sample) -> Iterator[Floats]:
    """The jackknife: the cells' weights without each run of a chain."""
    groups = int(np.clip(sample.effective_size / TIMES_PER_GROUP, LEAST_GROUPS, MOST_GROUPS))
    groups = min(groups, sample.size)
    for group in range(groups):
        rows = slice(group * sample.size // groups, (group + 1) * sample.size // groups)
        weights = None if sample.weights is None else sample.weights[rows]
        values, weights = primitives("support").sort(sample.values[rows], weights)
        yield whole - np.bincount(np.searchsorted(lows[1:], values, "right"), weights, len(whole))


def _reweighted(whole: Floats, unit: Floats | float) -> Iterator[Floats]:
    """The Bayesian bootstrap of draws that each weigh `unit`, from a fixed stream.

    It has 1 / MOST_GROUPS of the true variance, as the jackknife has: noise at full strength would
    look like structure to an adaptive estimate.
    """
    unit = np.maximum(unit / MOST_GROUPS, 1e-30 * whole + 1e-300)
    generator = np.random.default_rng(0)
    return (generator.gamma(whole / unit) * unit for _ in range(MOST_GROUPS))
