"""NumPy's sorts, on several threads and heeding Ctrl-C."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .backend import thread_count
from .types import Numbers

#: Shorter arrays take a few milliseconds at most, and are sorted in one call.
_LONG = 1 << 19


def sort(values: Numbers) -> Numbers:
    """A sorted copy. One partition, a sixth of a sort's cost, gives each thread a part to sort."""
    if len(values) < _LONG:
        return np.sort(values)
    parts = [np.array(values)]
    whole = parts[0]
    while 2 * len(parts) <= thread_count() and len(parts[0]) >= _LONG:
        _on_threads(lambda part: part.partition(len(part) // 2), parts)
        parts = [half for part in parts for half in np.split(part, [len(part) // 2])]
    _on_threads(np.ndarray.sort, parts)
    return whole


def argsort(values: Numbers) -> Numbers:
    """The order that sorts the values."""
    return np.argsort(values) if len(values) < _LONG else _on_threads(np.argsort, [values])[0]


def _on_threads(function: Callable[[Numbers], Any], parts: list[Numbers]) -> list[Any]:
    """NumPy releases the GIL to sort. An interrupted caller leaves the threads to finish."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(len(parts))
    try:
        return list(pool.map(function, parts))
    finally:
        pool.shutdown(wait=False)
