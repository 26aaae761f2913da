"""Users' array-likes as NumPy arrays."""

from typing import Any

import numpy as np

from .labelled import as_rows, entry_names, labelled_draws
from .types import Floats, Numbers

_READ_IN_PLACE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int32)))


def as_numbers(values: Any, name: str) -> Numbers:
    """An array that the core can read, without a copy where possible. Missing entries are NaN."""
    if type(values) is not np.ndarray:
        values = _unwrapped(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind == "O":
        array = _objects_as_floats(array, name)
    elif array.dtype.kind not in "fiub":
        hint = "; convert times to numbers first" if array.dtype.kind in "mM" else ""
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}{hint}")
    if type(values) is not np.ndarray and _has_masked_entries(values):
        return np.where(values.mask, np.nan, array.astype(np.float64))
    return array if array.dtype in _READ_IN_PLACE else array.astype(np.float64)


def as_floats(values: Any, name: str) -> Floats:
    """A float64 array, which may share memory with `values`."""
    return as_numbers(values, name).astype(np.float64, copy=False)


def finite_floats(values: Any, name: str, *, ndim: int | None = None) -> Floats:
    """A private, read-only, C-ordered float64 copy whose entries are all finite."""
    array = np.array(as_numbers(values, name), dtype=np.float64, order="C")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional; got shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN, missing or infinite values; remove or fill them")
    return read_only(array)


def positive_floats(values: Any, name: str, *, or_zero: bool = False) -> Floats:
    """As `finite_floats`, with every entry above zero."""
    array = finite_floats(values, name)
    if (array < 0 if or_zero else array <= 0).any():
        raise ValueError(f"{name} must be positive{' or zero' * or_zero}; got {array.min()}")
    return array


def read_only(array: Floats) -> Floats:
    """The same array, locked so that a caller cannot change a fitted object through it."""
    array.flags.writeable = False
    return array


def column_names(data: Any) -> tuple[str, ...] | None:
    """The names carried by a data frame, a series or a labelled array, if any."""
    if type(data) is np.ndarray or type(data).__module__.startswith("dask.array"):
        return None  # the name of a Dask array is a hash
    if variables := labelled_draws(data, "data"):
        return entry_names(variables)
    if getattr(data, "ndim", None) == 1 or not hasattr(type(data), "columns"):
        name = getattr(data, "name", None)
        is_column = isinstance(name, str) and name and getattr(data, "ndim", 1) == 1
        return (str(name),) if is_column else None
    # The `columns` of an Arrow table are its values.
    return tuple(
        map(str, data.column_names if hasattr(type(data), "column_names") else data.columns)
    )


def _unwrapped(values: Any, name: str) -> Any:
    """Deals with the containers that NumPy would misread."""
    if variables := labelled_draws(values, name):
        return as_rows(variables)
    if type(values).__module__.startswith("polars.dataframe"):
        for column, dtype in values.schema.items():
            if dtype.is_temporal():  # beside numbers, it would become one
                raise TypeError(f"{name} must hold real numbers; convert times in {column!r} first")
    return values


def _has_masked_entries(values: Any) -> bool:
    # The first test spares other containers the import of numpy.ma.
    return isinstance(values, np.ndarray) and np.ma.is_masked(values)


def _objects_as_floats(array: Numbers, name: str) -> Floats:
    def number(item: Any) -> float:
        if item is None or type(item).__name__ == "NAType":  # pandas' missing value
            return np.nan
        if isinstance(item, str | bytes | complex) or not hasattr(item, "__float__"):
            raise TypeError(f"{name} must hold real numbers; found {item!r:.60}")
        return float(item)

    return np.fromiter(map(number, array.flat), np.float64, array.size).reshape(array.shape)
