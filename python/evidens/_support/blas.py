"""Linear algebra that hears Ctrl-C, and whose rounding does not depend on the thread count."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np

from .large_arrays import slices
from .types import Floats

#: Multiply-adds in one call of BLAS or LAPACK: about a tenth of a second.
_PIECE = 1 << 31

_lock = threading.Lock()
_limit = ExitStack()
_users = 0

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread it lacks
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (loads SciPy's own copy of BLAS, so that it is found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run BLAS and LAPACK on one thread. The limit is process-wide, so the last user lifts it."""
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_libraries().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right``, in pieces if it is large."""
    pieces = left.size * right.shape[1] // _PIECE + 1
    if pieces == 1 or left.ndim == 1:
        return left @ right
    if len(left) < len(right):
        parts = zip(
            np.array_split(left, pieces, axis=1), np.array_split(right, pieces), strict=True
        )
        return sum((a @ b for a, b in parts), np.zeros((len(left), right.shape[1])))
    result = np.empty((len(left), right.shape[1]))
    for rows, out in zip(np.array_split(left, pieces), np.array_split(result, pieces), strict=True):
        np.matmul(rows, right, out=out)
    return result


@one_blas_thread()
def upper_factor(matrix: Floats) -> Floats:
    """The R of a tall matrix's QR factorisation, taking in some rows at a time."""
    width = matrix.shape[1]
    upper, size = matrix[:0], max(width, min(_PIECE // 2 // width**2, (1 << 20) // width))
    for rows in slices(len(matrix), size):
        upper = np.asarray(np.linalg.qr(np.vstack([upper, matrix[rows]]), mode="r"))
    return upper
