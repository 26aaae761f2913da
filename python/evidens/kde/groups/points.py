"""Points that serve every group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..._support.checks import check_count
from ..._support.types import Floats
from ..univariate import grid
from ..univariate.mesh import MAX_POINTS, fill_runs, runs_around
from ..univariate.model import Model
from ..univariate.smooth import Smooth
from .estimates import Estimates
from .table import check_cells

MOST_HALVINGS = 7
UNRESOLVED = (
    "unresolved: float64 is too coarse for its bandwidth; subtract an offset or give points"
)


def shared_curves(estimates: Estimates, points: Any) -> tuple[Floats, Floats]:
    """The points that a `points` argument asks for, and each group's density at them."""
    if points is None:
        return _resolved_curves(estimates)
    if isinstance(points, int | np.integer):
        count = check_count(points, "points", minimum=2, maximum=MAX_POINTS)
        check_cells(len(estimates.bandwidth), count)
        points = np.linspace(*_span(estimates), count)
    return grid.curve_values(cast(Model, estimates), points)


def _margin(estimates: Estimates, h: Any) -> Any:
    """How far a curve of that bandwidth extends past its data."""
    return Smooth(cast(Any, None), estimates.options.kernel, h, 1).margin


def _span(estimates: Estimates) -> tuple[float, float]:
    """From the lowest end of any group's own curve to the highest."""
    groups, (low, high) = estimates.usable, estimates.rows.extents
    if not len(groups):
        return float(np.nanmin(low)), float(np.nanmax(high))
    if not estimates.options.adaptive:
        margin = _margin(estimates, estimates.bandwidth[groups])
        groups = groups[[(low[groups] - margin).argmin(), (high[groups] + margin).argmax()]]
    ends = np.array([grid.curve_values(estimates.model(group), 2)[0] for group in groups])
    return float(ends.min()), float(ends.max())


def _resolved_curves(estimates: Estimates) -> tuple[Floats, Floats]:
    """Curves whose trapezoid mass is 1: a group's step is halved until its own is."""
    kernel, count = estimates.options.kernel, len(estimates.bandwidth)
    fractions = np.full(count, kernel.shape.reach / 8 if kernel.compact else 1 / 3)
    coarse = np.zeros(count, bool)
    for _ in range(MOST_HALVINGS + 1):
        low, high = _span(estimates)
        finest = np.nanmin(estimates.bandwidth * fractions, initial=np.inf)
        steps = (high - low) / finest
        if steps < grid.MOST_EVEN_POINTS:
            points = np.linspace(low, high, max(math.ceil(steps) + 1, grid.LEAST_POINTS))
            fractions = np.minimum(
                fractions, (high - low) / (len(points) - 1) / estimates.bandwidth
            )
        else:
            points = _uneven_points(estimates, fractions)
        table = estimates.pdf(points)
        with np.errstate(over="ignore", invalid="ignore"):
            widths = np.convolve(np.diff(points), [0.5, 0.5])
            coarse = np.abs(table @ widths - 1) > grid.MASS_TOLERANCE
        if not coarse.any():
            break
        fractions[coarse] /= 2
    table[coarse] = np.nan
    estimates.fail(coarse, UNRESOLVED)
    return points, table


def _uneven_points(estimates: Estimates, fractions: Floats) -> Floats:
    """Points near each group's data at a step that suits it, and zeros at the ends of the gaps."""
    stretches = list(_stretches(estimates, fractions))
    if sum(stretch.count for stretch in stretches) > grid.MOST_WHOLE_POINTS:
        coarser = 2 if estimates.options.kernel.compact else 4
        stretches = [replace(s, step=s.step * coarser) if s.outlying else s for s in stretches]
    points = np.array([-np.inf, np.inf])
    for stretch in sorted(stretches, key=lambda stretch: stretch.step):
        check_cells(len(fractions), math.ceil(min(stretch.count, 1e18)))
        points = _refined(points, fill_runs(*stretch.runs, stretch.step), stretch.step)
    first, last = points[1], points[-2]
    for stretch in stretches:
        (starts, ends), guard = stretch.runs, grid.UNDERFLOW_DISTANCE * stretch.widest
        apart = np.concatenate([[True], starts[1:] - ends[:-1] > 3 * guard, [True]])
        zeros = np.concatenate([starts[apart[:-1]] - guard, ends[apart[1:]] + guard])
        points = _refined(points, zeros, guard)
    return points[(points >= first) & (points <= last)]


def _refined(points: Floats, more: Floats, step: float) -> Floats:
    """The points, and those of `more` that fall where they are over `step` apart."""
    above = np.searchsorted(points, more).clip(1)
    return np.union1d(points, more[points[above] - points[above - 1] > step])


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Where the rows of some like groups lie, and the step and widest bandwidth among them."""

    runs: tuple[Floats, Floats]
    step: float
    widest: float
    #: Whether these rows are far from the bulk of their groups.
    outlying: bool

    @property
    def count(self) -> float:
        return float((self.runs[1] - self.runs[0]).sum()) / self.step


def _stretches(estimates: Estimates, fractions: Floats) -> Iterator[_Stretch]:
    """Groups whose bandwidths and steps are within a factor of two share their stretches."""
    groups, values, sizes, widths = _parts(estimates)
    steps = widths * fractions[groups]
    probes = (np.cumsum(sizes) - sizes)[:, None] + sizes[:, None] * np.arange(1, 10, 2) // 10
    middles = np.repeat(np.sort(values[probes])[:, 2], sizes)
    outlying = abs(values / 2 - middles / 2) > np.repeat(8 * _margin(estimates, widths), sizes)
    classes = np.frexp(widths)[1] * 4096 + np.frexp(steps)[1]
    for members in (classes == one for one in np.unique(classes)):
        widest, rows = float(widths[members].max()), np.repeat(members, sizes)
        margin = 1.25 * _margin(estimates, widest)
        for far in (False, True):
            if len(own := np.sort(values[rows & (outlying == far)])):
                runs = estimates.bounds.fit_runs(*runs_around(own, margin), margin)
                yield _Stretch(runs, float(steps[members].min()), widest, far)


def _parts(estimates: Estimates) -> tuple[Any, Floats, Any, Floats]:
    """The plain sums that make up the estimates: their groups, values, sizes and bandwidths."""
    groups, rows = estimates.usable, estimates.rows
    if not estimates.options.adaptive:
        values = rows.values[np.repeat(~np.isnan(estimates.bandwidth), rows.sizes)]
        return groups, values, rows.sizes[groups], estimates.bandwidth[groups]
    parts = [(group, part) for group in groups for part in estimates.model(group).parts]
    groups, sizes = np.array([(group, len(part.sums.values)) for group, part in parts]).T
    values = np.concatenate([part.sums.values for _, part in parts])
    return groups, values, sizes, np.array([part.h for _, part in parts])
