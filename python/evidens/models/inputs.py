"""Checks that the models share."""

from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.types import Floats

#: Larger whole numbers are not all exact in float64.
MAX_COUNT = 2**53


def as_vector(values: Any, name: str) -> Floats:
    """Finite values as an (n,) array; a single number or a single column will also do."""
    array = np.atleast_1d(finite_floats(values, name))
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be a number or one-dimensional; got shape {array.shape}")
    return array


def as_counts(values: Any, name: str) -> Floats:
    """Whole numbers from 0 to 2^53, as floats of the same shape."""
    array = finite_floats(values, name)
    bad = (array < 0) | (array > MAX_COUNT) | (array != np.floor(array))
    if bad.any():
        raise ValueError(f"{name} must be whole numbers from 0 to 2**53; got {array[bad][0]:g}")
    return array


def as_rows(matrix: Any, name: str, columns: int) -> Floats:
    """A (rows, columns) array. A vector is one column if there is only one, else one row."""
    array = finite_floats(matrix, name)
    if array.ndim == 1:
        array = array[:, None] if columns == 1 else array[None]
    if array.ndim != 2 or array.shape[1] != columns:
        raise ValueError(
            f"{name} must have {columns} columns, one for each entry of the prior mean; "
            f"got shape {np.shape(matrix)}"
        )
    return array


def totals_before(values: Floats) -> Floats:
    """For each entry, the sum of those that precede it."""
    totals = np.zeros_like(values)
    np.cumsum(values[:-1], out=totals[1:])
    return totals
