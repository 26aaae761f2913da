"""The textbook sum at a given bandwidth and points, by the shortest way to the core.

The general route's layers take longer than the sums of 10,000 values, and its check of the data
adds a quarter to those of a long sample. Whatever is unusual or wrong is left to that route.
"""

import math
from typing import Any

import numpy as np

from ..._support.arrays import as_numbers, column_names
from ..._support.backend import primitives
from ..curve import Curve
from ..kernels import as_kernel
from ..options import DensityOptions
from ..sample import raw_weights, weight_sums
from .grid import even_points
from .mesh import MAX_POINTS
from .smooth import LEAST_BANDWIDTH, MOST_BANDWIDTH, unit_margin

_OPTIONS = frozenset(("bandwidth", "kernel", "weights"))
#: With this many values to a point, cells beyond the data cost less than finding its range.
_VALUES_TO_A_POINT = 256


def plain_curve(data: Any, points: Any, options: DensityOptions) -> Curve | None:
    """What `density` returns, or None if this is not such a request."""
    h: Any = options.get("bandwidth")
    is_usable = isinstance(h, float) and LEAST_BANDWIDTH <= h <= MOST_BANDWIDTH
    if not (is_usable and _OPTIONS.issuperset(options)):
        return None
    if type(points) is np.ndarray and points.ndim == 1 and points.dtype == np.float64:
        at, count = points.copy(), len(points)
    elif type(points) is int:
        at, count = None, points
    else:
        return None
    if getattr(data, "ndim", None) != 1 or not 2 <= count <= MAX_POINTS:
        return None
    h, values = float(h), as_numbers(data, "data")
    kernel = as_kernel(options.get("kernel", "gaussian"))
    weights = raw_weights(options.get("weights"), None, len(values))
    if not len(values) or (totals := weight_sums(weights, len(values))) is None:
        return None
    reach, is_checked = 1.5 * h * kernel.shape.reach, True
    if at is not None and len(values) >= _VALUES_TO_A_POINT * count:
        low, high, total = float(at[0]) - reach, float(at[-1]) + reach, 0.0
        is_checked = not high - low < count * h / 2  # binning then does the check
    if is_checked:
        ((low, high, total, _),) = primitives("support").scan(values, 1)
    if not math.isfinite(total + ((high + reach) - (low - reach))):
        return None
    if at is None:
        margin = h * unit_margin(kernel)
        at = even_points(low - margin, high + margin, count)
    density = primitives("kde").binned_density(
        values, weights, low, high, is_checked, totals[0], kernel.shape.packed, kernel.signed, h, at
    )
    return None if density is None else Curve(at, density, h, None, None, column_names(data))
