"""The contents of a sketch: sorted weighted points, two tables of cells, and rows not yet sorted.

Rows are kept as they came until there is no room. Then equal values are joined, which loses
nothing. Once that is not enough, a window is laid over the bulk and an annex over the densest part
of the rest. The points outside them are coarsened to fit whenever they fill their room again.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import slices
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
    probe,
    quantiles,
    scaled,
    taken,
    total_weight,
)
from .window import ANNEX_CELLS, CELLS, Window, fitting_exponent

#: The room beside the window, in points of 16 bytes; with the window, 7.8 MB.
CAPACITY = 355_000
#: The most of that room that is taken after coarsening.
TARGET = 270_000
#: Rows are added in blocks of at most this many, which bounds the scratch memory and the time
#: between checks for Ctrl-C. The first blocks are shorter, as all their rows must be sorted.
LARGEST_BLOCK, SMALLEST_BLOCK = 1 << 22, 1 << 19
#: A fill copies the tables, so rows wait until they are this many, if they fit; with an annex to
#: place too, twice as many.
FULL_INBOX = 1 << 17
#: Fewer rows than this do not move the window, and room is always left for them.
FEW_ROWS = 1 << 14
#: A table is moved if that brings this much more of a block into it.
LEAST_GAIN = 1 / 64
#: While there are at most this many different values, rows are counted by hashing, not sorted.
FEW_VALUES = 1 << 16


@dataclass(eq=False)
class Summary:
    """A stream in bounded space. Public methods leave it as it is; private ones work on a copy."""

    values: Floats = field(default_factory=lambda: np.empty(0))
    weights: Floats = field(default_factory=lambda: np.empty(0))
    #: Rows that the tables have missed, as a few arrays.
    waiting: tuple[Rows, ...] = ()
    #: Rows that have not been offered to the tables yet, likewise.
    inbox: tuple[Rows, ...] = ()
    window: Window | None = None
    annex: Window | None = None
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
        arrays: list[Numbers | None] = [self.values, self.weights, self.merged]
        arrays += [table.powers for table in self._tables]
        arrays += [array for rows in self.waiting + self.inbox for array in rows]
        return sum(array.nbytes for array in arrays if array is not None)

    def rows(self) -> Rows:
        """The rows that are still as they came."""
        return joined(self.waiting + self.inbox)

    def points(self) -> tuple[Floats, Floats, Floats]:
        """Everything as sorted weighted points, and the heaviest cell of each level behind them."""
        copy = self._copy(1.0 if self.window and self.inbox else None)
        if copy.window:
            copy._empty_inbox()
        copy.waiting += copy.inbox
        copy._sort()
        for table in copy._tables:
            copy._absorb(table)
        return copy.values, copy.weights, copy.merged

    def scaled(self, factor: float) -> "Summary":
        """A copy with every weight multiplied."""
        if factor == 1:
            return self
        copy, kept = self._copy(factor), self.weights * factor > 0
        copy.values, copy.weights = self.values[kept], self.weights[kept] * factor
        copy.waiting = tuple(scaled(rows, factor) for rows in self.waiting)
        copy.inbox = tuple(scaled(rows, factor) for rows in self.inbox)
        copy.merged, copy.peak = self.merged * factor, self.peak * factor
        return copy

    def with_rows(self, values: Numbers, weights: Numbers | None, factor: float = 1.0) -> "Summary":
        """A copy with these rows added, their weights times `factor`."""
        count, full = len(values) + length(self.inbox), FULL_INBOX * (2 if self.annex else 1)
        waits = count < full or self.is_raw
        if waits and self._has_room(count, weights is not None or factor != 1):
            copy = self._copy()
            copy.inbox = appended(self.inbox, scaled((values, weights), factor))
            return copy
        copy, start = self._copy(1.0), 0
        if len(values) < full:
            copy.inbox += (scaled((values, weights), factor),)
            start = len(values)
        elif self.is_raw and has_more_values_than(TARGET, values):
            probes = probe(*taken((values, weights), slice(LARGEST_BLOCK)))
            if probes[0] < probes[-1]:
                copy._open_window(probes)  # at once, which spares a sort
        copy._empty_inbox()
        while start < len(values):
            block = slice(start, start + (LARGEST_BLOCK if copy.window else SMALLEST_BLOCK))
            copy._add_block(scaled(taken((values, weights), block), factor))
            start = block.stop
        return copy

    def with_summary(self, other: "Summary") -> "Summary":
        """A copy that holds both. Errors in the same place add, so the merged cells do."""
        if other.is_raw:
            return self.with_rows(*other.rows())
        if other.window and not self.window:
            return other.with_summary(self)
        both, theirs = self._copy(1.0), other._copy()
        for table in other._tables:
            for own in both._tables:
                table = own.take_cells(table)
            theirs._absorb(table)
        both._add_points(theirs.values, theirs.weights)
        both.merged, both.peak = self.merged + theirs.merged, self.peak + other.peak
        both.waiting += other.waiting
        both.inbox += other.inbox
        if self.exponent is not None and other.exponent is not None:
            both.exponent = max(self.exponent, other.exponent)
        both._empty_inbox()
        both._make_room()
        return both

    @property
    def _tables(self) -> list[Window]:
        return [table for table in (self.window, self.annex) if table]

    def _copy(self, factor: float | None = None) -> "Summary":
        """Tables are filled in place, so to change them, give a factor for copies of them."""
        copy = Summary(**vars(self))
        if factor is not None:
            copy.window = self.window and self.window.scaled(factor)
            copy.annex = self.annex and self.annex.scaled(factor)
        return copy

    def _has_room(self, inbox_rows: int, weighted: bool) -> bool:
        """Beside a window, unweighted rows count for the half of a point that they take."""
        halved = (
            self.window and not weighted and all(w is None for _, w in self.waiting + self.inbox)
        )
        rows = (length(self.waiting) + inbox_rows) / (2 if halved else 1)
        return len(self.values) + self._annex_size + rows <= CAPACITY

    @property
    def _annex_size(self) -> int:
        return 2 * ANNEX_CELLS if self.annex else 0

    def _empty_inbox(self) -> None:
        if self.inbox:
            rows, self.inbox = joined(self.inbox), ()
            self._add_block(rows)

    def _add_block(self, rows: Rows) -> None:
        count, missed = len(rows[0]), 0.0
        if self.window and count >= FEW_ROWS:
            missed = self._follow(rows)
        # Pieces short enough that sorting what the window misses takes little memory.
        pieces = max(math.ceil(count * missed / SMALLEST_BLOCK), 1)
        for part in slices(count, max(math.ceil(count / pieces), 1)):
            rest = piece = taken(rows, part)
            if self.window:
                rest = self._fill_annex(self.window.fill(*piece), piece)
            elif rest[1] is None and 0 < len(self.values) <= FEW_VALUES:
                rest = counted(rest[0])
            self.waiting = appended(self.waiting, rest)
            self._make_room()

    def _fill_annex(self, rows: Rows, block: Rows) -> Rows:
        """Bin what the window missed of a block, and return the rest.

        The annex moves on while there is a place where it would take far more than it just has,
        or enough to pay for the move at once.
        """
        least = LEAST_GAIN * max(len(block[0]), FEW_ROWS)
        exponent = self._annex_exponent(rows, block) if len(rows[0]) > least else None
        if self.annex and exponent is not None and self.annex.exponent > exponent + 1:
            self._move_annex(None)
        while True:
            offered = len(rows[0])
            if self.annex:
                rows = self.annex.fill(*rows)
            enough = max(least, min(4 * (offered - len(rows[0])), 2 * CELLS))
            if exponent is None or len(rows[0]) <= enough:
                return rows
            moved = Window.over(probes := probe(rows[0]), exponent, ANNEX_CELLS)
            if moved.share_of(probes) * len(rows[0]) <= enough:
                return rows
            self._move_annex(moved)
            least *= 1.25  # so this ends even if the probes mislead

    def _annex_exponent(self, rows: Rows, block: Rows) -> int:
        """Cells up to 8 times the window's, as far as the rows are less dense than their block."""
        assert self.window is not None
        own, whole = fitting_exponent(probe(*rows)), fitting_exponent(probe(*block))
        if own is None or whole is None or not (weight := total_weight(rows)) > 0:
            return self.window.exponent
        # Harm goes as density times width^2.
        thinning = own - whole + math.log2(total_weight(block)) - math.log2(weight)
        return min(self.window.exponent + round(min(max(thinning / 2, 0), 3)), LIMIT)

    def _move_annex(self, moved: Window | None) -> None:
        if self.annex:
            self._absorb(self.annex)
        self.annex = moved
        self._make_room()

    def _make_room(self) -> None:
        if not self._has_room(FEW_ROWS, False):
            self._sort()
            self._shrink()

    def _sort(self) -> None:
        """Turn the waiting rows into points."""
        self._add_points(*in_order(joined(self.waiting)))
        self.waiting = ()

    def _add_points(self, values: Numbers, weights: Numbers) -> None:
        if len(values):
            merge = primitives("scale").merge_points
            self.values, self.weights = merge(self.values, self.weights, values, weights)

    def _shrink(self) -> None:
        """Bring the points down to `TARGET`, at the least bandwidth that allows it."""
        if len(self.values) > TARGET and self.window is None:
            self._open_window(quantiles(self.values, self.weights))
        if len(self.values) > (most := TARGET - self._annex_size):
            self._coarsen(most)
        # The core's arrays may have spare room, which would count against the size.
        self.values, self.weights = self.values.copy(), self.weights.copy()

    def _coarsen(self, most: int) -> None:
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
            if len(values) <= most:
                fitting = values, weights, np.maximum(self.merged, merged), exponent, peak
                # Halving the bandwidth about doubles the points.
                if len(values) > most / 2 or not -LIMIT < exponent <= self.exponent:
                    break
                exponent -= 1
            elif fitting:
                break
            else:
                rise = math.ceil(2 * math.log2(len(values) / most))
                exponent = min(exponent + rise + max(exponent - self.exponent, 0) // 8, LIMIT)
        self.values, self.weights, self.merged, self.exponent, self.peak = fitting

    def _open_window(self, probes: Floats) -> None:
        """Lay the window over the bulk of some sorted values, and move the points into it."""
        exponent = fitting_exponent(probes)
        if exponent is None:
            exponent = -LIMIT
        self.window = Window.over(probes, exponent, CELLS)
        if self.exponent is None:
            self.exponent = min(exponent + LEVELS_PER_BANDWIDTH, LIMIT)
        if len(self.values):
            self.values, outside = self.window.fill(self.values, self.weights)
            assert outside is not None
            self.weights, self.peak = outside, self.window.heaviest(self.exponent)

    def _follow(self, rows: Rows) -> float:
        """Move the window if the stream has drifted out of it, or has become far narrower.

        It follows the weight. Returns the share of the rows that it is then expected to miss.
        """
        assert self.window is not None
        window, probes = self.window, probe(*rows)
        held, exponent = window.share_of(probes), fitting_exponent(probes)
        if exponent is not None and (held <= 1 - LEAST_GAIN or exponent + 2 < window.exponent):
            exponent = max(exponent, self._harmless_exponent(exponent, total_weight(rows)))
            moved = Window.over(probes, exponent, CELLS)
            # A margin on what is given up keeps it from hopping between equal modes.
            lost = held - len(moved.held(window.held(probes))) / len(probes)
            gain = moved.share_of(probes) - held - lost / 2
            if gain > LEAST_GAIN or exponent + 2 < window.exponent:
                self._absorb(window)
                self.window = moved
        return 1 - self.window.share_of(probes if rows[1] is None else probe(rows[0]))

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
        values, weights, heaviest = window.points()
        self._add_points(values, weights)
        self.merged = np.maximum(self.merged, heaviest * (window.exponent == EXPONENTS))
