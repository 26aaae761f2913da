"""How much weight a cell may hold, and the least bandwidth that the cells merged so far support.

A cell's observations are replaced by two points with the same first three moments. At bandwidth h
the error this causes is at most about its weight times `harm(width / h)`, in units of the
tolerance (1e-6 of the peak for the Gaussian, 1e-4 for the Epanechnikov) and of the most weight
within any length h. So a sketch need only remember the heaviest cell that it merged at each width.
"""

import itertools
import math

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers

#: Cells have widths 2^e for these e: all that float64 has. A level is an index into them.
EXPONENTS = np.arange(-1074, 1024)
#: Where the density is highest, cells must be about this many levels narrower than h.
LEVELS_PER_BANDWIDTH = 5
#: Widths and scales stay within 2^-LIMIT and 2^LIMIT, so that their reciprocals are finite.
LIMIT = 1020


def harm(log_ratio: Numbers) -> Floats:
    """The error of a unit of weight, given log2(width / h).

    The Epanechnikov's kinks cost in proportion to the width. The Gaussian's fourth derivative
    costs its fourth power, in each of h / width cells. No cell costs more than all its weight.
    """
    ratio = np.exp2(np.clip(log_ratio, -900, 10))
    return np.minimum(np.maximum(1200 * ratio, 2000 * ratio * ratio * ratio), 1e6)


def allowed_weights(exponent: int, peak: float) -> Floats:
    """The most weight in a cell of each level that is harmless at a bandwidth of 2^exponent.

    `peak` is the most weight within that length.
    """
    with np.errstate(over="ignore"):
        return peak / harm(EXPONENTS - float(exponent))


def least_bandwidth(values: Floats, weights: Floats, merged: Floats) -> float:
    """The least h, to 9%, at which the heaviest merged cell of every level is harmless."""
    (levels,) = np.nonzero(merged)
    if not len(levels):
        return 0.0
    # In eighths of a level. No cell is wider than the last, and at a far larger h none does harm.
    fails, holds = -8 * LIMIT, 8 * min(int(EXPONENTS[levels[-1]]) + 48, 1023)
    guess = 8 * (int(EXPONENTS[levels[merged[levels].argmax()]]) + LEVELS_PER_BANDWIDTH)
    for tries in itertools.count():
        if holds - fails <= 1:
            break
        eighths = min(max(guess, fails + 1), holds - 1) if tries < 6 else (fails + holds) // 2
        worst = np.max(harm(EXPONENTS[levels] - eighths / 8) * merged[levels])
        peak = primitives("scale").heaviest_interval(values, weights, 2 ** (eighths / 8))
        fails, holds = (fails, eighths) if worst <= peak else (eighths, holds)
        # Each try is a pass over the points, so aim: harm over peak mostly falls as h^-2.
        guess = eighths + math.ceil(4 * (math.log2(max(worst, 5e-324)) - math.log2(peak)))
    return 2 ** (holds / 8)
