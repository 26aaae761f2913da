"""Unsorted rows, held as a few arrays so that adding to them copies little."""

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import distinct_rows
from ..._support.log_weights import quantile_rows
from ..._support.types import Floats, Numbers

#: Values, and their weights unless those are all 1.
Rows = tuple[Numbers, Numbers | None]
_LONG_PART = 1 << 14
_PROBES, _TIE_PROBES, _RUN = 256, 1 << 14, 64
#: Multiples of this fill the unit interval evenly, and keep to no period that a stream may have.
GOLDEN_STEP = 0.6180339887498949
_SHARES = np.arange(1, _PROBES + 1) * GOLDEN_STEP % 1
_PLACES = np.sort(_SHARES)


def length(parts: tuple[Rows, ...]) -> int:
    return sum([len(values) for values, _ in parts])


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
    values = np.concatenate([values for values, _ in parts] or [np.empty(0)], dtype=np.float64)
    if all(weights is None for _, weights in parts):
        return values, None
    weights = [np.ones(len(own)) if weights is None else weights for own, weights in parts]
    return values, np.concatenate(weights, dtype=np.float64)


def appended(parts: tuple[Rows, ...], rows: Rows) -> tuple[Rows, ...]:
    """The parts and a copy of the rows. Joining short ones of like length keeps them few."""
    first, count = len(parts), len(rows[0])
    while first and len(parts[first - 1][0]) <= min(2 * count, _LONG_PART):
        first -= 1
        count += len(parts[first][0])
    return (*parts[:first], joined((*parts[first:], rows))) if count else parts


def total_weight(rows: Rows) -> float:
    return len(rows[0]) if rows[1] is None else float(rows[1].sum(dtype=np.float64))


def probe(values: Numbers, weights: Numbers | None = None) -> Floats:
    """A few of the values, drawn in proportion to their weights, sorted."""
    if weights is None:
        return np.sort(values[(_PLACES * len(values)).astype(np.intp)].astype(np.float64))
    # Runs of rows are drawn first, which spares a running sum over all of them.
    firsts = np.arange(0, len(values), _RUN)
    runs = np.add.reduceat(weights, firsts, dtype=np.float64)
    rows = firsts[quantile_rows(runs, _PLACES), None] + np.arange(_RUN)
    within = (weights.take(rows, mode="clip") * (rows < len(values))).cumsum(axis=1)
    drawn = (within >= within[:, -1:] * _SHARES[:, None]).argmax(axis=1)
    return np.sort(values[rows[:, 0] + drawn].astype(np.float64))


def quantiles(values: Floats, weights: Floats) -> Floats:
    """Even quantiles of sorted points. One heavy value does not hide how the rest is spread."""
    capped = np.minimum(weights, weights.sum() / _PROBES)
    return values[quantile_rows(capped, (np.arange(_PROBES) + 0.5) / _PROBES)]


def in_order(rows: Rows) -> tuple[Numbers, Numbers]:
    """The values sorted, with a weight for each. Unweighted ones are sorted in place."""
    values, weights = rows
    if weights is None:
        values.sort()
        return values, np.ones(len(values))
    return primitives("support").sort(values, weights)


def counted(values: Numbers) -> Rows:
    """The different values with their counts, by hashing."""
    _, firsts, counts = distinct_rows(values, len(values))
    return values[firsts], counts


def has_more_values_than(count: int, values: Numbers) -> bool:
    """Whether a few random rows have too few ties for there to be only `count` different values."""
    if len(values) < 2 * count:
        return False
    rows = np.sort(np.random.default_rng(0).integers(len(values), size=_TIE_PROBES))
    drawn = np.sort(values[rows[np.append(True, rows[1:] > rows[:-1])]])
    # With each value in two rows, the least that `count` allows, four times this many are expected.
    return bool(np.count_nonzero(drawn[1:] == drawn[:-1]) < _TIE_PROBES**2 / (16 * count))
