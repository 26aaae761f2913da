"""How widely rows are spread, as the factor of their covariance."""

import math

import numpy as np

from ..._support.large_arrays import slices
from ..._support.types import Floats
from . import factors
from .rows import Rows

_ROBUST_ROWS = 2048
_ROWS_AT_ONCE = 2**15


def covariance_factor(rows: Rows) -> Floats:
    """Of the sample covariance. Raises an error that names the cause if there is none."""
    if (factor := _factor(rows)) is not None:
        return factor
    d = rows.dimensions
    if len(rows) <= d:
        cause = f"{len(rows)} observation{'s' * (len(rows) > 1)} cannot span {d} dimensions"
        cause += " (if data is (d, n), pass data.T)" * (1 < len(rows) < d)
    elif rows.kish_size() < 1.01:
        cause = "one observation holds all the weight"
    elif (constant := rows.low == rows.high).any():
        cause = f"column {constant.argmax()} is constant"
    else:
        cause = "its columns are collinear (one is a linear function of the others)"
    raise _no_spread_error(cause)


def too_thin_error() -> ValueError:
    return _no_spread_error(
        "it is over 1e7 times as long as it is wide, from columns that are nearly collinear or "
        "from clusters that far apart (which bandwidth='auto' takes, given a few rows in each)"
    )


def robust_factor(rows: Rows) -> Floats:
    """Of the covariance without far outliers; the same as it if there are none."""
    few = rows.thinned(max(_ROBUST_ROWS, 20 * rows.dimensions))
    low, middle, high = few.quantiles([0.05, 0.5, 0.95])
    reach = np.where(high > low, 3 * (high - low), np.inf)
    if (few.low < middle - reach).any() or (few.high > middle + reach).any():
        near = (np.abs(few.values - middle) <= reach).all(axis=1)
        few = few.take(np.flatnonzero(near)) if near.any() else few
    if (factor := _factor(few)) is None:
        return covariance_factor(rows)
    # A row can be far from a thin cloud without being extreme on any axis.
    for _ in range(3):
        places = factors.inverse(factor) @ (few.values - few.shares() @ few.values).T
        near = np.square(places).sum(axis=0) < 50 + 5 * rows.dimensions
        if near.all() or (narrower := _factor(few := few.take(np.flatnonzero(near)))) is None:
            break
        factor = narrower
    return _within_clusters(few, factor)


def _within_clusters(rows: Rows, factor: Floats) -> Floats:
    """The pooled factor of tight clusters, if only their distance makes `factor` thin."""
    thinness = factors.thinness(factor)
    if thinness.min() > 1e-3:
        return factor
    rows = rows.take(np.argsort(rows.values[:, thinness.argmin()]))
    values, shares = rows.values.astype(np.float64), rows.shares()
    gaps = np.diff(values[:, thinness.argmin()])
    wide = gaps > 1e-2 * gaps.sum()
    starts, labels = np.r_[0, np.flatnonzero(wide) + 1], np.r_[0, wide.cumsum()]
    if gaps[~wide].sum() > 1e-2 * gaps.sum() or len(rows) - len(starts) < rows.dimensions:
        return factor
    values -= values[starts][labels]
    held = np.add.reduceat(shares, starts)
    values -= (np.add.reduceat(values * shares[:, None], starts) / (held[:, None] + 1e-300))[labels]
    pooled = _factor(Rows.of(values, rows.weights))
    if pooled is None or factors.thinness(pooled).min() < 30 * thinness.min():
        return factor
    # Each cluster has only its share of the rows.
    return pooled * (held @ held) ** (-1 / (rows.dimensions + 4))


def _factor(rows: Rows) -> Floats | None:
    """By QR, which resolves far thinner clouds than forming the covariance would."""
    size, d = rows.kish_size(), rows.dimensions
    if len(rows) <= d or size < 1.01 or any(rows.low == rows.high):
        return None
    # A leading column of ones takes out the mean.
    origin, roots = rows.middle(), []
    for part in slices(len(rows), _ROWS_AT_ONCE):
        block = np.ones((d + 1, part.stop - part.start))
        np.subtract(rows.values[part].T, origin[:, None], out=block[1:])
        if rows.weights is not None:
            block *= np.sqrt(rows.weights[part], dtype=np.float64)
        roots.append(factors.triangular(block))
    whole = roots[0] if len(roots) == 1 else factors.triangular(np.hstack(roots))
    factor = whole[1:, 1:] / math.sqrt(rows.total * (1 - 1 / size))
    rounding = 1e-13 * factors.axis_scales(factor) + 2e-16 * np.abs(origin)
    return factor if all(factor.diagonal() > rounding) else None


def _no_spread_error(cause: str) -> ValueError:
    return ValueError(
        f"a bandwidth cannot be chosen, as data has no spread in some direction: {cause}. Give a "
        "number or a vector as bandwidth, or use columns and rows that vary"
    )
