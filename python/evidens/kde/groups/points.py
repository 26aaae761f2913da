"""Points that serve every group."""

import math
from collections.abc import Iterator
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
    """Points near each group's data at a step that suits it, and zeros at the ends of the gaps.

    Groups whose bandwidths and steps are within a factor of two share their points.
    """
    found, ends_of_gaps = [], []
    for values, most, step in _classes(estimates, fractions):
        margin = 1.25 * _margin(estimates, most)
        starts, ends = runs_around(np.sort(values), margin)
        runs = estimates.bounds.fit_runs(starts, ends, margin)
        check_cells(len(fractions), math.ceil(min((runs[1] - runs[0]).sum() / step, 1e18)))
        guard = grid.UNDERFLOW_DISTANCE * most
        apart = np.concatenate([[True], starts[1:] - ends[:-1] > 3 * guard, [True]])
        found.append(fill_runs(*runs, step))
        ends_of_gaps += [starts[apart[:-1]] - guard, ends[apart[1:]] + guard]
    points, zeros = np.concatenate(found), np.concatenate(ends_of_gaps)
    return np.union1d(points, zeros[(zeros > points.min()) & (zeros < points.max())])


def _classes(estimates: Estimates, fractions: Floats) -> Iterator[tuple[Floats, float, float]]:
    """For each class of like groups: their values, widest bandwidth and finest step."""
    groups, rows = estimates.usable, estimates.rows
    if estimates.options.adaptive:
        parts = [(g, part) for g in groups for part in estimates.model(g).parts]
        values = np.concatenate([part.sums.values for _, part in parts])
        groups, sizes = np.array([(g, len(part.sums.values)) for g, part in parts]).T
        widths = np.array([part.h for _, part in parts])
    else:
        values = rows.values[np.repeat(~np.isnan(estimates.bandwidth), rows.sizes)]
        sizes, widths = rows.sizes[groups], estimates.bandwidth[groups]
    steps = widths * fractions[groups]
    classes = np.frexp(widths)[1] * 4096 + np.frexp(steps)[1]
    for members in (classes == one for one in np.unique(classes)):
        yield values[np.repeat(members, sizes)], widths[members].max(), steps[members].min()
