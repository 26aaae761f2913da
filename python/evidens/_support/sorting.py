"""NumPy's sorts, made to heed Ctrl-C."""

from collections.abc import Callable

import numpy as np

from .types import Numbers

#: Sorting this many values takes about 0.1 s.
_LONG = 1 << 21


def sort(values: Numbers) -> Numbers:
    return _interruptibly(np.sort, values)


def argsort(values: Numbers) -> Numbers:
    return _interruptibly(np.argsort, values)


def _interruptibly(function: Callable[[Numbers], Numbers], values: Numbers) -> Numbers:
    """A long sort runs on a thread of its own, which an interrupted caller leaves to finish."""
    if len(values) < _LONG:
        return function(values)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(function, values).result()
    finally:
        pool.shutdown(wait=False)
