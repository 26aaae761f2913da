"""Gaussian sums in two and three dimensions, through an even lattice.

The lattice lies along the whitened axes, where the kernel is a product and thin data is round.
Rows are spread on it through a window, it is convolved along each axis, and the points read it
through the window again. The taps undo the window's own smoothing, so only aliasing is left.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .factors import inverse
from .rows import Rows
from .windows import Window

#: The most nodes in a lattice, by dimension.
_MAX_NODES = {2: 2**22, 3: 2**23}
#: A region of fewer square or cubic bandwidths gets a lattice without a look at its rows.
_SMALL_VOLUME = {2: 64**2, 3: 24**3}
#: Nanoseconds to spread a row or read a point, by dimension and order.
_ROW_COSTS = {(2, 4): 7, (2, 6): 14, (2, 12): 45, (3, 4): 25, (3, 6): 35, (3, 12): 400}


class Lattice(NamedTuple):
    """x falls at transform (x - origin) + offset, and touches a window's nodes from there on."""

    origin: Floats
    transform: Floats
    offset: Floats
    shape: tuple[int, ...]
    terms: Floats
    wrap: bool = False


class Plan(NamedTuple):
    """A lattice that could be built."""

    lattice: Lattice
    window: Window
    #: Roughly, the share of the region's rows that it holds; 1 only if it is sure to hold them all.
    share: float

    def cost_at_points(self, rows_and_points: int) -> float:
        """In nanoseconds."""
        shape, margin = self.lattice.shape, self.window.margin
        nodes = math.prod(n + 1.5 * margin for n in shape)
        return 5e4 + rows_and_points * self._row_cost + nodes * (5 + 0.15 * len(shape) * margin)

    def cost_on_grid(self, rows: int, sizes: list[int]) -> float:
        shape, order = self.lattice.shape, self.window.order
        lines, taps = math.prod(sizes[:-1]), 2 * self.window.margin + order
        sums = sizes[0] * math.prod(shape[1:]) + lines * (shape[-1] + taps) * (len(shape) - 1)
        reading = 0.12 * taps * sums + lines * sizes[-1] * (1 + 0.3 * order)
        return 2e4 + rows * self._row_cost + 2 * math.prod(shape) + reading

    @property
    def _row_cost(self) -> float:
        shape, order = self.lattice.shape, self.window.order
        # A large lattice outgrows the cache, unless the rows are taken tile by tile.
        misses = 0 if len(shape) == 3 and order > 4 else min(math.prod(shape) / 1.5e6, 1.5)
        return _ROW_COSTS[len(shape), order] * (1 + misses)


class _Few(NamedTuple):
    """Some of the rows, in whitened coordinates from a central one."""

    origin: Floats
    #: (axis, row), sorted along each axis.
    places: Floats
    #: Each row's greatest coordinate, sorted.
    radii: Floats


class Planner:
    """Fits lattices to the rows in a region: to all of them, or else to their crowded part."""

    def __init__(self, rows: Rows, factor: Floats) -> None:
        self._rows, self.whitening = rows, inverse(factor)

    def plans(self, windows: Iterable[Window], low: Floats, high: Floats) -> list[Plan]:
        """For the box with these corners. A window is left out if it would hold too few rows."""
        with np.errstate(all="ignore"):
            origin, ends, share = low, self._whitened_box(low, low, high), 1.0
            if not _volume(ends) < _SMALL_VOLUME[len(low)]:
                origin, places, _ = self._few
                ends = self._whitened_box(origin, low, high)
                # The whitened corners overstate the extent of rows that are correlated or stray.
                spare = 0.35 * (places[:, -1] - places[:, 0]) * (places.shape[1] < len(self._rows))
                seen = (
                    np.fmax(ends[0], places[:, 0] - spare),
                    np.fmin(ends[1], places[:, -1] + spare),
                )
                if not _volume(ends) < 2 * _volume(seen):
                    ends, share = seen, 0.999
        return [plan for window in windows if (plan := self._plan(window, origin, ends, share))]

    def share_within(self, reach: float) -> float:
        """Roughly, the share of the rows within `reach` of a typical one."""
        places = self._few.places
        lower, upper = (places[:, places.shape[1] * k // 4].tolist() for k in (1, 3))
        return math.prod(
            reach / max(reach, 1.5 * (b - a)) for a, b in zip(lower, upper, strict=True)
        )

    @cached_property
    def _few(self) -> _Few:
        few = np.array(self._rows.values[:: len(self._rows) // 512 | 1].T, np.float64, order="C")
        middle = np.sort(few)[:, few.shape[1] // 2, None]
        with np.errstate(all="ignore"):
            # An actual row, since the medians of two clusters may lie in neither.
            origin = few[:, np.abs(self.whitening @ (few - middle)).sum(axis=0).argmin()]
            places = self.whitening @ (few - origin[:, None])
        return _Few(origin, np.sort(places), np.sort(np.abs(places).max(axis=0)))

    def _whitened_box(self, origin: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        corners = self.whitening * (low - origin), self.whitening * (high - origin)
        return np.minimum(*corners).sum(axis=1), np.maximum(*corners).sum(axis=1)

    def _plan(
        self, window: Window, origin: Floats, ends: tuple[Floats, Floats], share: float
    ) -> Plan | None:
        (low, high), order, spacing = ends, window.order, window.spacing
        for held in (share, 0.99, 0.97, 0.9, 0.7, 0.5, 0.3):
            limit = _MAX_NODES[len(low)]
            if held < share:
                # Once rows must be left out anyway, a sparse fringe is not worth its nodes.
                radius = self._few.radii[int(held * len(self._few.radii))]
                low, high = np.fmax(low, -radius), np.fmin(high, radius)
                limit //= 4 if held > 0.9 else 1
            cells = [
                (b - a) / spacing + 2 for a, b in zip(low.tolist(), high.tolist(), strict=True)
            ]
            if not min(cells) >= 2:
                continue
            if math.prod(count + order + 2 * window.margin for count in cells) <= limit:
                shape = tuple(int(count) + order for count in cells)
                placing = origin, self.whitening / spacing, 1 - low / spacing
                return Plan(Lattice(*placing, shape, window.terms), window, held)
        return None


def _volume(ends: tuple[Floats, Floats]) -> float:
    """Of a whitened box with the kernel's reach about it."""
    return math.prod((ends[1] - ends[0] + 10).tolist())


class Smoothed:
    """sum_i w_i exp(-r_i^2 / 2) over the rows on a lattice; `strays` lists the others."""

    def __init__(self, rows: Rows, lattice: Lattice, window: Window) -> None:
        self._core, self._lattice, self._margin = primitives("multivariate"), lattice, window.margin
        self._masses, self.strays = self._core.spread(lattice, rows.values, rows.weights)
        self._taps = window.taps / rows.total ** (1 / rows.dimensions)

    @cached_property
    def peak(self) -> float:
        return float(self._nodes.max())

    def at(self, points: Numbers) -> Floats:
        offset, nodes = self._lattice.offset + self._margin, self._nodes
        return self._core.gather(
            self._lattice._replace(offset=offset, shape=nodes.shape), nodes, points
        )

    def on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        return self._core.smooth_onto_grid(self._lattice, self._masses, self._taps, axes)

    @cached_property
    def _nodes(self) -> Floats:
        return self._core.convolve(self._masses, self._taps)
