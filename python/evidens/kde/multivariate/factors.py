"""Bandwidth matrices H, held as lower triangular factors L with H = L L^T.

A factor is in the data's units, so it stays in range where H itself would overflow.
"""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._support.arrays import finite_floats
from ..._support.types import Floats

#: An axis whose own spread is a smaller share of its whole spread is lost to rounding in H.
_THINNEST = 1e-7


def from_scales(value: Any, dimensions: int, name: str = "bandwidth") -> Floats:
    """The factor for a user's number, or vector with one number per axis."""
    if isinstance(value, float) and 0 < value < math.inf:
        return np.eye(dimensions) * value
    scales = finite_floats(value, name)
    if isinstance(value, bool) or scales.shape not in ((), (dimensions,)):
        hint = "; pass a matrix as bandwidth_matrix" if scales.ndim == 2 else ""
        raise ValueError(
            f"{name} must be a number or {dimensions} numbers, one per axis; got {value!r}{hint}"
        )
    if scales.min() <= 0:
        raise ValueError(f"{name} must be positive; got {value!r}")
    return np.eye(dimensions) * scales


def from_matrix(value: Any, dimensions: int, name: str = "bandwidth_matrix") -> Floats:
    """The factor of a user's matrix."""
    matrix = finite_floats(value, name)
    if matrix.shape != (dimensions, dimensions):
        raise ValueError(
            f"{name} must have shape ({dimensions}, {dimensions}) for this data; got {matrix.shape}"
        )
    scales = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-8 * scales * scales[:, None]).any():
        raise ValueError(f"{name} must be symmetric, like a covariance matrix")
    try:
        return np.asarray(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        raise ValueError(f"{name} must be positive definite, like a covariance matrix") from None


def to_matrix(factor: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return factor @ factor.T


def fits_matrix(factor: Floats) -> bool:
    """Whether H is within the range of float64."""
    return bool(factor.diagonal().min() > 1e-150 and np.abs(factor).max() < 1e150)


def axis_scales(factor: Floats) -> Floats:
    """The square roots of H's diagonal: how far the kernel extends along each axis."""
    return np.hypot.reduce(factor, axis=1)


def slice_scales(factor: Floats) -> Floats:
    """The kernel's width along each axis with the others held fixed."""
    if is_diagonal(factor):
        return factor.diagonal()
    return 1 / np.hypot.reduce(inverse(factor), axis=0)


def thinness(factor: Floats) -> Floats:
    """The share of each axis's spread that the earlier axes leave."""
    return factor.diagonal() / axis_scales(factor)


def is_degenerate(factor: Floats) -> bool:
    return not all(factor.diagonal() > _THINNEST * axis_scales(factor))


def is_diagonal(factor: Floats) -> bool:
    return np.count_nonzero(factor) == np.count_nonzero(factor.diagonal())


def inverse(factor: Floats) -> Floats:
    diagonal = factor.diagonal()
    if is_diagonal(factor):
        return np.diag(1 / diagonal)
    return np.linalg.inv(factor / diagonal[:, None]) / diagonal


def log_volume(factor: Floats) -> float:
    """log det L."""
    return sum(map(math.log, factor.diagonal().tolist()))


def triangular(root: Floats) -> Floats:
    """The factor of root root^T."""
    # The raw form is the factor with other numbers above it, and takes a third of the time.
    lower = np.linalg.qr(root.T, mode="raw")[0][:, : len(root)]
    return np.where(_lower(*lower.shape), lower * np.copysign(1.0, lower.diagonal()), 0.0)


_lower = lru_cache(maxsize=4)(partial(np.tri, dtype=bool))


def at_least(factor: Floats, floor: Floats) -> Floats:
    """Widened in the directions where the root `floor` is wider."""
    directions, ratios, _ = np.linalg.svd(inverse(factor) @ floor)
    return triangular(factor @ directions * np.maximum(ratios, 1))


def at_most(root: Floats, ceiling: Floats) -> Floats:
    """The factor of `root`, narrowed in the directions where `ceiling` is narrower."""
    directions, ratios, _ = np.linalg.svd(inverse(ceiling) @ root)
    return triangular(ceiling @ directions * np.minimum(ratios, 1))
