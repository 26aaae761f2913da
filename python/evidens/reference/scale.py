"""Definitions of what sketches and grouped densities ask of the core."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._support.types import Floats, Numbers
from .bandwidth import select
from .kde import binned_sums

_LOWEST_LEVEL, _SCRATCH_ROWS = -1074, 9


def fill_window(
    powers: Floats, origin: float, width: float, values: Numbers, weights: Numbers | None
) -> tuple[Floats, Floats | None]:
    """Add the observations to the power sums of their cells; return those outside the cells."""
    cells, values = len(powers) - _SCRATCH_ROWS, values.astype(np.float64)
    with np.errstate(over="ignore"):
        position = (values - origin) * (1 / width)
    inside = (position >= 0) & (position < cells)
    cell = position[inside].astype(np.intp)
    offset, weight = position[inside] - cell - 0.5, 1 if weights is None else weights[inside]
    for k in range(4):
        powers[:cells, k] += np.bincount(cell, weight * offset**k, cells)
    return values[~inside], None if weights is None else weights[~inside].astype(np.float64)


def window_points(powers: Floats, origin: float, width: float) -> tuple[Floats, Floats, float]:
    """The two-point Gauss rule of each occupied cell, and the most weight times spread in one."""
    (cells,) = np.nonzero(powers[:-_SCRATCH_ROWS, 0])
    weight, first, second, _ = powers[cells].T
    spread = np.sqrt(12 * np.maximum(second / weight - (first / weight) ** 2, 1e-10))
    points = merge_points(*_gauss_rules(powers[cells], origin + cells * width, width))
    return *points, float((weight * spread).max(initial=0))


def merge_points(*lists: Floats) -> tuple[Floats, Floats]:
    """The distinct values of some (values, weights) lists, each with its total weight."""
    values, rows = np.unique(np.concatenate(lists[::2]), return_inverse=True)
    weights: Any = np.bincount(rows, np.concatenate(lists[1::2]))
    return values[weights > 0], weights[weights > 0].astype(np.float64)


def heaviest_interval(values: Floats, weights: Floats, length: float) -> float:
    """The most weight in any closed interval of this length."""
    below = np.append(0, np.cumsum(weights))
    with np.errstate(over="ignore"):
        ends = np.searchsorted(values, values + length, side="right")
    return float((below[ends] - below[:-1]).max(initial=0))


def coarsen(values: Floats, weights: Floats, allowed: Floats) -> tuple[Floats, Floats, Floats]:
    """The Gauss rule of each largest dyadic cell within its level's allowed weight.

    Also returns the heaviest such cell of each level. Cells of up to two points are left alone.
    """
    joins = _common_levels(values[:-1], values[1:])
    apart, merged = np.ones(len(values), bool), np.zeros(len(allowed))
    levels = np.zeros(len(values), np.intp)
    for level in np.unique(joins[joins < len(allowed)]):
        cell = np.append(0, np.cumsum(joins > level))
        (light,) = np.nonzero(
            (joins == level) & (np.bincount(cell, weights)[cell[1:]] <= allowed[level])
        )
        apart[light + 1], levels[light + 1] = False, level
    (firsts,) = np.nonzero(apart)
    cell, sizes = np.cumsum(apart) - 1, np.diff(firsts, append=len(values))
    left, width = values[firsts], values[firsts + sizes - 1] - values[firsts]
    t = (values - left[cell]) / np.where(width > 0, width, 1)[cell] - 0.5
    powers = np.stack([np.bincount(cell, weights * t**k) for k in range(4)], axis=1)
    many = sizes > 2
    np.maximum.at(merged, np.maximum.reduceat(levels, firsts)[many], powers[many, 0])
    rules = _gauss_rules(powers[many], left[many], width[many])
    return *merge_points(values[~many[cell]], weights[~many[cell]], *rules), merged


def encode(keys: Numbers, most: int) -> tuple[Numbers, Numbers, Numbers]:
    """A code for each row of bytes, and each code's first row and number of rows."""
    _, firsts, codes, counts = np.unique(
        keys, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    if len(firsts) > most:
        raise ValueError("too many distinct keys")
    order = np.argsort(firsts)
    return np.argsort(order)[codes.reshape(-1)].astype(np.int32), firsts[order], counts[order]


def scatter(codes: Numbers, offsets: Numbers, values: Numbers) -> Floats:
    """The values, stably sorted by the offset of their code."""
    return values[np.argsort(offsets[codes], kind="stable")].astype(np.float64)


def group_bandwidths(
    values: Floats,
    weights: Floats | None,
    starts: Numbers,
    effective_size: float | None,
    settings: Any,
) -> tuple[Floats, Numbers]:
    """The selector's bandwidth for each group, or NaN and its failure."""
    bandwidths, failures = np.full(len(starts) - 1, np.nan), np.zeros(len(starts) - 1, np.int32)
    for group in np.flatnonzero(np.diff(starts)):
        rows = slice(starts[group], starts[group + 1])
        x, own = values[rows], None if weights is None else weights[rows]
        total, squares = (len(x), len(x)) if own is None else (own.sum(), own @ own)
        kish = total * (total / squares)
        sample: Any = x, own, x.min(), x.max(), total, kish, effective_size or kish, False, settings
        failures[group], h, *_ = select(*sample)
        bandwidths[group] = np.nan if failures[group] else h
    return bandwidths, failures


def group_densities(
    values: Floats,
    weights: Floats | None,
    starts: Numbers,
    shape: Any,
    bandwidths: Floats,
    points: Floats,
    point_starts: Numbers | None,
) -> Floats:
    """Each group's textbook estimate at all the points or its own run; NaN with no bandwidth."""
    estimates = []
    for group, (h, (start, end)) in enumerate(zip(bandwidths, pairwise(starts), strict=True)):
        at = points if point_starts is None else points[slice(*point_starts[group : group + 2])]
        estimates.append(row := np.full(len(at), np.nan))
        if end > start and h > 0:
            own = np.ones(end - start) if weights is None else weights[start:end]
            row[:] = binned_sums(values[start:end], own / own.sum(), 0, 0, [shape], h, at)[0] / h
    return np.concatenate(estimates)


def _common_levels(lower: Floats, upper: Floats) -> Numbers:
    """The level of the least dyadic cell that holds both, by bisection. Zero is always an edge."""
    fails, holds = np.zeros(len(lower), np.int32), np.full(len(lower), 2098, np.int32)
    while (holds - fails > 1).any():
        level = (fails + holds) // 2
        with np.errstate(over="ignore"):
            a, b = (np.trunc(np.ldexp(x, -_LOWEST_LEVEL - level)) for x in (lower, upper))
        same = (a == b) & np.isfinite(a) & (np.signbit(lower) == np.signbit(upper))
        fails, holds = np.where(same, fails, level), np.where(same, level, holds)
    return holds


def _gauss_rules(powers: Numbers, left: Floats, width: Any) -> tuple[Floats, ...]:
    """Values and weights at the roots of each cell's orthogonal quadratic, t^2 - s t + p."""
    weight = powers[:, 0]
    m1, m2, m3 = (powers[:, 1:] / weight[:, None]).T
    spread = m2 - m1**2 > 1e-10
    s = np.divide(m3 - m1 * m2, m2 - m1**2, out=2 * m1, where=spread)
    root = np.sqrt(np.where(spread, s**2 / 4 - (s * m1 - m2), 0))
    lower, upper = (left + width * np.clip(s / 2 + r + 0.5, 0, 1) for r in (-root, root))
    excess = (m1 + 0.5) * width - (lower - left)
    share = np.divide(excess, upper - lower, out=np.zeros_like(s), where=upper > lower).clip(0, 1)
    return lower, weight * (1 - share), upper, weight * share
