"""Checks that the models share."""

import math
from typing import Any

import numpy as np

from .._support.arrays import as_floats, as_numbers, finite_floats
from .._support.backend import primitives
from .._support.types import Floats, Numbers

#: Larger whole numbers are not all exact in float64.
MAX_COUNT = 2**53


def scanned(values: Any, name: str) -> tuple[Numbers, float, float, float]:
    """A finite vector, not copied, with its least and greatest values and its total."""
    array = unchecked_vector(values, name)
    if array.size == 0:
        return array, math.inf, -math.inf, 0.0
    ((low, high, total, _),) = primitives("support").scan(array, 1)
    if not math.isfinite(total):
        finite_floats(array, name)  # raises, unless the sum merely overflowed
    return array, low, high, total


def unchecked_vector(values: Any, name: str) -> Numbers:
    """An (n,) array, not copied; a single number or a single column will also do."""
    array = as_numbers(values, name)
    if array.ndim == 1:
        return array
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be a number or one-dimensional; got shape {array.shape}")
    return array.reshape(-1)


def as_vector(values: Any, name: str) -> Floats:
    """A private copy of such a vector, all finite."""
    return finite_floats(unchecked_vector(values, name), name)


def as_counts(values: Any, name: str) -> Floats:
    """Whole numbers from 0 to 2^53, as floats of the same shape."""
    array = finite_floats(values, name)
    bad = (array < 0) | (array > MAX_COUNT) | (array != np.floor(array))
    if bad.any():
        raise ValueError(f"{name} must be whole numbers from 0 to 2**53; got {array[bad][0]:g}")
    return array


def unchecked_rows(matrix: Any, name: str, columns: int) -> Floats:
    """A (rows, columns) array. A vector is one column if there is only one, else one row."""
    array = as_floats(matrix, name)
    if array.ndim == 1:
        array = array[:, None] if columns == 1 else array[None]
    if array.ndim != 2 or array.shape[1] != columns:
        raise ValueError(
            f"{name} must have {columns} columns, one for each entry of the prior mean; "
            f"got shape {np.shape(matrix)}"
        )
    return array


def as_rows(matrix: Any, name: str, columns: int) -> Floats:
    """A private copy of such an array, all finite."""
    return finite_floats(unchecked_rows(matrix, name, columns), name)
