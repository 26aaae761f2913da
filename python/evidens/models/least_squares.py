"""The linear model y = X b + e with standard normal b and e, to which the others reduce."""

from dataclasses import dataclass

import numpy as np

from .._support.types import Floats

#: Most coefficients in a dense triangular factor (800 MB).
MAX_COEFFICIENTS = 10_000
#: Rows factorised at a time, so that a tall matrix is read from the cache.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class WhiteFit:
    """The posterior of b, from a QR factorisation that never squares the design.

    Attributes:
        factor: Upper triangle R, where R'R = I + X'X is the posterior precision.
        projection: R times the posterior mean.
        misfit: The square root of y' (I + XX')^-1 y.
    """

    factor: Floats
    projection: Floats
    misfit: float

    @classmethod
    def of(cls, rows: Floats) -> "WhiteFit":
        """Fit the rows (x_i, y_i)."""
        from scipy.linalg.lapack import dtpqrt

        columns = rows.shape[1] - 1
        check_coefficients(columns)
        triangle = np.eye(columns + 1, order="F")
        triangle[-1, -1] = 0
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            triangle = dtpqrt(0, min(columns + 1, 32), triangle, block, overwrite_a=True)[0]
        return cls(triangle[:-1, :-1], triangle[:-1, -1], abs(float(triangle[-1, -1])))

    @property
    def log_volume(self) -> float:
        """Half the log determinant of I + XX'."""
        return float(np.log(np.abs(self.factor.diagonal())).sum())

    def image(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The posterior mean of `matrix` @ b, and a factor F of its covariance FF'."""
        from scipy.linalg import solve_triangular

        spread = solve_triangular(self.factor, matrix.T, trans="T").T
        return spread @ self.projection, spread


def narrowed(rows: Floats) -> Floats:
    """Rows (x_i, y_i) that give y the same distribution with no more columns than rows."""
    if rows.shape[1] - 1 <= len(rows) or not len(rows):
        return rows
    return np.c_[lower_factor(rows[:, :-1]), rows[:, -1]]


def lower_factor(spread: Floats) -> Floats:
    """The Cholesky factor of FF', without forming that product."""
    lower = np.transpose(np.linalg.qr(spread.T, mode="r"))
    return lower * np.where(lower.diagonal() < 0, -1, 1)


def check_coefficients(count: int) -> None:
    """Refuse a dense factor that is too large."""
    if count > MAX_COEFFICIENTS:
        raise ValueError(
            f"an exact answer for {count:,} unknowns is past the limit of {MAX_COEFFICIENTS:,}; "
            "use sample_pcn or estimate_evidence instead"
        )
