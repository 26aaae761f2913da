"""Sums of a shape over a sample, by whichever of the core's methods suits the request."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._support.backend import backend_name, primitives
from ..._support.types import Floats, Numbers
from ..shapes import Shape

#: Up to this many points, a fit that will be asked again walks its tree: O(log n) a point.
FEW_POINTS = 32
#: Binning this many rows, for any number of shapes, costs as much as a walk for one shape.
ROWS_PER_WALK = 4096
#: A swept sum is kept if it is this many times its error bound; otherwise the tree redoes it.
SAFE_RATIO = 1e9
LARGEST = float(np.finfo(np.float64).max)


def shape_values(shape: Shape, u: Floats) -> Floats:
    """The shape at each of a vector of u."""
    return primitives("kde").shape_values(shape.packed, u)


class Sums:
    """Evaluates sum_i w_i S((point - x_i) / h) at finite points in any order.

    The method depends only on the sizes, never on earlier calls, so equal calls give equal results.
    """

    def __init__(
        self,
        values: Numbers,
        weights: Numbers | None,
        low: float,
        high: float,
        *,
        is_sorted: bool = False,
        reused: bool = False,
    ) -> None:
        self.values, self.weights, self.low, self.high = values, weights, low, high
        self.is_sorted, self.reused = is_sorted, reused
        self._trees: dict[str, Any] = {}

    @cached_property
    def order(self) -> Numbers:
        """The rows in order of value."""
        if self.is_sorted:
            return np.arange(len(self.values))
        values, order = primitives("support").sort_with_order(self.values)
        if self.weights is None:
            self.sorted = values, None
        return order

    @cached_property
    def sorted(self) -> tuple[Floats, Floats | None]:
        """The values and weights in order of value."""
        if self.is_sorted:
            return self.values, self.weights
        return primitives("support").sort(self.values, self.weights)

    def subset(self, rows: Numbers) -> tuple["Sums", float]:
        """The sums over some of the rows, and their total weight."""
        values, weights = self.values[rows], None if self.weights is None else self.weights[rows]
        total = len(values) if weights is None else weights.sum()
        return Sums(values, weights, float(values.min()), float(values.max())), float(total)

    def at(self, shapes: Sequence[Shape], h: float, points: Floats) -> Floats:
        """A row for each shape, within 4e-11 of its largest sum. Shapes share their support."""
        core, size = primitives("kde"), len(self.values)
        is_few = len(points) <= FEW_POINTS and size > ROWS_PER_WALK * len(shapes)
        if self.reused and is_few and _fit_the_tree(shapes):
            return np.array([self.tail(shape, h, points) for shape in shapes])
        points, order = in_order(points)
        if self.is_sorted or (self.reused and size < len(points) and len(shapes[0].packed.breaks)):
            rows = [core.sorted_sums(*self.sorted, s.packed, h, points, False)[0] for s in shapes]
            sums = np.array(rows) if len(rows) > 1 else rows[0][None]
        else:
            packed = [shape.packed for shape in shapes]
            sums = core.binned_sums(
                self.values, self.weights, self.low, self.high, packed, h, points
            )
        return restored(sums, order)

    def tail(self, shape: Shape, h: float, points: Floats) -> Floats:
        """Sums by the tree, which keep their relative accuracy. A negative h mirrors the shape."""
        mantissas, exponents = self.tree().sums(shape.packed, h, points, None)
        return mantissas * np.exp(exponents)

    def cumulative(self, shape: Shape, h: float, points: Floats, total: float) -> Floats:
        """As `tail`, for a kernel's integral and points that may be infinite."""
        if len(shape.packed.breaks) or len(points) <= max(FEW_POINTS, len(self.values) / 1000):
            return self.tail(shape, h, points)
        points, order = in_order(points)
        finite = slice(*np.searchsorted(points, [-LARGEST, np.inf]))
        sums, errors = np.zeros(len(points)), np.full(len(points), np.inf)
        sums[finite], errors[finite] = primitives("kde").sorted_sums(
            *self.sorted, shape.packed, abs(h), points[finite], True
        )
        if h < 0:
            sums = total - sums
        (doubtful,) = np.nonzero(sums < SAFE_RATIO * (errors + total * (1e-13 if h < 0 else 1e-16)))
        sums[doubtful] = self.tail(shape, h, points[doubtful])
        return restored(sums, order)

    def scaled(
        self,
        shapes: Sequence[Shape],
        h: float,
        points: Floats,
        skipped: Numbers | None = None,
        beside: Floats | None = None,
    ) -> tuple[list[Floats], Floats]:
        """Mantissas for each shape and their exponents, within 1e-9 of the first shape's own sum.

        The first shape must be nonnegative. `skipped` gives, for each point, the index in `sorted`
        of an observation to leave out. A sum that will be added to `beside` need only be accurate
        next to that.
        """
        exponents = np.zeros(len(points))
        if len(points) > FEW_POINTS:
            sums, doubtful = self._sweep(shapes, h, points, skipped, beside)
        else:
            sums, doubtful = [np.empty(len(points)) for _ in shapes], np.arange(len(points))
        if not len(doubtful):
            return sums, exponents
        for row, shape in zip(sums, shapes, strict=True):
            row[doubtful], exponents[doubtful] = self.tree().sums(
                shape.packed, h, points[doubtful], some(skipped, doubtful)
            )
        return sums, exponents

    def _sweep(
        self, shapes: Sequence[Shape], h: float, points: Floats, skipped: Any, beside: Any
    ) -> tuple[list[Floats], Numbers]:
        """The sums in O(n + m), and the points where rounding may matter."""
        values, weights = self.sorted
        if points is values:  # each row leaves out itself, if anything
            order, own_u, own_weights = None, np.zeros(1), weights
        else:
            points, order = in_order(points)
            if (skipped := some(skipped, order)) is not None:
                own_u, own_weights = (points - values[skipped]) / h, some(weights, skipped)
        sweep = partial(primitives("kde").sorted_sums, values, weights)
        first, needed = sweep(shapes[0].packed, h, points, True)
        sums = [first, *(sweep(shape.packed, h, points, False)[0] for shape in shapes[1:])]
        if skipped is not None:
            for row, shape in zip(sums, shapes, strict=True):
                row -= shape_values(shape, own_u) * (1 if own_weights is None else own_weights)
        needed *= SAFE_RATIO
        if not len(shapes[0].packed.breaks):  # a Gaussian sweep stops at the shape's reach
            needed += SAFE_RATIO * 1e-16 * (len(values) if weights is None else weights.sum())
        if beside is not None:
            needed -= some(beside, order)
        (doubtful,) = (first < needed).nonzero()
        doubtful = doubtful if order is None else order[doubtful]
        return [restored(row, order) for row in sums], doubtful

    def tree(self) -> Any:
        """The tree of the backend in use."""
        name = backend_name.get()
        if name not in self._trees:
            self._trees[name] = primitives("kde").Tree(*self.sorted)
        return self._trees[name]


def _fit_the_tree(shapes: Sequence[Shape]) -> bool:
    return all(shape.packed.table.shape[2] <= 16 for shape in shapes)


def in_order(points: Floats) -> tuple[Floats, Numbers | None]:
    """The points in increasing order, and where each came from if any has moved."""
    if primitives("kde").is_increasing(points):
        return points, None
    return primitives("support").sort_with_order(points)


def restored(results: Floats, order: Numbers | None) -> Floats:
    """One or more rows of results, back in the order that the points had."""
    if order is None:
        return results
    if results.ndim == 1:
        return primitives("support").unsort(results, order)
    rows = [restored(row, order) for row in results]
    return np.array(rows) if len(rows) > 1 else rows[0][None]


def some(array: Any, rows: Numbers | None) -> Any:
    """These rows of an array, where either may be None."""
    return array if array is None or rows is None else array[rows]
