"""Points that serve every group."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from ..univariate import grid
from ..univariate.mesh import fill_runs, runs_around
from ..univariate.smooth import unit_margin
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
        check_cells(len(estimates.bandwidth), int(points))
    return grid.requested_values(estimates, points)


def _resolved_curves(estimates: Estimates) -> tuple[Floats, Floats]:
    """Curves whose trapezoid mass is 1: a group's step is halved until its own is."""
    fractions = np.full(len(estimates.bandwidth), grid.first_step(estimates.options.kernel))
    low, high = grid.span(estimates)
    for _ in range(MOST_HALVINGS + 1):
        finest = np.nanmin(estimates.bandwidth * fractions, initial=np.inf)
        steps = (high - low) / float(finest)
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
        points = refined(points, fill_runs(*stretch.runs, stretch.step), stretch.step)
    first, last = points[1], points[-2]
    for stretch in stretches:
        (starts, ends), guard = stretch.runs, grid.UNDERFLOW_DISTANCE * stretch.widest
        apart = np.concatenate([[True], starts[1:] - ends[:-1] > 3 * guard, [True]])
        zeros = np.concatenate([starts[apart[:-1]] - guard, ends[apart[1:]] + guard])
        points = refined(points, zeros, guard)
    return points[(points >= first) & (points <= last)]


def refined(points: Floats, more: Floats, step: float | Floats) -> Floats:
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
    reach = unit_margin(estimates.options.kernel)
    outlying = abs(values / 2 - middles / 2) > np.repeat(8 * reach * widths, sizes)
    classes = np.frexp(widths)[1] * 4096 + np.frexp(steps)[1]
    for members in (classes == one for one in np.unique(classes)):
        widest, rows = float(widths[members].max()), np.repeat(members, sizes)
        margin, step = 1.25 * reach * widest, float(steps[members].min())
        for far in (False, True):
            own, _ = primitives("support").sort(values[rows & (outlying == far)], None)
            # Where float64 is coarser than the step, such as at a fill value, no points can serve.
            if len(own := own[np.spacing(abs(own)) <= step] if far else own):
                runs = estimates.bounds.fit_runs(*runs_around(own, margin), margin)
                yield _Stretch(runs, step, widest, far)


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
