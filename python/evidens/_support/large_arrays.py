"""Recognising arrays that must not be loaded whole."""

import mmap
from typing import Any

import numpy as np

#: A memory-mapped array of up to this many numbers is treated as any other.
MOST_COPIED_FROM_MAP = 1 << 21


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
