"""The axes of a grid in two or three dimensions."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.arrays import finite_floats
from ..._support.backend import primitives
from ..._support.checks import check_count
from ..._support.large_arrays import slices
from ..._support.types import Floats
from ..options import Options
from .factors import axis_scales, slice_scales
from .radial import Radial
from .rows import Rows

MAX_GRID_POINTS = 2**27
#: The fewest points along an axis of a default grid, and the most along each. The caps differ so
#: that a ridge too thin to resolve crosses the grid's lines at every phase, and keeps its mass.
_FEWEST = {2: 128, 3: 48}
_MOST = {2: (1024, 1001), 3: (128, 117, 109)}
#: Shares of the rows that a default axis may leave off each end, evenly spaced and then unevenly.
_EVEN_TRIMS = (0.0005, 0.0025)
_UNEVEN_TRIMS = (0.0025, 0.005, 0.01, 0.02)
_POINTS_AT_ONCE = 2**21


def grid_axes(
    requests: list[Any], rows: Rows, factor: Floats, kernel: Radial, options: Options
) -> tuple[Floats, ...]:
    """The axes for what `read_requests` returned."""
    if not any(request is None or isinstance(request, int) for request in requests):
        return tuple(requests)
    scales = np.column_stack([axis_scales(factor), slice_scales(factor)])
    if options.adaptive:
        scales *= [4, 0.5]  # for the widest and the narrowest kernels
    axes = []
    for axis, request in enumerate(requests):
        if not isinstance(request, np.ndarray):
            with np.errstate(over="ignore", invalid="ignore"):
                request = _Axis(rows, axis, kernel, scales[axis], options).points(request)
        axes.append(request)
    return tuple(axes)


def in_slabs(function: Callable[[tuple[Floats, ...]], Floats], axes: tuple[Floats, ...]) -> Floats:
    """A function of a grid, applied to parts of bounded size."""
    first, *others = axes
    step = max(_POINTS_AT_ONCE // math.prod(map(len, others)), 1)
    if step >= len(first):
        return function(axes)
    values = np.empty([len(axis) for axis in axes])
    for part in slices(len(first), step):
        values[part] = function((first[part], *others))
    return values


def read_requests(points: Any, dimensions: int) -> list[Any]:
    """A user's `points`, as None, a count or an array for each axis."""
    if dimensions > 3:
        raise ValueError(
            f"grids have 2 or 3 dimensions and this data has {dimensions}; use KDE(data).pdf(x) at "
            "your own points, or KDE(data).marginal(axes).grid()"
        )
    if points is None:
        return [None] * dimensions
    if isinstance(points, int | float | np.number):
        points = (points,) * dimensions
    if not isinstance(points, tuple | list) or len(points) != dimensions:
        raise ValueError(
            f"points must be a count, or a tuple of {dimensions} axes or counts; for the density "
            "at scattered points, use KDE(data).pdf(points)"
        )
    requests = [
        check_count(entry, "points", minimum=2)
        if np.isscalar(entry)
        else finite_floats(entry, "each axis in points", ndim=1).copy()
        for entry in points
    ]
    size = math.prod(entry if isinstance(entry, int) else len(entry) for entry in requests)
    check_count(size, "the number of grid points", maximum=MAX_GRID_POINTS)
    return requests


class _Axis:
    """Chooses points along one axis that cover the bulk of the rows and resolve the kernel."""

    def __init__(
        self, rows: Rows, axis: int, kernel: Radial, scales: Floats, options: Options
    ) -> None:
        ends = rows.low[[axis]], rows.high[[axis]]
        self._column = Rows(rows.values[:, axis, None], rows.weights, rows.total, *ends)
        self._axis, self._gaussian = axis, kernel.gaussian
        self._bounds = options.bounds[axis] if options.bounds else (-math.inf, math.inf)
        self._fewest, self._most = _FEWEST[rows.dimensions], _MOST[rows.dimensions][axis]
        self._pad = scales[0] * (4 if kernel.gaussian else kernel.reach)
        # The trapezoid rule needs more points on a kernel with corners.
        self._step = scales[1] * kernel.deviation * (1 if kernel.gaussian else 0.6)
        low, high = self._padded(rows.low[axis], rows.high[axis])
        #: Whether mass leaves by one end of a period, so that the other end must be covered too.
        self._wraps = options.boundary == "periodic" and bool({low, high} & {*self._bounds})

    def points(self, count: int | None) -> Floats:
        low, high = self._padded(self._column.low[0], self._column.high[0])
        if self._wraps:
            low, high = self._bounds
        for trim in _EVEN_TRIMS:
            if not (self._wraps or self._resolves(low, high)):
                low, high = self._padded(*self._quantiles(trim, 1 - trim))
        if not self._resolves(low, high):
            if count is None and (uneven := self._uneven()) is not None:
                return uneven
            least, lower, upper, most = self._quantiles(0.0025, 0.05, 0.95, 0.9975)
            low, high = self._padded(max(least, 2 * lower - upper), min(most, 2 * upper - lower))
        if count is None:
            # The density may be steep at a bound, where the trapezoid rule is least accurate.
            step = self._step / (4 if low == self._bounds[0] or high == self._bounds[1] else 1)
            count = max(int(min((high - low) / step + 2, self._most)), self._fewest)
        points = np.linspace(low, high, count)
        if not (points[1:] > points[:-1]).all():
            raise ValueError(
                f"float64 cannot resolve the bandwidth near {low:.6g} on axis {self._axis}; "
                "shift or rescale the data, or give another bandwidth"
            )
        return points

    @cached_property
    def _few(self) -> Rows:
        return self._column.thinned(2**14)

    def _quantiles(self, *levels: float) -> Floats:
        return self._few.quantiles(list(levels))[:, 0]

    def _resolves(self, low: float, high: float) -> bool:
        return (high - low) / self._step < self._most

    def _padded(self, low: Any, high: Any, pads: float = 1) -> tuple[Any, Any]:
        pad, (least, most) = pads * self._pad, self._bounds
        return np.maximum(low - pad, least), np.minimum(high + pad, most)

    def _uneven(self) -> Floats | None:
        """For clusters or long tails; None if the axis is just too long for its kernel."""
        values = primitives("support").sort(self._column.values[:, 0], None)[0]
        for trim in _UNEVEN_TRIMS:
            low, high = self._quantiles(trim, 1 - trim)
            kept = values[(values >= low) & (values <= high)]
            if self._wraps:
                kept = np.r_[self._bounds[0], kept, self._bounds[1]]
            if (points := self._stretches(kept)) is not None:
                return points
        least, lower, upper, most = self._quantiles(0.0025, 0.25, 0.75, 0.9975)
        return self._graded() if most - least > 8 * (upper - lower) else None

    def _stretches(self, values: Floats) -> Floats | None:
        """Even stretches about the sorted values, with one long step across each gap."""
        # A long step multiplies the density at its ends, which must therefore be minute.
        sigmas = math.sqrt(2 * math.log(100 + 100 * (values[-1] - values[0]) / self._step))
        starts, ends = self._padded(values, values, sigmas / 4 if self._gaussian else 1.01)
        gaps = np.flatnonzero(starts[1:] > ends[:-1])
        starts, ends = starts[np.r_[0, gaps + 1]], ends[np.r_[gaps, -1]]
        for steps in (0.5, 1, 1.5):
            counts = np.ceil((ends - starts) / (steps * self._step)) + 1
            if counts.sum() <= self._most:
                stretches = map(np.linspace, starts, ends, counts.astype(int))
                return np.unique(np.concatenate(list(stretches)))
        return None

    def _graded(self) -> Floats:
        """Points as dense as the rows are, up to what the kernel needs. In the tails they only
        sample the density."""
        levels = 1 / (1 + np.exp(np.linspace(5.3, -5.3, 24)))
        knots, step = self._quantiles(*levels), 1.5 * self._step
        # A point on a row, with a long step beside it, would overstate the mass.
        knots[[0, -1]] += 0.02 * (knots[[1, -2]] - knots[[0, -1]])
        low, high = self._padded(knots[0], knots[-1])
        ends = np.r_[np.linspace(low, knots[0], 6), np.linspace(knots[-1], high, 6)]
        points = np.unique(ends)
        for count in (self._most - len(ends)) * 1.25 ** np.arange(24):
            places = np.interp(np.linspace(levels[0], levels[-1], int(count)), levels, knots)
            places = (low + np.rint((places - low) / step) * step).clip(low, high)
            if len(more := np.unique(np.r_[ends, places])) > self._most:
                break
            points = more
        return points
