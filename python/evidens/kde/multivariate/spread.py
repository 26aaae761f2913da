"""How widely rows are spread, as the factor of their covariance."""

import numpy as np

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
        raise collinear_error()
    raise _no_spread_error(cause)


def collinear_error() -> ValueError:
    return _no_spread_error("its columns are collinear (one is a linear function of the others)")


def robust_factor(rows: Rows) -> Floats:
    """Of the covariance without far outliers; the same as it if there are none."""
    few = rows.thinned(max(_ROBUST_ROWS, 20 * rows.dimensions))
    low, middle, high = few.quantiles([0.05, 0.5, 0.95])
    reach = np.where(high > low, 3 * (high - low), np.inf)
    if (few.low < middle - reach).any() or (few.high > middle + reach).any():
        near = (np.abs(few.values - middle) <= reach).all(axis=1)
        few = few.take(near) if near.any() else few
    if (factor := _factor(few)) is None:
        return covariance_factor(rows)
    # A row can be far from a thin cloud without being extreme on any axis.
    for _ in range(3):
        places = factors.inverse(factor) @ (few.values - few.shares() @ few.values).T
        near = np.square(places).sum(axis=0) < 50 + 5 * rows.dimensions
        if near.all() or (narrower := _factor(few := few.take(near))) is None:
            break
        factor = narrower
    return factor


def _factor(rows: Rows) -> Floats | None:
    """By QR, which resolves far thinner clouds than forming the covariance would."""
    size, d = rows.kish_size(), rows.dimensions
    if len(rows) <= d or size < 1.01 or (rows.low == rows.high).any():
        return None
    shares, origin = rows.shares(), rows.middle()
    # A leading column of ones takes out the mean.
    upper = np.empty((0, d + 1))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        block = np.ones((d + 1, len(shares[part])))
        np.subtract(rows.values[part].T, origin[:, None], out=block[1:])
        block *= np.sqrt(shares[part])
        upper = np.vstack([upper, np.linalg.qr(block.T, mode="r")])
    factor = factors.triangular(upper.T)[1:, 1:] / np.sqrt(1 - 1 / size)
    rounding = 1e-13 * factors.axis_scales(factor) + 2e-16 * np.abs(origin)
    return factor if (factor.diagonal() > rounding).all() else None


def _no_spread_error(cause: str) -> ValueError:
    return ValueError(
        f"a bandwidth cannot be chosen, as data has no spread in some direction: {cause}. Give a "
        "number or a vector as bandwidth, or use columns and rows that vary"
    )
