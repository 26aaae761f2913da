"""Sums of a shape over a sample, by whichever of the core's methods suits the request."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.backend import backend_name, primitives
from ..._support.types import Floats, Numbers
from ..shapes import Shape

#: Up to this many points, a fit that will be asked again walks its tree: O(log n) a point.
FEW_POINTS = 32
#: A swept sum is kept if it is this many times its error bound; otherwise the tree redoes it.
SAFE_RATIO = 1e9
_LARGEST = float(np.finfo(np.float64).max)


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
        self.sorted = values, None if self.weights is None else self.weights[order].astype(float)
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
        if self.reused and len(points) <= FEW_POINTS and size > 2048 and _fit_the_tree(shapes):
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
        finite = slice(*np.searchsorted(points, [-_LARGEST, np.inf]))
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
    ) -> tuple[Floats, Floats]:
        """Rows of mantissas and one of exponents, within 1e-9 of the first shape's own sum.

        The first shape must be nonnegative. `skipped` gives, for each point, the index in `sorted`
        of an observation to leave out, or -1. A sum that will be added to `beside` need only be
        accurate next to that.
        """
        points, order = in_order(points)
        if skipped is not None and order is not None:
            skipped = skipped[order]
        sums = np.zeros((len(shapes) + 1, len(points)))
        doubtful: Any = slice(None)
        if len(points) > FEW_POINTS:
            needed = SAFE_RATIO * self._sweep(shapes, h, points, skipped, sums)
            if beside is not None:
                needed -= beside if order is None else beside[order]
            (doubtful,) = np.nonzero(sums[0] < needed)
        if len(rest := points[doubtful]):
            for row, shape in zip(sums, shapes, strict=False):
                row[doubtful], sums[-1, doubtful] = self.tree().sums(
                    shape.packed, h, rest, None if skipped is None else skipped[doubtful]
                )
        sums = restored(sums, order)
        return sums[:-1], sums[-1]

    def _sweep(
        self, shapes: Sequence[Shape], h: float, points: Floats, skipped: Any, sums: Floats
    ) -> Floats:
        """Fill `sums` in O(n + m), and return bounds on the errors of the first row."""
        values, weights = self.sorted
        if skipped is not None:
            own_u = (points - values[skipped]) / h
            own_weight = np.where(skipped < 0, 0.0, 1.0 if weights is None else weights[skipped])
            own_u = own_u if own_u.any() else own_u[:1]
        for index, shape in enumerate(shapes):
            sums[index], bounds = primitives("kde").sorted_sums(
                values, weights, shape.packed, h, points, index == 0
            )
            if index == 0:
                errors = bounds
            if skipped is not None:
                sums[index] -= own_weight * shape_values(shape, own_u)
        if not len(shapes[0].packed.breaks):  # a Gaussian sweep stops at the shape's reach
            errors += 1e-16 * (len(values) if weights is None else weights.sum())
        return errors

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


def restored(rows: Floats, order: Numbers | None) -> Floats:
    """One or more rows of results, back in the order that the points had."""
    if order is None:
        return rows
    result = np.empty_like(rows)
    for to, row in zip(np.atleast_2d(result), np.atleast_2d(rows), strict=True):
        to[order] = row
    return result
