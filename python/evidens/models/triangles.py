"""Triangular factors that stand in for tall matrices, and solves with them."""

import math

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats

#: Most coefficients in a dense triangular factor (800 MB).
MAX_COEFFICIENTS = 10_000
#: Past this many columns BLAS is faster than the core.
_NARROW = 40
#: Multiplications between two chances for Ctrl-C.
_BLOCK_WORK = 2**30


def triangle(design: Floats, response: Floats | None = None, unit_prior: bool = False) -> Floats:
    """The square R with R'R = A'A, where A is `design` with `response` as a last column.

    With `unit_prior`, A also has a row for each column of `design`: an observation that its
    coefficient is 0. R is as accurate as a QR factorisation's, or else within about 1e-7 in any
    log evidence. It is not finite if A is not.
    """
    rows, columns = design.shape
    check_coefficients(columns)
    last = np.ones(rows) if response is None else response
    width = columns + (response is not None)
    if columns <= _NARROW and design.flags.aligned:
        found = primitives("models").triangle(design, last, unit_prior)[:width, :width]
        # Only the reflections below guard their squares against overflow and underflow.
        if all(1e-130 < abs(pivot) < math.inf for pivot in found.diagonal().tolist()):
            return found
    step = max(_BLOCK_WORK // (columns + 1) ** 2, columns)
    blocks = [(design[i : i + step], last[i : i + step]) for i in range(0, rows, step)]
    prior = np.zeros((columns + 1, columns + 1))
    np.fill_diagonal(prior[:-1, :-1], unit_prior)
    found = _by_cholesky(blocks, prior.copy(), width, least_share=1e-9 * max(rows, 10_000))
    return _by_reflections(blocks, prior)[:width, :width] if found is None else found


def _by_cholesky(
    blocks: list[tuple[Floats, Floats]], products: Floats, width: int, least_share: float
) -> Floats | None:
    """Several times faster than QR. None if earlier columns explain too much of any column."""
    with np.errstate(all="ignore"):
        for design, response in blocks:
            products[:-1, :-1] += design.T @ design
            products[-1, :-1] += response @ design
            products[-1, -1] += response @ response
        try:
            lower = np.linalg.cholesky(products[:width, :width]).astype(np.float64, copy=False)
        except np.linalg.LinAlgError:
            return None
        left = lower.diagonal() ** 2
        is_sound = (left > np.maximum(least_share * products.diagonal()[:width], 1e-260)).all()
    return lower.T if is_sound else None


def _by_reflections(blocks: list[tuple[Floats, Floats]], found: Floats) -> Floats:
    step = max(4096, len(found))  # narrow rows then stay in the cache
    for design, response in blocks:
        for start in range(0, len(design), step):
            rows = np.column_stack([design[start : start + step], response[start : start + step]])
            found = np.asarray(np.linalg.qr(np.vstack([found, rows]), mode="r"))
    return found


def lower_factor(spread: Floats) -> Floats:
    """The Cholesky factor of FF', also where that product would round to a singular matrix."""
    lower = triangle(spread.T).T
    return lower * np.copysign(1, lower.diagonal())


def divided(rows: Floats, factor: Floats) -> Floats:
    """`rows`, or one row, times the inverse of an upper triangle."""
    if rows.ndim == 2 and len(factor) < 500:
        # SciPy has its own BLAS, whose threads wait for milliseconds on NumPy's. Reversed, the
        # system is upper triangular, so NumPy's general solver does not pivot.
        solved = np.linalg.solve(factor.T[::-1, ::-1], rows.T[::-1])
        return solved[::-1].T.astype(np.float64, copy=False)
    from scipy.linalg import solve_triangular

    return solve_triangular(factor, rows.T, trans="T", check_finite=False).T


def check_coefficients(count: int) -> None:
    """Refuse a dense factor that is too large."""
    if count > MAX_COEFFICIENTS:
        raise ValueError(
            f"an exact answer for {count:,} unknowns is past the limit of {MAX_COEFFICIENTS:,}; "
            "use sample_pcn or estimate_evidence instead"
        )
