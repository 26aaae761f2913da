"""Rows without ties, for the selectors alone: the density keeps every row.

Ties make every criterion favour a vanishing bandwidth. Repeated rows are merged into one heavier
row. Values that are rounded, or piled on one number, are spread over the step they stand for.
"""

import math

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .rows import Rows, take_rows

#: Of many rounded rows, only this many are sorted to find their steps and then selected on.
_ROUNDED_ROWS = 2**16


def untie(rows: Rows) -> tuple[Rows, float, Floats]:
    """The rows to select on, how many they stand for, and each axis's rounding step, or 0."""
    if not _has_ties(rows):
        return rows, rows.kish_size(), np.zeros(rows.dimensions)
    if len(rows) > 4 * _ROUNDED_ROWS and _has_lone_row(rows):
        # Repeats can be counted only among all the rows, so this serves if there are none.
        few = rows.thinned(_ROUNDED_ROWS)
        distinct, steps = _merged_and_spread(few)
        head = rows.values[:4096]
        repeats = (
            len(distinct) < 0.999 * len(few) or (head[1:] == head[:-1]).all(axis=1).mean() > 0.01
        )
        if steps.all() or not repeats:
            return distinct, distinct.kish_size() * rows.kish_size() / few.kish_size(), steps
    distinct, steps = _merged_and_spread(rows)
    return distinct, distinct.kish_size(), steps


def _has_lone_row(rows: Rows) -> bool:
    """Whether a row at an end of one of the first axes, where rows are rarest, has no equal."""
    for axis in range(min(rows.dimensions, 3)):
        for end in (rows.low[axis], rows.high[axis]):
            found = rows.values[np.flatnonzero(rows.values[:, axis] == end)]
            if len(found) and _equal_rows(_plain_copy(found))[2].min() == 1:
                return True
    return False


def _plain_copy(values: Numbers) -> Floats:
    """Contiguous, with -0 made 0, so that equal rows have equal bits."""
    return np.add(values, 0.0, dtype=np.float64, order="C")


def _merged_and_spread(rows: Rows) -> tuple[Rows, Floats]:
    values = _plain_copy(rows.values)
    first, groups, counts = _equal_rows(values)
    distinct, weights = take_rows(values, first), np.bincount(groups, rows.weights)
    steps = np.array([_rounding_step(column) for column in distinct.T])
    # If every axis is rounded, equal rows arise by chance; only a common multiple is repetition.
    copies = counts // counts.min() if steps.all() else np.ceil(counts / (10 * counts.mean()))
    index = np.repeat(np.arange(len(first)), copies.astype(np.intp))
    values = take_rows(distinct, index)
    steps = np.maximum(steps, [_pile_step(column) for column in values.T])
    if steps.any():
        values += steps * np.random.default_rng(0).uniform(-0.5, 0.5, values.shape)
    return Rows.of(values, (weights / copies)[index]), steps


def _has_ties(rows: Rows) -> bool:
    """Among enough rows to show about 30 pairs if each row is repeated once."""
    size = len(rows)
    count = max(2048, 8 * math.isqrt(size))
    picks = np.random.default_rng(0).choice(size, count, False) if size > count else slice(None)
    columns = np.sort(rows.values[picks].T, axis=1)
    return bool((columns[:, 1:] == columns[:, :-1]).mean(axis=1).max() > 1e-3)


def _equal_rows(values: Floats) -> tuple[Numbers, Numbers, Numbers]:
    """The first of each set of equal rows, each row's set, and the sets' sizes.

    Sorting hashes takes a third of the time of `distinct_rows` where most of many rows differ.
    """
    keys = np.zeros(len(values), dtype=np.uint64)
    for bits in values.view(np.uint64).T:
        keys = (keys ^ bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> 29
    ordered, order = primitives("support").sort_with_order((keys >> 11).view(np.int64))
    starts = np.r_[True, ordered[1:] != ordered[:-1]]
    # The sort is stable. The sets go in the data's order, which does not depend on its units.
    leaders, is_first = order[starts], np.zeros(len(keys), dtype=bool)
    is_first[leaders] = True
    groups = np.empty(len(keys), dtype=np.intp)
    groups[order] = (is_first.cumsum() - 1)[leaders][starts.cumsum() - 1]
    return np.flatnonzero(is_first), groups, np.bincount(groups)


def _rounding_step(column: Floats) -> float:
    gaps = np.diff(np.sort(column))
    apart = gaps[gaps > 0]
    return float(np.median(apart)) if 0 < len(apart) < 0.9 * len(gaps) else 0.0


def _pile_step(column: Floats) -> float:
    """For a value far more common than its neighbours, a bandwidth that suits the others."""
    size, column = len(column), column[:: len(column) // 2**14 | 1]
    values, counts = np.unique(column, return_counts=True)
    top = int(counts.argmax())
    neighbours = np.r_[0, counts, 0][[top, top + 2]].max()
    if len(values) < 2 or counts[top] < max(0.05 * len(column), 5 * neighbours):
        return 0.0
    low, high = np.quantile(column[column != values[top]], [0.25, 0.75])
    return float((high - low) * size ** (-1 / 6) / 2)
