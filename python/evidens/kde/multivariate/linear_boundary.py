"""A boundary correction that is right to first order and never negative.

Near a bound the plain sum f is divided by the kernel's mass a inside the box, and multiplied by
exp(t), where (f / a)(1 + t) is the local linear estimate (Jones and Foster 1996).
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._support.large_arrays import slices
from ..._support.types import Floats, Numbers
from ..univariate.sums import some
from .box import Box
from .factors import axis_scales
from .grids import in_slabs
from .radial import Radial
from .rows import take_rows
from .sums import KernelSum
from .truncation import Truncation

#: t is below 2 at one bound. This caps it where several meet.
_MAX_EXPONENT = 4.0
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
        self._axes = Box(self._low, self._high).axes
        self._deviations = scales * kernel.deviation
        directions = (plain.factor / scales[:, None])[self._axes]
        self._truncation = Truncation(kernel, directions @ directions.T)
        self._depth_sums: dict[tuple[int, float, bool], tuple[KernelSum, float]] = {}
        self.normalised, self.log_height = not self._axes, plain.log_height

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        near = self._near(points)
        if not len(near):
            return self._plain.log_density(points, rough, skip)
        logs, far = np.empty(len(points)), np.delete(np.arange(len(points)), near)
        if len(far):
            logs[far] = self._plain.log_density(take_rows(points, far), rough, some(skip, far))
        for part in self._parts(near):
            logs[part] = np.add(*self._correct(take_rows(points, part), rough, some(skip, part)))
        return logs

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        return in_slabs(self._slab_sums, axes) if self._axes else self._plain.grid_sums(axes)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats | None]:
        if self._kernel.gaussian:
            points, weights = self._scatter_inside(index, offsets)
        else:
            points = self._plain.scatter(index, offsets)[0]
            weights = self._box.contains(points).astype(np.float64)
        points = points.clip(self._box.low, self._box.high)
        if self.normalised:
            return points, None
        near = self._near(points)
        for part in self._parts(near[weights[near] > 0]):
            weights[part] *= np.exp(self._correct(take_rows(points, part), True, None)[1])
        return points, weights

    def _scatter_inside(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats]:
        """Squeezes each normal in turn into what the bounds allow, weighted by that range's mass.

        No draw is wasted, and the weights vary smoothly (the GHK simulator).
        """
        from scipy.special import ndtr, ndtri

        factor, centres = self._plain.factor, take_rows(self._plain.rows.values, index)
        offsets, weights = offsets.copy(), np.ones(len(index))
        for axis in self._axes:
            middle = centres[:, axis] + offsets[:, :axis] @ factor[axis, :axis]
            below = ndtr((self._low[axis] - middle) / factor[axis, axis])
            mass = ndtr((self._high[axis] - middle) / factor[axis, axis]) - below
            offsets[:, axis] = ndtri(below + mass * ndtr(offsets[:, axis])).clip(-9, 9)
            weights *= mass
        return centres + offsets @ factor.T, weights

    def _near(self, points: Numbers) -> Numbers:
        reach = self._deviations * self._truncation.reach
        return np.flatnonzero(Box(self._low, self._high).near(points, reach))

    def _parts(self, index: Numbers) -> list[Numbers]:
        return [index[part] for part in slices(len(index), _NUMBERS_AT_ONCE // len(self._low))]

    def _correct(self, points: Numbers, rough: bool, skip: Numbers | None) -> tuple[Floats, Floats]:
        """The plain sum's logarithm, and t - log a."""
        ends = np.array([self._ends(axis, points[:, axis]) for axis in self._axes])
        log_mass, exponent, slopes = self._truncation.cut(ends[:, 0], ends[:, 1], rough)
        if self._plain.prefers_tree(len(points), rough and skip is None):
            directions = np.zeros(points.shape)
            directions[:, self._axes] = slopes.T / self._deviations[self._axes]
            logs, offsets = self._plain.walk(points, rough, skip, directions)
            exponent -= offsets
        else:
            logs = self._plain.log_density(points, rough, skip)
            for axis, pair, slope in zip(self._axes, ends, slopes, strict=True):
                for at, end, side, sums, log_scale in self._sides(axis, pair, rough):
                    weighted = sums.log_density(take_rows(points, at), rough, some(skip, at))
                    depth = np.exp(np.minimum(weighted + log_scale - logs[at].clip(-1e308), 100))
                    exponent[at] -= slope[at] * (end + side * depth)
        return logs, np.fmin(exponent, _MAX_EXPONENT) - log_mass

    def _slab_sums(self, axes: tuple[Floats, ...]) -> Floats:
        """As `_correct`, but the points of an axis that are far from its bounds share one cut."""
        sums = self._plain.grid_sums(axes)
        ends = [self._ends(axis, x) for axis, x in enumerate(axes)]
        distinct = [np.r_[True, (pair[:, 1:] != pair[:, :-1]).any(axis=0)] for pair in ends]
        shared = [np.cumsum(new) - 1 for new in distinct]
        below, above = (
            np.array(np.meshgrid(*lines, indexing="ij", copy=False))[self._axes]
            for lines in zip(
                *(pair[:, new] for pair, new in zip(ends, distinct, strict=True)), strict=True
            )
        )
        cut = self._truncation.cut(below.reshape(len(below), -1), above.reshape(len(above), -1))

        def spread_out(values: Floats, picks: list[Numbers]) -> Floats:
            values = values.reshape(below.shape[1:])
            for axis in reversed(range(len(axes))):
                values = values.take(picks[axis], axis)
            return values

        exponent = spread_out(cut.offset, shared)
        for axis, slope in zip(self._axes, cut.slopes, strict=True):
            for at, end, side, depth_sum, log_scale in self._sides(axis, ends[axis], True):
                part = (slice(None),) * axis + (slice(at[0], at[-1] + 1),)
                offsets = depth_sum.grid_sums((*axes[:axis], axes[axis][at], *axes[axis + 1 :]))
                offsets *= side * math.exp(log_scale)
                offsets /= np.maximum(sums[part], 1e-200)
                offsets += end.reshape(-1, *[1] * (len(axes) - axis - 1))
                offsets *= spread_out(
                    slope, [*shared[:axis], shared[axis][at], *shared[axis + 1 :]]
                )
                exponent[part] -= offsets
        np.minimum(exponent, _MAX_EXPONENT, out=exponent)
        exponent -= spread_out(cut.log_mass, shared)
        return np.multiply(sums, np.exp(exponent, out=exponent), out=sums)

    def _ends(self, axis: int, x: Numbers) -> Floats:
        """From each x to the two bounds, in standard deviations; infinite beyond the reach."""
        with np.errstate(over="ignore"):
            ends = np.subtract.outer([self._low[axis], self._high[axis]], x)
            ends /= self._deviations[axis]
        return np.where(np.abs(ends) < self._truncation.reach, ends, np.copysign(np.inf, ends))

    def _sides(
        self, axis: int, pair: Floats, rough: bool
    ) -> Iterator[tuple[Numbers, Floats, int, KernelSum, float]]:
        """For each bound: the points nearest it, their ends, the inward sign and `_depth_sum`.

        The rows' mean offset from a point is its end plus their mean depth inside that bound.
        """
        below, above = pair
        lower = -below < above
        for side, ends, bounds in ((1, below, self._low), (-1, above, self._high)):
            if len(at := np.flatnonzero((lower == (side > 0)) & np.isfinite(ends))):
                yield at, ends[at], side, *self._depth_sum(axis, bounds[axis], rough)

    def _depth_sum(self, axis: int, bound: float, rough: bool) -> tuple[KernelSum, float]:
        """The sum with each weight multiplied by the row's depth, and the log of its scale."""
        if (key := (axis, bound, rough)) not in self._depth_sums:
            plain, rows = self._plain, self._plain.rows
            with np.errstate(over="ignore"):
                weights = np.abs(rows.values[:, axis] - bound) / self._deviations[axis]
            # Accuracy is a share of the peak, so rows too deep to matter must not raise that.
            weights.clip(1e-100, 16 if rough else 1e9, out=weights)
            if rows.weights is not None:
                weights *= rows.weights
            deep = replace(rows, weights=weights, total=float(weights.sum()))
            sums = KernelSum(deep, plain.factor, plain.profile)
            self._depth_sums[key] = sums, float(np.log(deep.total / rows.total))
        return self._depth_sums[key]
