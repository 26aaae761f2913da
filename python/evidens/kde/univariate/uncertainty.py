"""Pointwise intervals for the smoothed density."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ..._support.types import Floats
from ..curve import Curve
from ..sample import Sample
from .condense import condense
from .model import Model
from .sums import Sums

MOST_GROUPS, LEAST_GROUPS = 64, 8
#: A run of a chain that the jackknife leaves out spans about this many autocorrelation times.
TIMES_PER_GROUP = 8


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
        from scipy.special import stdtrit

        stated = _size_is_stated(sample)
        resamples = _reweighted(model, sample) if stated else _without_groups(model, sample)
        refits = [model.refitted(*rest).pdf(points) * model.h for rest in resamples]
        variance = np.var(refits, axis=0, ddof=1) * (
            1 if stated else (len(refits) - 1) ** 2 / len(refits)
        )
        z = float(stdtrit(len(refits) - 1, 0.5 + level / 2))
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


def _without_groups(model: Model, sample: Sample) -> Iterator[tuple[Sums, float]]:
    """The jackknife: the sample without each run of a chain, or each share of a fixed shuffle."""
    sums, groups = model.smooth.sums, MOST_GROUPS
    if sample.correlated:
        groups = int(np.clip(sample.effective_size / TIMES_PER_GROUP, LEAST_GROUPS, groups))
    groups = min(groups, sample.size)
    labels = np.arange(sample.size) * groups // sample.size
    if not sample.correlated:
        labels[sums.order] = np.random.default_rng(0).permutation(labels)
    return (sums.subset(labels != group) for group in range(groups))


def _reweighted(model: Model, sample: Sample) -> Iterator[tuple[Sums, float]]:
    """The Bayesian bootstrap of `effective_size` draws, from a fixed stream."""
    values, weights = condense(model.smooth.sums, model.h / 64)
    counts, generator = weights * (sample.effective_size / weights.sum()), np.random.default_rng(0)
    for _ in range(MOST_GROUPS):
        drawn = generator.gamma(counts) + 1e-9 * counts
        yield Sums(values, drawn, values[0], values[-1], is_sorted=True), float(drawn.sum())
