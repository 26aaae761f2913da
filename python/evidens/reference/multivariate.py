"""Definitions of the core's sums in several dimensions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .._support.large_arrays import slices
from .._support.types import Floats, Numbers
from .truncation import truncate as truncate

_PAIRS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Tree:
    """Kernel sums, taken over every pair."""

    rows: Numbers
    weights: Numbers | None
    factor: Floats
    form: str
    power: int
    series: Sequence[float]
    ordered: bool

    def sums(
        self,
        points: Floats,
        skip: Numbers | None,
        tolerance: float,
        floor: float,
        directions: Floats | None,
    ) -> tuple[Floats, Floats]:
        """log sum_i w_i k(|L^-1 (x - x_i)|) with sum w = 1; point j leaves out row skip[j].

        Given a direction s for each point, also the mean of s . (x_i - x) under those terms.
        """
        offsets = np.zeros(0 if directions is None else len(points))
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights.astype(float)
        sums, step = np.empty(len(points)), max(_PAIRS_AT_ONCE // self.rows.size, 1)
        with np.errstate(all="ignore"):
            for part in slices(len(points), step):
                terms = self._log_kernel(self._squares(points[part]))
                terms += np.log(weights / weights.sum())
                if skip is not None:
                    terms[np.arange(len(terms)), skip[part]] = -np.inf
                top = np.nan_to_num(terms.max(axis=1))
                sums[part] = top + np.log(np.exp(terms - top[:, None]).sum(axis=1))
                if directions is not None:
                    shares = np.nan_to_num(np.exp(terms - sums[part, None]))
                    along = ((self.rows - points[part, None]) * directions[part, None]).sum(axis=2)
                    offsets[part] = (shares * along).sum(axis=1)
        return sums, offsets

    def _squares(self, points: Floats) -> Floats:
        solved: list[Floats] = []
        for axis, factor in enumerate(self.factor):
            rest = points[:, axis, None].astype(float) - self.rows[:, axis]
            for entry, earlier in zip(factor, solved, strict=False):
                rest -= entry * earlier
            solved.append(rest / factor[axis])
        squares = np.square(solved).sum(axis=0)
        return np.where(np.isnan(squares), np.inf, squares)

    def _log_kernel(self, squares: Floats) -> Floats:
        if self.form == "gaussian":
            return -squares / 2
        if self.form == "power":
            values = np.maximum(1 - squares, 0) ** self.power
        elif self.form == "cone":
            values = 1 - np.sqrt(squares)
        else:
            places = 2 * np.sqrt(1 - np.sqrt(squares)) - 1
            values = np.polynomial.chebyshev.chebval(places, self.series)
        return np.log(np.where((squares <= 1 + 2**-51) & (values > 0), values, 0))


def stamp(
    axes: Sequence[Floats],
    rows: Numbers,
    weights: Numbers | None,
    factor: Floats,
    form: str,
    power: int,
    reach: float,
) -> Floats:
    """sum_i w_i k(|L^-1 (x - x_i)|) at each point of a grid; terms past `reach` may be dropped."""
    points = mesh(axes).reshape(-1, len(axes))
    logs, _ = Tree(rows, weights, factor, form, power, (), False).sums(points, None, 0, 0, None)
    total = len(rows) if weights is None else weights.sum(dtype=np.float64)
    return total * np.exp(logs).reshape([len(axis) for axis in axes])


def spread(lattice: Any, rows: Numbers, weights: Numbers | None) -> tuple[Floats, Numbers]:
    """The rows' weights shared among the nodes, and the rows that fall outside."""
    inside, cells, fractions = _locate(lattice, rows)
    nodes = np.zeros(lattice.shape)
    for index, shares in _footprints(lattice, cells, fractions):
        np.add.at(nodes, index, shares if weights is None else shares * weights[inside])
    return nodes, np.flatnonzero(~inside)


def gather(lattice: Any, nodes: Floats, points: Numbers) -> Floats:
    """The weighted sum of the nodes about each point; 0 if negative or off the lattice."""
    inside, cells, fractions = _locate(lattice, points)
    values = np.zeros(len(points))
    values[inside] = sum(nodes[i] * shares for i, shares in _footprints(lattice, cells, fractions))
    return np.maximum(values, 0)


def convolve(nodes: Floats, taps: Floats) -> Floats:
    """The full convolution with `taps` along every axis."""
    for axis in range(nodes.ndim):
        nodes = np.apply_along_axis(np.convolve, axis, nodes, taps)
    return nodes


def smooth_onto_grid(lattice: Any, nodes: Floats, taps: Floats, axes: Sequence[Floats]) -> Floats:
    """What `gather` reads from the convolved nodes, at each point of a grid."""
    nodes = convolve(nodes, taps)
    grown = lattice._replace(offset=lattice.offset + len(taps) // 2, shape=nodes.shape)
    return gather(grown, nodes, mesh(axes).reshape(-1, len(axes))).reshape(
        [len(axis) for axis in axes]
    )


def mesh(axes: Sequence[Floats]) -> Floats:
    """The points of a grid, with their coordinates on a last axis."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def _locate(lattice: Any, points: Numbers) -> tuple[Numbers, Numbers, Floats]:
    counts = np.array(lattice.shape) - len(lattice.terms) + 1
    with np.errstate(all="ignore"):
        places = (points - lattice.origin) @ lattice.transform.T + lattice.offset
        fractions, cells = places % 1, np.floor(places)
        if lattice.wrap:
            cells %= counts
    inside = ((cells >= 0) & (cells < counts)).all(axis=1)
    return inside, cells[inside].astype(int), fractions[inside]


def _footprints(lattice: Any, cells: Numbers, fractions: Floats) -> Iterator[tuple[Any, Floats]]:
    """For each of the order^d nodes that a point touches, their indices and weights."""
    pieces = np.polynomial.polynomial.polyval(fractions.T - 0.5, lattice.terms)
    for steps in product(range(len(pieces)), repeat=len(lattice.shape)):
        shares: Any = math.prod(pieces[step][axis] for axis, step in enumerate(steps))
        yield tuple((cells + steps).T), shares
