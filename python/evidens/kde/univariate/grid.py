"""Choosing the points of a curve."""

import math
from typing import Any, Protocol

import numpy as np

from ..._support.arrays import as_numbers
from ..._support.backend import primitives
from ..._support.checks import check_count
from ..._support.log_weights import quantile_rows
from ..._support.types import Floats
from ..kernels import Kernel
from .boundaries import OPEN, Bounds
from .condense import condense
from .mesh import MAX_POINTS, fill_runs, merged, runs_around
from .model import Model

LEAST_POINTS = 512
#: The default grid is even if this many points resolve it.
MOST_EVEN_POINTS = 4096
#: An uneven grid that would need more points than this leaves out the far tails.
MOST_WHOLE_POINTS = 16384
#: The weight left out of each tail then.
TAIL_SHARE = 0.002
MASS_TOLERANCE = 0.008
#: Past this many bandwidths a Gaussian underflows to zero.
UNDERFLOW_DISTANCE = 40


class Curves(Protocol):
    """What choosing even points needs of a `Model`, or of several that share them."""

    bounds: Bounds

    def extent(self) -> tuple[float, float]: ...
    def pdf(self, points: Floats) -> Floats: ...


def read_points(x: Any, name: str) -> Floats:
    """Points of any shape, which may be infinite but not NaN."""
    points = as_numbers(x, name)
    if points.dtype != np.float64 or not points.flags.c_contiguous:  # each pass would copy them
        points = primitives("support").copy_floats(points.reshape(-1)).reshape(points.shape)
    if not primitives("kde").is_increasing(points) and math.isnan(points.min()):
        raise ValueError(f"{name} contains NaN or missing values; leave those points out")
    return points


def curve_values(model: Model, points: Any) -> tuple[Floats, Floats]:
    """The points that a `points` argument asks for, and the density at them."""
    return _resolved_curve(model) if points is None else requested_values(model, points)


def requested_values(model: Curves, points: Any) -> tuple[Floats, Floats]:
    """The same for a count or a vector of points."""
    if isinstance(points, (int, np.integer)):
        count = check_count(points, "points", minimum=2, maximum=MAX_POINTS)
        grid = even_points(*span(model), count)
    else:
        grid = read_points(points, "points").copy()
        if grid.ndim == 2 and grid.shape[1] == 1:
            grid = grid[:, 0]
        if grid.ndim != 1:
            raise ValueError(
                f"points must be a count (an integer) or a vector of points; got shape {grid.shape}"
            )
    return grid, model.pdf(grid)


def span(model: Curves) -> tuple[float, float]:
    """The data's range with its margins, cut to the bounds or stretched to one that is near."""
    low, high = model.extent()
    bounds, near = model.bounds, high - low
    if not math.isfinite(near):
        raise ValueError("the data's range overflows float64; rescale the data, or give points")
    if bounds.boundary == "periodic" and (low < bounds.low or high > bounds.high):
        return bounds.low, bounds.high
    return (
        bounds.low if low - bounds.low < near else low,
        bounds.high if bounds.high - high < near else high,
    )


def even_points(low: float, high: float, count: int) -> Floats:
    """What np.linspace gives, in a fifth of its time for short grids."""
    points = np.arange(count, dtype=np.float64)
    points *= (high - low) / (count - 1)
    points += low
    points[-1] = high
    return points


def first_step(kernel: Kernel) -> float:
    """The step that a default curve tries first, in bandwidths."""
    return kernel.shape.reach / 8 if kernel.compact else 1 / 3


def _resolved_curve(model: Model) -> tuple[Floats, Floats]:
    """A curve whose trapezoid mass is 1: the steps are halved until it is."""
    low, high = span(model)
    fraction = first_step(model.kernel)
    for _ in range(8):
        steps = (high - low) / (fraction * model.h)
        if steps < MOST_EVEN_POINTS:
            count = max(math.ceil(steps) + 1, LEAST_POINTS)
            points, fraction = even_points(low, high, count), fraction * steps / (count - 1)
        else:
            points = _uneven_points(model, fraction)
        values = model.pdf(points)
        with np.errstate(over="ignore", invalid="ignore"):
            # einsum wakes no BLAS threads, which would take longer than the density.
            mass = np.einsum("i,i", values[1:] + values[:-1], points[1:] - points[:-1]) / 2
        if abs(mass - 1) <= MASS_TOLERANCE and (points[1:] > points[:-1]).all():
            return points, values
        if fraction * model.h < np.spacing(np.abs(points).min()):
            break
        fraction /= 2
    raise ValueError(
        f"float64 cannot resolve a bandwidth of {model.h:g} among values as large as "
        f"{max(-low, high):g}; subtract an offset from the data, use a larger bandwidth, or "
        "give points"
    )


def _uneven_points(model: Model, fraction: float) -> Floats:
    """Points `fraction` bandwidths apart near the data, and zeros at the ends of the gaps."""
    condensed = [condense(part.sums, part.margin / 2) for part in model.parts]

    def runs(first: float, last: float) -> list[tuple[Floats, Floats]]:
        found = []
        for part, (values, _) in zip(model.parts, condensed, strict=True):
            held = values[(first <= values) & (values <= last)]
            margin = 1.25 * part.margin
            around = runs_around(held, margin) if len(held) else (held, held)
            found.append(model.bounds.fit_runs(*around, margin))
        return found

    steps = [fraction * part.h for part in model.parts]
    found = runs(-np.inf, np.inf)
    needed = sum(
        (ends - starts).sum() / step for (starts, ends), step in zip(found, steps, strict=True)
    )
    farthest = max(-model.smooth.sums.low, model.smooth.sums.high)
    first, last = -np.inf, np.inf
    if needed > MOST_WHOLE_POINTS or np.spacing(farthest) > min(steps):
        values, weights = condensed[0]
        shares = np.array([TAIL_SHARE, 0.1, 0.9, 1 - TAIL_SHARE])
        lowest, first, last, highest = values[quantile_rows(weights, shares)]
        found = runs(lowest, highest)
    # The outer tenths need only enough points to hold their mass.
    scale, coarse = min(max(needed, 1) / LEAST_POINTS, 1), 2 if model.kernel.compact else 4
    zones = (-np.inf, first, coarse), (first, last, scale), (last, np.inf, coarse)
    filled = [
        fill_runs(*OPEN.fit_runs(*own, 0, Bounds(low, high)), step * factor)
        for own, step in zip(found, steps, strict=True)
        for low, high, factor in zones
    ]
    points = merged(filled)
    guard = UNDERFLOW_DISTANCE * max(part.h for part in model.parts)
    gaps = np.flatnonzero(np.diff(points) > 3 * guard)
    return merged([points, points[gaps] + guard, points[gaps + 1] - guard])
