"""Arrays too long to load whole, or to pass to NumPy in one call."""

import mmap
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .backend import primitives

#: A memory-mapped array of up to this many numbers is treated as any other.
MOST_COPIED_FROM_MAP = 1 << 21
ROWS_IN_A_STEP = 1 << 18


def is_lazy(data: Any) -> bool:
    """Whether this is a Dask collection, or wraps one."""
    return hasattr(type(data), "__dask_graph__") and data.__dask_graph__() is not None


def is_long_map(data: Any) -> bool:
    """Whether this is a long memory-mapped array, or a view of one."""
    if not isinstance(data, np.ndarray) or data.size <= MOST_COPIED_FROM_MAP:
        return False
    base: Any = data
    while isinstance(base, np.ndarray | memoryview):
        base = base.base if isinstance(base, np.ndarray) else base.obj
    return isinstance(base, mmap.mmap)


def slices(count: int, size: int) -> list[slice]:
    """`range(count)` cut into runs of `size`, of which the last may be shorter."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def runs(keys: Any) -> list[slice]:
    """Each stretch of equal keys."""
    firsts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *firsts, len(keys)])] if len(keys) else []


def stepwise(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function(*arrays)`, for one that maps or drops rows and can take them in order.

    Long arrays go in steps, so that Ctrl-C is heard and the temporaries stay in the cache.
    """
    rows = len(arrays[0])
    if rows <= ROWS_IN_A_STEP:
        return function(*arrays)
    filled = 0
    for step in slices(rows, ROWS_IN_A_STEP):
        part = function(*(array[step] for array in arrays))
        if step.start == 0:
            result = np.empty((rows, *part.shape[1:]), part.dtype)
        result[filled : filled + len(part)] = part
        filled += len(part)
    return result[:filled]


def distinct_rows(table: Any, most: int) -> tuple[Any, Any, Any]:
    """Numbers the rows by their bytes, in order of first appearance. ValueError past `most`.

    Returns each row's number, and for each number its first row and its count. O(n), by hashing.
    """
    keys = np.ascontiguousarray(table).view(np.uint8).reshape(len(table), -1)
    return primitives("scale").encode(keys, most)
