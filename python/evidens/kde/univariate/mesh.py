"""Points and quadrature rules that cover the places where a kernel sum is not zero."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from ..._support.types import Floats, Numbers
from .boundaries import Bounds
from .condense import condense
from .smooth import Smooth

#: Most points in a grid or mesh.
MAX_POINTS = 1 << 26
#: A range of up to this many panels is covered evenly, without a look at the data.
EVEN_PANELS = 1024
#: With up to this many distinct values, panels also end at a compact kernel's every kink.
FEW_VALUES = 2048


def runs_around(values: Floats, margin: float) -> tuple[Floats, Floats]:
    """The start and end of each stretch within `margin` of some sorted values."""
    with np.errstate(over="ignore"):
        firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > 2 * margin)
    return values[firsts] - margin, values[np.append(firsts[1:], 0) - 1] + margin


def fill_runs(starts: Floats, ends: Floats, step: float | Floats) -> Floats:
    """Even points at most `step` apart in each run, its ends included."""
    steps = np.maximum(np.ceil((ends - starts) / step), 1)
    if not (total := steps.sum() + len(steps)) <= MAX_POINTS:
        raise ValueError(
            f"resolving this density takes {total:.3g} points, past the limit of {MAX_POINTS:,}; "
            "use a larger bandwidth, or evaluate it at points of your own"
        )
    counts = steps.astype(np.intp) + 1
    lasts = np.cumsum(counts) - 1
    run = np.repeat(np.arange(len(counts)), counts)
    points = ends[run] - (lasts[run] - np.arange(len(run))) * ((ends - starts) / steps)[run]
    points[lasts - counts + 1] = starts
    return points


def merged(lists: list[Floats]) -> Floats:
    """What np.unique gives, in linear time for a few sorted lists."""
    points = np.concatenate(lists)
    points.sort(kind="stable")
    return points[np.append(True, points[1:] > points[:-1])]


def panel_edges(parts: Sequence[Smooth], bounds: Bounds, within: Bounds | None = None) -> Floats:
    """Edges of panels on which the estimate is smooth, or has only slight kinks.

    They cover the bounds, or only `within` if that is given.
    """
    within = within or bounds
    edges = [np.array([end for end in (bounds.low, bounds.high) if math.isfinite(end)])]
    for part in parts:
        sums, reach = part.sums, part.reach
        step = reach / 16 if part.kernel.compact else part.h
        start, end = sums.low - reach, sums.high + reach
        if min(end, within.high) - max(start, within.low) < EVEN_PANELS * step:
            starts, ends = np.array([start]), np.array([end])
        else:
            # A condensed value may be a cell's width from the observations it stands for.
            starts, ends = runs_around(condense(sums, reach / 4)[0], 1.25 * reach)
        edges.append(fill_runs(*bounds.fit_runs(starts, ends, reach, within), step))
        if part.kernel.compact:
            edges.append(_kinks(part, bounds, FEW_VALUES // len(parts)))
    points = np.unique(np.concatenate(edges))
    return points[(points >= within.low) & (points <= within.high)]


def boundary_rule(part: Smooth, bounds: Bounds, nodes: int) -> tuple[Floats, Floats]:
    """Quadrature nodes and weights, over x / h, for the stretch within reach of either bound."""
    reach, ends = part.reach, [end for end in (bounds.low, bounds.high) if math.isfinite(end)]
    if bounds.high - bounds.low <= 2 * reach:
        zones = [Bounds(bounds.low - reach, bounds.high + reach)]
    elif part.kernel.compact and _few_values(part, FEW_VALUES) is not None:
        zones = [Bounds(end - reach, end + reach) for end in ends]
    else:  # the usual case, which needs no look at the data
        # A kernel that jumps at its edge leaves the estimate rough at every scale.
        panels = 16 if not part.kernel.compact else 256 if part.kernel.jumps else 32
        offsets, weights = _even_rule(panels, nodes)
        points = np.concatenate([end + reach * offsets for end in ends])
        return points, np.concatenate([weights * (reach / part.h)] * len(ends))
    rules = [quadrature(panel_edges([part], bounds, zone), nodes, part.h) for zone in zones]
    points, weights = (np.concatenate(column, axis=None) for column in zip(*rules, strict=True))
    return points, weights


@cache
def _even_rule(panels: int, nodes: int) -> tuple[Floats, Floats]:
    points, weights = quadrature(np.linspace(-1, 1, panels + 1), nodes, 1)
    return points.ravel(), weights.ravel()


def _few_values(part: Smooth, most: int) -> Numbers | None:
    """The values, if so few are distinct that each one's kinks matter."""
    values = part.sums.values
    if len(values) > most:
        probes = np.sort(values[:: len(values) // 512 + 1])
        if np.count_nonzero(probes[1:] == probes[:-1]) > len(probes) / 4:
            values = np.unique(values)
    return values if len(values) <= most else None


def _kinks(part: Smooth, bounds: Bounds, most_values: int) -> Floats:
    values = _few_values(part, most_values)
    centres = np.append([] if values is None else values, [bounds.low, bounds.high])
    kinks = (centres[:, None] + part.kernel.shape.packed.breaks * part.h).ravel()
    return bounds.with_images(kinks[np.isfinite(kinks)], part.reach)


@cache
def legendre_rule(nodes: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    positions, weights = np.polynomial.legendre.leggauss(nodes)
    return (positions + 1) / 2, weights / 2


def quadrature(edges: Floats, nodes: int, unit: float) -> tuple[Floats, Floats]:
    """(panel, node) points and weights for integrating over x / unit."""
    positions, weights = legendre_rule(nodes)
    widths = np.diff(edges)[:, None]
    # A panel wider than this is a gap in the data, and its weights must not overflow.
    return edges[:-1, None] + widths * positions, np.minimum(widths, unit * 1e6) / unit * weights
