"""A short sorted sample that stands in for a long one."""

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .sums import Sums

#: Samples up to this size are only sorted.
SMALL_SAMPLE = 8192
MAX_CELLS = 1 << 15


def gauss_nodes(powers: Floats) -> tuple[Floats, Floats]:
    """Two offsets and weights for each cell that have its sums of t^0 to t^3: (cells, 2) each.

    This is Gauss quadrature, so the weights are nonnegative and the nodes lie inside the cell.
    """
    weight = powers[:, 0]
    mean, second, third = (powers[:, k] / weight for k in (1, 2, 3))
    variance = second - mean * mean
    variance[variance < 1e-10] = 0  # rounding, in a cell that holds one value
    skew = (third - mean * (3 * variance + mean * mean)) / (2 * variance + (variance == 0))
    skew[variance == 0] = 0
    gap = np.sqrt(skew * skew + variance)
    upper_share = np.clip(0.5 - skew / (2 * gap + (gap == 0)), 0, 1) * (gap > 0)
    offsets = np.stack([mean + skew - gap, mean + skew + gap], axis=1)
    return np.clip(offsets, -0.5, 0.5), weight[:, None] * np.stack(
        [1 - upper_share, upper_share], 1
    )


def condense(sums: Sums, width: float) -> tuple[Floats, Floats]:
    """Sorted values and positive weights with the sample's first three moments in each cell.

    O(n) with no sort of the bulk. Gaussian sums over them are within 2e-4 (width / h)^4 of the
    peak. Observations far from the bulk are kept as they are.
    """
    window = _dense_window(sums, width)
    if window is None:
        values, weights = sums.sorted
        return values, np.ones(len(values)) if weights is None else weights
    origin, count = window
    powers = primitives("kde").cell_powers(sums.values, sums.weights, origin, width, count)
    (occupied,) = np.nonzero(powers[:, 0])
    offsets, weights = gauss_nodes(powers[occupied])
    values = np.clip(origin + width * (occupied[:, None] + 0.5 + offsets), sums.low, sums.high)
    values, weights = values[weights > 0], weights[weights > 0]
    if origin > sums.low or (sums.high - origin) * (1 / width) >= count:
        rest = _outside(sums, origin, width, count)
        more_values, more_weights = condense(rest, width)
        split = np.searchsorted(more_values, origin)
        values = np.concatenate([more_values[:split], values, more_values[split:]])
        weights = np.concatenate([more_weights[:split], weights, more_weights[split:]])
    return np.maximum.accumulate(values), weights


def _dense_window(sums: Sums, width: float) -> tuple[float, int] | None:
    """The origin and number of the cells to bin into; None where sorting is as good."""
    size = len(sums.values)
    cells = min(MAX_CELLS, size // 4)
    if size <= SMALL_SAMPLE or width == 0:
        return None
    origin, span = sums.low, (sums.high - sums.low) / width
    if not span < cells:
        probes = np.sort(sums.values[:: size // 256].astype(np.float64))
        held = np.searchsorted(probes, probes + 0.99 * cells * width) - np.arange(len(probes))
        first = held.argmax()
        if held[first] < len(probes) / 4:
            return None
        middle = probes[first] / 2 + probes[first + held[first] - 1] / 2
        origin, span = max(middle - cells * width / 2, sums.low), cells
    return (origin, int(span) + 2) if width > 16 * np.spacing(abs(origin)) else None


def _outside(sums: Sums, origin: float, width: float, count: int) -> Sums:
    """The observations that `cell_powers` left out, found by its own arithmetic."""
    block = 1 << 16
    found: list[Numbers] = []
    for start in range(0, len(sums.values), block):
        with np.errstate(over="ignore"):
            position = np.subtract(sums.values[start : start + block], origin, dtype=np.float64)
            position *= 1 / width
        found.append(start + np.flatnonzero((position < 0) | (position >= count)))
    rows = np.concatenate(found)
    values = sums.values[rows]
    weights = None if sums.weights is None else sums.weights[rows]
    return Sums(values, weights, float(values.min()), float(values.max()))
