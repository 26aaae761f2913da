"""Dense factorisations that do not keep Ctrl-C waiting."""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np

from .._support.blas import one_blas_thread, product
from .._support.large_arrays import slices
from .._support.types import Floats

#: The order of a triangle that LAPACK factors or inverts in about a tenth of a second.
_WHOLE_TRIANGLE = 1536
#: The order of a matrix whose singular values take that long.
_QUICK_ORDER = 400


def interruptible(function: Callable[..., Any], matrix: Floats, *more: Any, **options: Any) -> Any:
    """A NumPy call that cannot be cut into pieces. If large, it runs on a thread of its own.

    After Ctrl-C that thread finishes unheeded. SciPy's LAPACK will not do, as it keeps the GIL.
    """
    if matrix.size * min(matrix.shape) <= _QUICK_ORDER**3:
        return function(matrix, *more, **options)
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            outcome.set_result(one_blas_thread()(function)(matrix, *more, **options))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name=__name__, daemon=True).start()
    while not outcome.done():
        wait([outcome], 0.05)
    return outcome.result()


@atexit.register
def _finish_unheeded() -> None:
    """An orderly exit unloads BLAS under such a thread. An exit by Ctrl-C does not."""
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == __name__:
                thread.join()


def cholesky(matrix: Floats) -> Floats:
    """The lower factor, a panel of columns at a time. LinAlgError unless positive definite."""
    from scipy.linalg.lapack import dpotrf, dtrtrs

    if len(matrix) <= _WHOLE_TRIANGLE:
        upper, failure = dpotrf(matrix.T)
        if failure:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        return upper.T
    factor = np.zeros(matrix.shape)
    for own in slices(len(matrix), _WHOLE_TRIANGLE // 6):
        done, width = factor[own.start :, : own.start], own.stop - own.start
        panel = matrix[own.start :, own] - product(done, done[:width].T)
        corner = factor[own, own] = cholesky(panel[:width])
        factor[own.stop :, own] = dtrtrs(corner, panel.T, lower=True)[0].T[width:]
    return factor


def lower_inverse(lower: Floats) -> Floats:
    """The inverse of a lower triangle, by halves."""
    from scipy.linalg.lapack import dtrtri

    if len(lower) <= _WHOLE_TRIANGLE:
        return dtrtri(lower.T)[0].T
    inverse, half = np.zeros(lower.shape), len(lower) // 2
    first = inverse[:half, :half] = lower_inverse(lower[:half, :half])
    second = inverse[half:, half:] = lower_inverse(lower[half:, half:])
    inverse[half:, :half] = -product(second, product(lower[half:, :half], first))
    return inverse
