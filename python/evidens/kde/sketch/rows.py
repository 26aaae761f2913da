"""Unsorted rows, held as a few arrays so that adding to them copies little."""

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Numbers

#: Values, and their weights unless those are all 1.
Rows = tuple[Numbers, Numbers | None]
_TIE_PROBES = 1 << 14


def length(parts: tuple[Rows, ...]) -> int:
    return sum(len(values) for values, _ in parts)


def taken(rows: Rows, index: slice | Numbers) -> Rows:
    return rows[0][index], None if rows[1] is None else rows[1][index]


def scaled(rows: Rows, factor: float) -> Rows:
    values, weights = rows
    if factor == 1:
        return rows
    weights = np.multiply(np.ones(len(values)) if weights is None else weights, factor, dtype=float)
    return taken((values, weights), weights > 0)


def joined(parts: tuple[Rows, ...]) -> Rows:
    """The rows in new float64 arrays."""
    values = np.concatenate([np.empty(0), *(values for values, _ in parts)], dtype=np.float64)
    if all(weights is None for _, weights in parts):
        return values, None
    weights = [np.ones(len(own)) if weights is None else weights for own, weights in parts]
    return values, np.concatenate(weights, dtype=np.float64)


def appended(parts: tuple[Rows, ...], rows: Rows) -> tuple[Rows, ...]:
    """The parts and a copy of the rows. Joining those of like length keeps them O(log n) few."""
    first, count = len(parts), len(rows[0])
    while first and len(parts[first - 1][0]) <= 2 * count:
        first -= 1
        count += len(parts[first][0])
    return (*parts[:first], joined((*parts[first:], rows))) if count else parts


def in_order(rows: Rows) -> tuple[Numbers, Numbers]:
    """The values sorted, with a weight for each. Unweighted ones are sorted in place."""
    values, weights = rows
    if weights is None:
        values.sort()
        return values, np.ones(len(values))
    order = np.argsort(values)
    return values[order], weights[order]


def counted(values: Numbers) -> Rows:
    """The different values with their counts, by hashing."""
    keys = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    _, firsts, counts = primitives("scale").encode(keys, len(values))
    return values[firsts], counts


def has_more_values_than(count: int, values: Numbers) -> bool:
    """Whether a few random rows have too few ties for there to be only `count` different values."""
    if len(values) < 2 * count:
        return False
    rows = np.sort(np.random.default_rng(0).integers(len(values), size=_TIE_PROBES))
    drawn = np.sort(values[rows[np.append(True, rows[1:] > rows[:-1])]])
    # With each value in two rows, the least that `count` allows, four times this many are expected.
    return bool(np.count_nonzero(drawn[1:] == drawn[:-1]) < _TIE_PROBES**2 / (16 * count))
