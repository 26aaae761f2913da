"""A short sorted sample that stands in for a long one."""

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from .sums import Sums

#: Samples up to this size are only sorted.
SMALL_SAMPLE = 8192
MAX_CELLS = 1 << 15


def empty_table(cells: int) -> Floats:
    """Room for four power sums in each cell and in nine spare ones.

    It is aligned, since a cell that straddles two cache lines takes twice as long to add to.
    """
    room = np.empty(4 * (cells + 10))
    first = -room.ctypes.data % 32 // 8
    return room[first : first + 4 * (cells + 9)].reshape(-1, 4)


def condense(sums: Sums, width: float) -> tuple[Floats, Floats]:
    """Sorted values and positive weights with the sample's first three moments in each cell.

    O(n) with no sort of the bulk. Gaussian sums over them are within 2e-4 (width / h)^4 of the
    peak. Observations far from the bulk are kept as they are.
    """
    window = _dense_window(sums, width)
    if window is None:
        values, weights = sums.sorted
        _checked_range(values, sums)
        return values, np.ones(len(values)) if weights is None else weights
    origin, count = window
    core, powers = primitives("scale"), empty_table(count)
    powers.fill(0)
    far_values, far_weights = core.fill_window(powers, origin, width, sums.values, sums.weights)
    values, weights, _ = core.window_points(powers, origin, width)
    values = np.clip(values, sums.low, sums.high)
    if len(far_values):
        rest = Sums(far_values, far_weights, *_checked_range(far_values, sums))
        more_values, more_weights = condense(rest, width)
        split = np.searchsorted(more_values, origin)
        values = np.concatenate([more_values[:split], values, more_values[split:]])
        weights = np.concatenate([more_weights[:split], weights, more_weights[split:]])
    return np.maximum.accumulate(values), weights


def _checked_range(values: Floats, sums: Sums) -> tuple[float, float]:
    """The range of some of the sample's values, read a second time from the caller's array."""
    low, high = float(values.min()), float(values.max())
    if not sums.low <= low <= high <= sums.high:
        raise ValueError("data changed during the call; pass a copy if another thread edits it")
    return low, high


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
