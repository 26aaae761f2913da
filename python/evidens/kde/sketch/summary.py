"""The contents of a sketch: sorted weighted points, a window of cells, and rows not yet sorted.

Rows are kept as they came until there is no room. Then equal values are joined, which loses
nothing. Once that is not enough, a window is laid over the bulk, and the points outside it are
coarsened to fit whenever they fill their room again.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .accuracy import CELLS_PER_BANDWIDTH, EXPONENTS, LIMIT, allowed_weights
from .window import CELLS, Window, best_origin, fitting_exponent

#: Most points and rows outside the window, at 16 bytes each; with the window, 7.8 MB.
CAPACITY = 355_000
#: Most points left by coarsening.
TARGET = 270_000
#: Rows are added in blocks of at most this many, which bounds the scratch memory and the time
#: between checks for Ctrl-C. The first blocks are shorter, as all their rows must be sorted.
LARGEST_BLOCK, SMALLEST_BLOCK = 1 << 22, 1 << 19
#: Fewer rows than this wait for more before they are put in the window.
LEAST_FILL = 1 << 14
PROBES = 256
#: The window moves if that brings this much more of a block into it.
LEAST_GAIN = 1 / 64
#: While there are at most this many different values, rows are counted by hashing, not sorted.
FEW_VALUES = 1 << 16

Rows = tuple[Numbers, Numbers | None]


def _empty() -> Floats:
    return np.empty(0)


@dataclass(eq=False)
class Summary:
    """A stream in bounded space. Only the window's cells are ever changed in place."""

    values: Floats = field(default_factory=_empty)
    weights: Floats = field(default_factory=_empty)
    #: Rows in the order they came, as a few arrays of falling length.
    waiting: tuple[Rows, ...] = ()
    #: Rows that have not been offered to the window yet, likewise.
    inbox: tuple[Rows, ...] = ()
    window: Window | None = None
    #: For each level, the heaviest cell that was replaced by two points.
    merged: Floats = field(default_factory=lambda: np.zeros(len(EXPONENTS)))
    #: The points were last coarsened for a bandwidth of 2^exponent; that length held `peak`.
    exponent: int | None = None
    peak: float = 0.0

    @property
    def is_raw(self) -> bool:
        """Whether every row is still here, in its order."""
        return self.window is None and not len(self.values)

    @property
    def nbytes(self) -> int:
        arrays: list[Numbers | None] = [
            self.values,
            self.weights,
            self.merged,
            self.window.powers if self.window else None,
        ]
        arrays += [array for rows in self.waiting + self.inbox for array in rows]
        return sum(array.nbytes for array in arrays if array is not None)

    def rows(self) -> Rows:
        """The rows that are still as they came."""
        return _joined(self.waiting + self.inbox)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Everything as sorted weighted points, and the heaviest cell of each level behind them."""
        copy = replace(self, waiting=self.waiting + self.inbox)
        copy._close_window()
        copy._sort()
        return copy.values, copy.weights, copy.merged

    def scaled(self, factor: float) -> Self:
        """A copy with every weight multiplied."""
        if factor == 1:
            return self
        kept = self.weights * factor > 0
        return replace(
            self,
            values=self.values[kept],
            weights=self.weights[kept] * factor,
            waiting=tuple(_scaled(rows, factor) for rows in self.waiting),
            inbox=tuple(_scaled(rows, factor) for rows in self.inbox),
            window=self.window and self.window.scaled(factor),
            merged=self.merged * factor,
            peak=self.peak * factor,
        )

    def with_rows(self, values: Numbers, weights: Numbers | None, factor: float = 1.0) -> Self:
        """A copy with these rows added, their weights times `factor`."""
        copy = replace(self)
        if len(values) + _length(self.inbox) < LEAST_FILL:
            copy.inbox = _appended(self.inbox, _scaled((values, weights), factor))
            copy._make_room()
            return copy
        if copy.window:
            copy.window = copy.window.scaled(1)
        if copy.inbox:
            earlier, copy.inbox = _joined(copy.inbox), ()
            copy._add_block(*earlier)
        start = 0
        while start < len(values):
            block = slice(start, start + (LARGEST_BLOCK if copy.window else SMALLEST_BLOCK))
            copy._add_block(*_scaled(_taken((values, weights), block), factor))
            start = block.stop
        return copy

    def with_summary(self, other: "Summary") -> "Summary":
        """A copy that holds both. Errors in the same place add, so the merged cells do."""
        if other.is_raw:
            return self.with_rows(*other.rows())
        mine, theirs = self.points(), other.points()
        values, weights = primitives("scale").merge_points(*mine[:2], *theirs[:2])
        exponents = [part.exponent for part in (self, other) if part.exponent is not None]
        both = Summary(values, weights, merged=mine[2] + theirs[2])
        both.exponent = max(exponents, default=None)
        both._shrink()
        return both

    def _add_block(self, values: Numbers, weights: Numbers | None) -> None:
        if self.window and len(values):
            if len(values) >= LEAST_FILL / 2:
                self._follow(values, weights)
            values, weights = self.window.fill(values, weights)
        elif weights is None and 0 < len(self.values) <= FEW_VALUES and len(values):
            keys = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
            _, firsts, weights = primitives("scale").encode(keys, len(values))
            values = values[firsts]
        self.waiting = _appended(self.waiting, (values, weights))
        self._make_room()

    def _make_room(self) -> None:
        if len(self.values) + _length(self.waiting) + LEAST_FILL > CAPACITY:
            self._sort()
            self._shrink()

    def _sort(self) -> None:
        """Turn the waiting rows into points."""
        values, weights = _joined(self.waiting)
        if weights is None:
            values.sort()
            weights = np.ones(len(values))
        else:
            order = np.argsort(values)
            values, weights = values[order], weights[order]
        self._add_points(values, weights)
        self.waiting = ()

    def _add_points(self, values: Numbers, weights: Numbers) -> None:
        merge = primitives("scale").merge_points
        self.values, self.weights = merge(self.values, self.weights, values, weights)

    def _shrink(self) -> None:
        """Bring the points down to `TARGET`, at the least bandwidth that allows it."""
        if len(self.values) > TARGET and self.window is None:
            self._open_window()
        if len(self.values) > TARGET:
            self._coarsen()
        # The core's arrays may have spare room, which would count against the size.
        self.values, self.weights = self.values.copy(), self.weights.copy()

    def _coarsen(self) -> None:
        assert self.window is not None
        assert self.exponent is not None
        core, exponent, fitting = primitives("scale"), self.exponent, None
        while True:
            own = core.heaviest_interval(self.values, self.weights, math.ldexp(1, exponent))
            peak = max(own, self.window.heaviest(exponent))
            allowed = allowed_weights(exponent, peak)
            if exponent >= LIMIT:
                allowed[:] = np.inf
            values, weights, merged = core.coarsen(self.values, self.weights, allowed)
            if len(values) <= TARGET:
                fitting = values, weights, np.maximum(self.merged, merged), exponent, peak
                # Halving the bandwidth about doubles the points.
                if len(values) > TARGET / 2 or not -LIMIT < exponent <= self.exponent:
                    break
                exponent -= 1
            elif fitting:
                break
            else:
                exponent = min(exponent + 1 + max(exponent - self.exponent, 0) // 8, LIMIT)
        self.values, self.weights, self.merged, self.exponent, self.peak = fitting

    def _open_window(self) -> None:
        """Lay the window over the bulk of the points, and move those into it."""
        # Capped, so that one heavy value does not hide how the rest is spread.
        weights = np.minimum(self.weights, self.weights.sum() / PROBES)
        probes = self.values[_quantile_rows(weights, 4 * PROBES)]
        exponent = fitting_exponent(probes)
        if exponent is None:
            exponent = -LIMIT
        self.window = Window(best_origin(probes, exponent), exponent)
        self.values, outside = self.window.fill(self.values, self.weights)
        assert outside is not None
        self.weights = outside
        if self.exponent is None:
            self.exponent = min(exponent + CELLS_PER_BANDWIDTH.bit_length() - 1, LIMIT)
        self.peak = self.window.heaviest(self.exponent)

    def _follow(self, values: Numbers, weights: Numbers | None) -> None:
        """Move the window if the stream has drifted out of it, or has become far narrower."""
        assert self.window is not None
        # Irregular steps, so that a periodic stream is not probed in one phase.
        rows = (_GOLDEN_STEPS * len(values)).astype(np.intp)
        probes = np.sort(values[rows].astype(np.float64))
        if (exponent := fitting_exponent(probes)) is None:
            return
        missed = 1 - self.window.share_of(probes)
        if missed < LEAST_GAIN and self.window.exponent <= exponent + 2:
            return
        total = len(values) * (1.0 if weights is None else float(weights[rows].mean()))
        exponent = max(exponent, self._harmless_exponent(exponent, total))
        moved = Window(best_origin(probes, exponent), exponent, self.window.powers)
        if moved.share_of(probes) > 1 - missed + LEAST_GAIN or exponent + 2 < self.window.exponent:
            self._close_window()
            self.window = Window(moved.origin, exponent)

    def _harmless_exponent(self, fitting: int, total: float) -> int:
        """Cells this wide would take a block without doing more harm than is done already.

        A sorted stream comes in narrow blocks, and cells that fitted each would be wasted on it.
        """
        assert self.exponent is not None
        usual = self.exponent - CELLS_PER_BANDWIDTH.bit_length() + 1
        if not (total > 0 and self.peak > 0):
            return fitting
        # Harm goes as density times width^2. A block covers a quarter of its fitting window.
        block_density = math.log2(total) - math.log2(CELLS / 4) - fitting
        excess = block_density - (math.log2(self.peak) - self.exponent)
        return usual - max(math.ceil(excess / 2), 0)

    def _close_window(self) -> None:
        if self.window:
            self._add_points(*self.window.points())
            self.merged = np.maximum(self.merged, self.window.merged())
            self.window = None


_GOLDEN_STEPS = np.sort(np.arange(PROBES) * ((math.sqrt(5) - 1) / 2) % 1)


def _quantile_rows(weights: Floats, count: int) -> Numbers:
    below = np.cumsum(weights)
    return np.searchsorted(below, (np.arange(count) + 0.5) / count * below[-1])


def _length(parts: tuple[Rows, ...]) -> int:
    return sum(len(values) for values, _ in parts)


def _taken(rows: Rows, index: slice | Numbers) -> Rows:
    return rows[0][index], None if rows[1] is None else rows[1][index]


def _scaled(rows: Rows, factor: float) -> Rows:
    values, weights = rows
    if factor == 1:
        return rows
    weights = np.multiply(np.ones(len(values)) if weights is None else weights, factor, dtype=float)
    return _taken((values, weights), weights > 0)


def _joined(parts: tuple[Rows, ...]) -> Rows:
    """The rows in new float64 arrays."""
    values = np.concatenate([_empty(), *(values for values, _ in parts)], dtype=np.float64)
    if all(weights is None for _, weights in parts):
        return values, None
    weights = [np.ones(len(own)) if weights is None else weights for own, weights in parts]
    return values, np.concatenate(weights, dtype=np.float64)


def _appended(parts: tuple[Rows, ...], rows: Rows) -> tuple[Rows, ...]:
    """The parts and a copy of the rows. Joining those of like length keeps them O(log n) few."""
    first, length = len(parts), len(rows[0])
    while first and len(parts[first - 1][0]) <= 2 * length:
        first -= 1
        length += len(parts[first][0])
    return (*parts[:first], _joined((*parts[first:], rows))) if length else parts
