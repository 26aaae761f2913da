"""Estimates that keep their mass inside bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..._support.types import Floats, Numbers
from ..options import Options
from ..shapes import Shape, times_power
from .series import exponential, logarithm, product, quotient, taylor_shapes
from .smooth import Estimate, Smooth
from .sums import shape_values, some

#: Most widths of the bounds in one bandwidth.
MAX_WIDTHS = 100


@dataclass(frozen=True)
class Bounds:
    """An interval, possibly open at one or both ends, and how an estimate treats its ends."""

    low: float = -math.inf
    high: float = math.inf
    #: None if both ends are open.
    boundary: str | None = None

    @staticmethod
    def of(options: Options) -> "Bounds":
        return Bounds(*options.bounds[0], options.boundary) if options.bounds else OPEN

    def applied_to(self, smooth: Smooth) -> Estimate:
        if self.boundary is None:
            return smooth
        if smooth.h > MAX_WIDTHS * (self.high - self.low):
            raise ValueError(
                f"bandwidth {smooth.h:g} is over {MAX_WIDTHS} times the width of the bounds; "
                "use a smaller one"
            )
        return (Linear if self.boundary == "linear" else Folded)(smooth, self)

    def images(self, reach: float) -> Iterator[tuple[int, float, float]]:
        """(sign, pivot, target) of each map x -> target + sign (x - pivot) that folds onto x.

        The identity is left out, and so are maps that land further than `reach` from the bounds.
        """
        low, high, width = self.low, self.high, self.high - self.low
        for turn in range(math.floor(reach / width) + 1):
            for near, far, outward in ((low, high, -1), (high, low, 1)):
                if math.isfinite(near):
                    target = near + outward * turn * width if turn else near
                    mirrored = self.boundary == "reflect" and turn % 2 == 0
                    yield (-1, near, target) if mirrored else (1, far, target)

    def fit_runs(
        self, starts: Floats, ends: Floats, margin: float, within: "Bounds | None" = None
    ) -> tuple[Floats, Floats]:
        """Runs cut to these bounds or to `within`, with one added at each end of a period."""
        if self.boundary == "periodic":
            starts = np.append(starts, [self.low, self.high - margin])
            ends = np.append(ends, [self.low + margin, self.high])
        within = within or self
        starts, ends = np.maximum(starts, within.low), np.minimum(ends, within.high)
        return starts[starts <= ends], ends[starts <= ends]

    def with_images(self, points: Floats, reach: float) -> Floats:
        """The points, and those inside the bounds that fold onto any that lie outside."""
        if self.boundary not in ("reflect", "periodic"):
            return points
        outside = points[(points < self.low) | (points > self.high)]
        folded = (pivot + sign * (outside - target) for sign, pivot, target in self.images(reach))
        return np.concatenate([points, *folded])


OPEN = Bounds()


@dataclass(frozen=True, eq=False)
class Folded:
    """The mass that spills over a bound, mirrored back or wrapped round."""

    smooth: Smooth
    bounds: Bounds

    def series(self, points: Floats, order: int = 0) -> Floats:
        images = list(self._images(points, self.smooth.reach))
        series = self.smooth.series(np.concatenate([points, *(at for _, _, at in images)]), order)
        total, start = series[:, : len(points)], len(points)
        for sign, rows, at in images:
            part = series[:, start : start + len(at)]
            total[:, rows] += part * sign ** np.arange(order + 1)[:, None] if order else part
            start += len(at)
        return total

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        total, reach = self.smooth.log(points, skipped), self.smooth.reach
        if not self.smooth.kernel.compact:
            # Where the density is small, images from further out still count beside it.
            reach = np.hypot(reach, self.smooth.h * np.sqrt(2 * np.maximum(-total, 0)))
        for _, rows, at in self._images(points, reach):
            image = self.smooth.log(at, some(skipped, rows), total[rows])
            total[rows] = np.logaddexp(total[rows], image)
        return total

    def _images(
        self, points: Floats, reach: float | Floats
    ) -> Iterator[tuple[int, Numbers, Floats]]:
        """For each map: its sign, the points whose images are near the data, and those images."""
        sums = self.smooth.sums
        for sign, pivot, target in self.bounds.images(1.5 * self.smooth.reach):
            at = target + sign * (points - pivot)
            rows = np.flatnonzero((at - sums.high <= reach) & (sums.low - at <= reach))
            if len(rows):
                yield sign, rows, at[rows]


@dataclass(frozen=True, eq=False)
class Linear:
    """The nonnegative form of the local linear boundary estimate (Jones and Foster, 1996).

    With a_k the integral of u^k K(u) over the bounds and m the kernel-weighted mean of u, the plain
    sum is multiplied by exp(a_0 (a_2 - a_1 m) / (a_0 a_2 - a_1^2) - 1) / a_0, which is 1 away from
    the bounds.
    """

    smooth: Smooth
    bounds: Bounds

    def series(self, points: Floats, order: int = 0) -> Floats:
        return self.series_and_gain(points, order)[0]

    def series_and_gain(self, points: Floats, order: int) -> tuple[Floats, Floats]:
        """The series, and the density minus the plain sum. Points may lie outside the bounds."""
        smooth, shape = self.smooth, self.smooth.kernel.shape
        shapes = taylor_shapes(shape, order) + taylor_shapes(times_power(shape, 1), order)
        sums = smooth.sums.at(shapes, smooth.h, points)
        sums /= smooth.total
        series, first_moment = sums[: order + 1], sums[order + 1 :]
        np.maximum(series[0], 0, out=series[0])
        gain = -series[0] * ((points < self.bounds.low) | (points > self.bounds.high))
        (rows,) = (self._near_a_bound(points) & (series[0] > 1e-100)).nonzero()
        if len(rows):
            near = series[:, rows]
            log_factor = self._log_factor(points[rows], quotient(first_moment[:, rows], near), True)
            series[:, rows] = product(near, exponential(log_factor))
            gain[rows] = series[0, rows] - near[0]
        return series, gain

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        smooth, shape = self.smooth, self.smooth.kernel.shape
        near, logs = self._near_a_bound(points), np.empty(len(points))
        if len(rows := np.flatnonzero(~near)):
            logs[rows] = smooth.log(points[rows], some(skipped, rows))
        if len(rows := np.flatnonzero(near)):
            (sums, first_moment), exponents = smooth.sums.scaled(
                [shape, times_power(shape, 1)], smooth.h, points[rows], some(skipped, rows)
            )
            mean = np.divide(first_moment, sums, out=np.zeros_like(sums), where=sums > 0)
            log_factor = self._log_factor(points[rows], mean[None], smooth.kernel.compact)[0]
            logs[rows] = smooth.log_of(sums, exponents) + log_factor
        return logs

    def _near_a_bound(self, points: Floats) -> Numbers:
        distance = np.minimum(points - self.bounds.low, self.bounds.high - points)
        return (distance >= 0) & (distance < self.smooth.reach)

    def _log_factor(self, points: Floats, mean: Floats, clip: bool) -> Floats:
        shape, h, bounds = self.smooth.kernel.shape, self.smooth.h, self.bounds
        if clip:  # a mean of u beyond the kernel's reach is rounding noise
            mean[0] = np.minimum(np.maximum(mean[0], -shape.reach), shape.reach)
        with np.errstate(over="ignore"):
            from_low, from_high = (points - bounds.low) / h, (points - bounds.high) / h
        return linear_log_factor(shape, from_low, from_high, mean)


def linear_log_factor(shape: Shape, from_low: Floats, from_high: Floats, mean: Floats) -> Floats:
    """The series of the log of `Linear`'s factor, given (x - bound) / h and the series of m."""
    shapes = partial_moments(shape, len(mean) - 1)
    if from_low.min() < shape.reach:
        moments = np.array([shape_values(s, from_low) for s in shapes])
    else:
        moments = np.array([[float(s.step)] for s in shapes])
    if from_high.max() > -shape.reach:
        moments = moments - [shape_values(s, from_high) for s in shapes]
    a0, a1, a2 = moments.reshape(3, len(mean), -1)
    spread = a2 - quotient(product(a1, a1), a0)
    log_factor = quotient(a2 - product(a1, mean), spread) - logarithm(a0)
    log_factor[0] -= 1
    return log_factor


@cache
def partial_moments(shape: Shape, order: int) -> tuple[Shape, ...]:
    """The series of a_0, a_1 and a_2 in turn, as shapes of the distance from a lower bound."""
    return sum((taylor_shapes(times_power(shape, k).integral, order) for k in range(3)), ())
