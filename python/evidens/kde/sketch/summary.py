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
from .accuracy import EXPONENTS, LEVELS_PER_BANDWIDTH, LIMIT, allowed_weights
from .rows import (
    Rows,
    appended,
    counted,
    has_more_values_than,
    in_order,
    joined,
    length,
    scaled,
    taken,
)
from .window import CELLS, Window, best_origin, fitting_exponent, probe, weighted_probe

#: Most points and rows outside the window, at 16 bytes each; with the window, 7.8 MB.
CAPACITY = 355_000
#: Most points left by coarsening.
TARGET = 270_000
#: Rows are added in blocks of at most this many, which bounds the scratch memory and the time
#: between checks for Ctrl-C. The first blocks are shorter, as all their rows must be sorted.
LARGEST_BLOCK, SMALLEST_BLOCK = 1 << 22, 1 << 19
#: Fewer rows than this wait for more before they are put in the window.
LEAST_FILL = 1 << 14
#: The window moves if that brings this much more of a block into it.
LEAST_GAIN = 1 / 64
#: While there are at most this many different values, rows are counted by hashing, not sorted.
FEW_VALUES = 1 << 16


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
        return joined(self.waiting + self.inbox)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Everything as sorted weighted points, and the heaviest cell of each level behind them."""
        copy = replace(self, waiting=self.waiting + self.inbox)
        if self.window:
            copy._absorb(self.window)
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
            waiting=tuple(scaled(rows, factor) for rows in self.waiting),
            inbox=tuple(scaled(rows, factor) for rows in self.inbox),
            window=self.window and self.window.scaled(factor),
            merged=self.merged * factor,
            peak=self.peak * factor,
        )

    def with_rows(self, values: Numbers, weights: Numbers | None, factor: float = 1.0) -> Self:
        """A copy with these rows added, their weights times `factor`."""
        copy = replace(self)
        if len(values) + length(self.inbox) < LEAST_FILL:
            copy.inbox = appended(self.inbox, scaled((values, weights), factor))
            copy._make_room()
            return copy
        if copy.window:
            copy.window = copy.window.scaled(1)
        elif self.is_raw and weights is None and has_more_values_than(TARGET, values):
            copy._open_window(probe(values[:LARGEST_BLOCK]))  # at once, which spares a sort
        if copy.inbox:
            earlier, copy.inbox = joined(copy.inbox), ()
            copy._add_block(earlier)
        start = 0
        while start < len(values):
            block = slice(start, start + (LARGEST_BLOCK if copy.window else SMALLEST_BLOCK))
            copy._add_block(scaled(taken((values, weights), block), factor))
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

    def _add_block(self, rows: Rows) -> None:
        count, missed = len(rows[0]), 0.0
        if self.window and count >= LEAST_FILL / 2:
            missed = self._follow(rows)
        # Pieces short enough that sorting what the window misses takes little memory.
        step = math.ceil(count / max(math.ceil(count * missed / SMALLEST_BLOCK), 1))
        for start in range(0, count, max(step, 1)):
            rest = taken(rows, slice(start, start + step))
            if self.window:
                rest = self._take_clusters(self.window.fill(*rest), self.window.exponent)
            elif rest[1] is None and 0 < len(self.values) <= FEW_VALUES:
                rest = counted(rest[0])
            self.waiting = appended(self.waiting, rest)
            self._make_room()

    def _take_clusters(self, rows: Rows, widest: int) -> Rows:
        """Bin any dense cluster far from the window in cells of its own, and return the rest."""
        while len(rows[0]) > 2 * CELLS:
            probes = probe(rows[0])
            exponent = min(widest, fitting_exponent(probes) or widest)
            window = Window(best_origin(probes, exponent), exponent)
            if window.share_of(probes) * len(rows[0]) < 2 * CELLS:
                break
            before, rows = len(rows[0]), window.fill(*rows)
            self._absorb(window)
            if before - len(rows[0]) < CELLS:
                break
        return rows

    def _make_room(self) -> None:
        if len(self.values) + length(self.waiting) + LEAST_FILL > CAPACITY:
            self._sort()
            self._shrink()

    def _sort(self) -> None:
        """Turn the waiting rows into points."""
        self._add_points(*in_order(joined(self.waiting)))
        self.waiting = ()

    def _add_points(self, values: Numbers, weights: Numbers) -> None:
        merge = primitives("scale").merge_points
        self.values, self.weights = merge(self.values, self.weights, values, weights)

    def _shrink(self) -> None:
        """Bring the points down to `TARGET`, at the least bandwidth that allows it."""
        if len(self.values) > TARGET and self.window is None:
            self._open_window(weighted_probe(self.values, self.weights))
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

    def _open_window(self, probes: Floats) -> None:
        """Lay the window over the bulk of some sorted values, and move the points into it."""
        exponent = fitting_exponent(probes)
        if exponent is None:
            exponent = -LIMIT
        self.window = Window(best_origin(probes, exponent), exponent)
        if self.exponent is None:
            self.exponent = min(exponent + LEVELS_PER_BANDWIDTH, LIMIT)
        if len(self.values):
            self.values, outside = self.window.fill(self.values, self.weights)
            assert outside is not None
            self.weights, self.peak = outside, self.window.heaviest(self.exponent)

    def _follow(self, rows: Rows) -> float:
        """Move the window if the stream has drifted out of it, or has become far narrower.

        Returns the share of the rows that it is then expected to miss.
        """
        assert self.window is not None
        window, (values, weights) = self.window, rows
        held = window.share_of(probes := probe(values))
        exponent = fitting_exponent(probes)
        if exponent is None or (held > 1 - LEAST_GAIN and window.exponent <= exponent + 2):
            return 1 - held
        total = len(values) * (1.0 if weights is None else float(probe(weights).mean()))
        exponent = max(exponent, self._harmless_exponent(exponent, total))
        moved = replace(window, origin=best_origin(probes, exponent), exponent=exponent)
        if moved.share_of(probes) > held + LEAST_GAIN or exponent + 2 < window.exponent:
            self._absorb(window)
            self.window = Window(moved.origin, exponent)
        return 1 - self.window.share_of(probes)

    def _harmless_exponent(self, fitting: int, total: float) -> int:
        """Cells this wide would take a block without doing more harm than is done already.

        A sorted stream comes in narrow blocks, and cells that fitted each would be wasted on it.
        """
        assert self.exponent is not None
        usual = self.exponent - LEVELS_PER_BANDWIDTH
        if not (total > 0 and self.peak > 0):
            return fitting
        # Harm goes as density times width^2. A block covers a quarter of its fitting window.
        block_density = math.log2(total) - math.log2(CELLS / 4) - fitting
        excess = block_density - (math.log2(self.peak) - self.exponent)
        return usual - max(math.ceil(excess / 2), 0)

    def _absorb(self, window: Window) -> None:
        """Turn a window's cells into points."""
        self._add_points(*window.points())
        self.merged = np.maximum(self.merged, window.merged())
