"""Triangular factors that stand in for tall matrices, and solves with them."""

import numpy as np

from .._support.arrays import finite_floats
from .._support.backend import primitives
from .._support.blas import product, upper_factor
from .._support.large_arrays import slices
from .._support.types import Floats, Numbers

#: Most coefficients in a dense triangular factor (800 MB).
MAX_COEFFICIENTS = 10_000
#: Past this many columns, or multiplications in a solve, BLAS is faster than the core.
_NARROW, _SMALL_SOLVE = 300, 50_000_000
#: Values that QR takes in at a time, which then stay in the cache.
_BLOCK_VALUES = 1 << 15


def triangle(design: Floats, y: Numbers | None = None, prior: Floats | None = None) -> Floats:
    """The upper triangle R with R'R = P'P + A'A and no negative pivot.

    A is `design` with `y` as a last column, and P is the upper triangle `prior`. R is as accurate
    as a QR factorisation's, or else within about 1e-7 in any log evidence.
    """
    check_coefficients(design.shape[1])
    width = design.shape[1] + (y is not None)
    prior = np.zeros((width, width)) if prior is None else prior
    factorise = primitives("models").triangle if width <= _NARROW else _by_cholesky
    if (found := factorise(design, y, prior)) is not None:
        return found
    found = prior
    for rows in slices(len(design), max(_BLOCK_VALUES // width, 4 * width)):
        block = [finite_floats(design[rows], "design")]
        block += [] if y is None else [finite_floats(y[rows], "y")]
        found = upper_factor(np.vstack([found, np.column_stack(block)]))
    return found * np.copysign(1, found.diagonal())[:, None]


@np.errstate(all="ignore")
def _by_cholesky(design: Floats, y: Numbers | None, prior: Floats) -> Floats | None:
    """Several times faster than QR. None if earlier columns explain too much of any column."""
    size = design.shape[1]
    is_plain = np.count_nonzero(prior) == np.count_nonzero(prior.diagonal())
    products = prior * prior if is_plain else product(prior.T, prior)
    products[:size, :size] += product(design.T, design)
    if y is not None:
        response = y.astype(np.float64, copy=False)
        products[-1] += np.append(response @ design, response @ response)
    try:
        lower = np.linalg.cholesky(products).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        return None
    least = np.maximum(1e-9 * max(len(design), 10_000) * products.diagonal(), 1e-260)
    return lower.T if (lower.diagonal() ** 2 > least).all() else None


def divided(rows: Floats, factor: Floats) -> Floats:
    """`rows`, or one row, times the inverse of an upper triangle."""
    if rows.size * len(factor) < _SMALL_SOLVE:
        return primitives("models").divided(rows, factor)
    from scipy.linalg import solve_triangular

    return solve_triangular(factor, rows.T, trans="T", check_finite=False).T


def coefficients(found: Floats) -> Floats:
    """The least-squares fit of a triangle's last column. Reversed, its transpose is upper too."""
    return divided(found[-2::-1, -1], found[-2::-1, -2::-1].T)[::-1]


def check_coefficients(count: int) -> None:
    """Refuse a dense factor that is too large."""
    if count > MAX_COEFFICIENTS:
        raise ValueError(
            f"an exact answer for {count:,} unknowns is past the limit of {MAX_COEFFICIENTS:,}; "
            "use sample_pcn or estimate_evidence instead"
        )
