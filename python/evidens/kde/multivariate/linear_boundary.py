"""A boundary correction that is right to first order and never negative.

Near a bound the plain sum f is divided by the kernel's mass a inside the box, and multiplied by
exp(t), where (f / a)(1 + t) is the local linear estimate (Jones and Foster 1996).
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from ..._support.types import Floats, Numbers
from .boundaries import Box
from .corners import corner_moments
from .factors import axis_scales
from .radial import Radial
from .sums import KernelSum, grid_by_points

#: t is below 2 at one bound. This caps it where several meet.
_MAX_EXPONENT = 4.0
#: Below this correlation, cutting a Gaussian one axis at a time errs by under 1e-3.
_SLIGHT_TILT = 0.25
#: Corners of two bounds are integrated with up to this many bounded axes, and corners of three
#: within this many standard deviations.
_MAX_PAIRED_AXES, _TRIPLE_REACH = 4, 2.0
_NUMBERS_AT_ONCE = 2**20


class LinearCorrected:
    """The corrected sum. Bounds that no row comes near are left alone."""

    widths = (1.0, 1.0)

    def __init__(self, plain: KernelSum, kernel: Radial, box: Box) -> None:
        self._plain, self._kernel, self._box = plain, kernel, box
        rows, scales = plain.rows, axis_scales(plain.factor)
        reach = (1.5 if kernel.gaussian else 2) * kernel.reach * scales
        self._low = np.where(rows.low - box.low < reach, box.low, -np.inf)
        self._high = np.where(box.high - rows.high < reach, box.high, np.inf)
        self._axes = Box(self._low, self._high, False).axes
        self._deviations = scales * kernel.deviation
        self._directions = (plain.factor / scales[:, None])[self._axes]
        self._correlation = self._directions @ self._directions.T
        self._depth_sums: dict[tuple[int, float], tuple[KernelSum, float]] = {}
        self.normalised, self.log_height = not self._axes, plain.log_height

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        logs = self._plain.log_density(points, rough, skip)
        return logs + self._log_correction(points, logs, rough, skip)

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        return grid_by_points(self, axes)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats | None]:
        if self._kernel.gaussian:
            points, weights = self._scatter_inside(index, offsets)
        else:
            points = self._plain.scatter(index, offsets)[0]
            weights = self._box.contains(points).astype(np.float64)
        points = points.clip(self._box.low, self._box.high)
        if self.normalised:
            return points, None
        logs = self._plain.log_density(points, True)
        return points, weights * np.exp(self._log_correction(points, logs, True, None))

    def _scatter_inside(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats]:
        """Squeezes each normal in turn into what the bounds allow, weighted by that range's mass.

        No draw is wasted, and the weights vary smoothly (the GHK simulator).
        """
        from scipy.special import ndtr, ndtri

        factor, centres = self._plain.factor, self._plain.rows.values.take(index, axis=0)
        offsets, weights = offsets.copy(), np.ones(len(index))
        for axis in self._axes:
            middle = centres[:, axis] + offsets[:, :axis] @ factor[axis, :axis]
            below = ndtr((self._low[axis] - middle) / factor[axis, axis])
            mass = ndtr((self._high[axis] - middle) / factor[axis, axis]) - below
            offsets[:, axis] = ndtri(below + mass * ndtr(offsets[:, axis])).clip(-9, 9)
            weights *= mass
        return centres + offsets @ factor.T, weights

    def _log_correction(
        self, points: Numbers, logs: Floats, rough: bool, skip: Numbers | None
    ) -> Floats:
        """t - log a, given the plain sum's logarithms."""
        reach = self._deviations * (self._kernel.reach / self._kernel.deviation)
        near = Box(self._low, self._high, False).near(points, reach)
        correction, every = np.zeros(len(points)), np.flatnonzero(near & (logs > -np.inf))
        step = max(_NUMBERS_AT_ONCE // max(len(self._axes), 1) ** 2, 1)
        for start in range(0, len(every), step):
            part = every[start : start + step]
            skipped = None if skip is None else skip[part]
            correction[part] = self._correct(points.take(part, axis=0), logs[part], rough, skipped)
        return correction

    def _correct(self, points: Numbers, logs: Floats, rough: bool, skip: Numbers | None) -> Floats:
        axes, deviations = self._axes, self._deviations[self._axes, None]
        coordinates = points.T[axes]
        below = (self._low[axes, None] - coordinates) / deviations
        above = (self._high[axes, None] - coordinates) / deviations
        log_mass, means, slopes = self._truncate(below, above)
        exponent = np.zeros(len(points))
        for k, axis in enumerate(axes):
            # The rows' mean offset from the point follows from their mean depth inside a bound.
            lower = -below[k] < above[k]
            for side, end, bound in ((1, below[k], self._low), (-1, above[k], self._high)):
                at = np.flatnonzero((lower == (side > 0)) & (np.abs(slopes[k]) > 1e-9))
                if len(at) and np.isfinite(bound[axis]):
                    sums, log_scale = self._depth_sum(axis, bound[axis])
                    weighted = sums.log_density(
                        points[at], rough, None if skip is None else skip[at]
                    )
                    depth = np.exp(np.minimum(weighted + log_scale - logs[at], 700))
                    exponent[at] -= slopes[k, at] * (end[at] + side * depth - means[k, at])
        return np.minimum(exponent, _MAX_EXPONENT) - log_mass

    def _truncate(self, below: Floats, above: Floats) -> tuple[Floats, Floats, Floats]:
        """The log mass, mean m and V^-1 m of the kernel cut to a box, with V its covariance."""
        found, kernel = self._cut_in_turn(self._correlation, below, above), self._kernel
        count, depths = len(below), np.minimum(-below, above)
        if count > _MAX_PAIRED_AXES:
            return found
        tilted = np.abs(self._correlation) > _SLIGHT_TILT
        close = depths < min(kernel.reach / kernel.deviation, 4)
        for first, second in combinations(range(count), 2):
            inexact = tilted[first, second] or not kernel.gaussian
            if inexact and len(at := np.flatnonzero(close[first] & close[second])):
                self._mend_pair(found, np.array([first, second]), at, below, above)
        if count == 3 and np.triu(tilted, 1).sum() > kernel.gaussian:
            # The pairs miss something only near all three bounds, so the costly integral fades in.
            shares = np.minimum(_TRIPLE_REACH - depths.max(axis=0), 1)
            if len(at := np.flatnonzero(shares > 0)):
                exact = corner_moments(kernel, self._directions, below[:, at], above[:, at])
                for values, better in zip(found, exact, strict=True):
                    values[..., at] += shares[at] * (better - values[..., at])
        return found

    def _mend_pair(
        self, found: tuple[Floats, ...], pair: Numbers, at: Numbers, below: Floats, above: Floats
    ) -> None:
        """Adds what cutting in turn misses where the bounds of two axes meet."""
        (log_mass, means, slopes), part = found, np.ix_(pair, at)
        below, above, directions = below[part], above[part], self._directions[pair]
        if len(means) == 2:
            exact = corner_moments(self._kernel, directions, below, above)
            log_mass[at], means[part], slopes[part] = exact
            return
        # On a grid, whole lines of points share these two coordinates.
        keys = np.where(-below < above, below - 1, above + 1)  # apart even on the bounds
        _, first, same = np.unique(keys[0] + 1j * keys[1], return_index=True, return_inverse=True)
        below, above, correlation = below[:, first], above[:, first], directions @ directions.T
        exact = corner_moments(self._kernel, directions, below, above)
        rough = self._cut_in_turn(correlation, below, above)
        gain, shift, tilt = (a - b for a, b in zip(exact, rough, strict=True))
        log_mass[at] += gain[same]
        means[:, at] += (self._correlation[:, pair] @ np.linalg.pinv(correlation) @ shift)[:, same]
        slopes[part] += tilt[:, same]

    def _cut_in_turn(
        self, correlation: Floats, below: Floats, above: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """An approximation to `_truncate`.

        Cuts one axis at a time and keeps two moments. That is exact near one bound, and for a
        Gaussian with uncorrelated axes. Other Gaussians improve if each cut is then redone in the
        light of the rest (expectation propagation).
        """
        log_mass, count = np.zeros(below.shape[1]), len(below)
        # Each cut stands in as a factor exp(constant + slope u - curve u^2 / 2).
        means, constants, slopes, curves = np.zeros((4, *below.shape))
        covariance = np.repeat(correlation[..., None], below.shape[1], axis=2)
        redo = self._kernel.gaussian and np.abs(correlation - np.eye(count)).max() > 0.1
        for k in list(range(count)) * (3 if redo else 1):
            column, before = covariance[k].copy(), means[k].copy()
            uncut = 1 / np.maximum(1 / column[k] - curves[k], 1)
            centre, scale = uncut * (before / column[k] - slopes[k]), np.sqrt(uncut)
            mass, mean, variance = self._kernel.truncated(
                (below[k] - centre) / scale, (above[k] - centre) / scale
            )
            mean, variance = centre + scale * mean, uncut * variance
            after = _log_partition(mean, variance)
            constants[k] = np.log(mass) - after + _log_partition(centre, uncut)
            slopes[k], curves[k] = mean / variance - centre / uncut, 1 / variance - 1 / uncut
            log_mass += after - _log_partition(before, column[k])
            means += column * ((mean - before) / column[k])
            covariance -= column * column[:, None] * ((column[k] - variance) / column[k] ** 2)
        return log_mass + constants.sum(axis=0), means, slopes

    def _depth_sum(self, axis: int, bound: float) -> tuple[KernelSum, float]:
        """The sum with each weight multiplied by the row's depth, and the log of its scale."""
        if (axis, bound) not in self._depth_sums:
            plain, rows = self._plain, self._plain.rows
            depths = np.abs(rows.values[:, axis] - bound) / self._deviations[axis] + 1e-100
            weights = depths if rows.weights is None else depths * rows.weights
            deep = replace(rows, weights=weights, total=float(weights.sum()))
            self._depth_sums[axis, bound] = (
                KernelSum(deep, plain.factor, plain.profile),
                float(np.log(deep.total / rows.total)),
            )
        return self._depth_sums[axis, bound]


def _log_partition(mean: Floats, variance: Floats) -> Floats:
    return (mean**2 / variance + np.log(variance)) / 2
