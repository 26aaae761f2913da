"""A table of even cells over the bulk of a stream, which takes a value in one vector addition."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from ..univariate.condense import empty_table
from .accuracy import LIMIT

#: Cells in the window over the bulk, and in the annex over the densest part of the rest.
CELLS, ANNEX_CELLS = 1 << 16, 1 << 15


@dataclass(eq=False)
class Window:
    """Cells of width 2^exponent from `origin` on, each with four power sums."""

    origin: float
    exponent: int
    cells: int

    @classmethod
    def over(cls, probes: Floats, exponent: int, cells: int) -> "Window":
        """An empty window that holds the most of some sorted values."""
        width = math.ldexp(1, exponent)
        span = cells * width
        with np.errstate(over="ignore"):
            ends = np.searchsorted(probes, probes + 0.98 * span, side="right")
        first = int((ends - np.arange(len(probes))).argmax())
        low, high = float(probes[first]), float(probes[ends[first] - 1])
        # Centred on the median of what it holds, as far as that leaves none of it out.
        start = float(probes[(first + ends[first]) // 2]) - span / 2
        start = min(max(start, high - 0.99 * span), low - 0.01 * span)
        return cls(start - start % width if math.isfinite(start) else 0.0, exponent, cells)

    @cached_property
    def powers(self) -> Floats:
        """A row for each cell, then scratch space. A window only tried out needs none."""
        (table := empty_table(self.cells)).fill(0)
        return table

    @property
    def width(self) -> float:
        return math.ldexp(1, self.exponent)

    def scaled(self, factor: float) -> "Window":
        """A copy with every weight multiplied."""
        copy = Window(self.origin, self.exponent, self.cells)
        copy.powers = np.multiply(self.powers, factor, out=empty_table(self.cells))
        return copy

    def fill(self, values: Numbers, weights: Numbers | None) -> tuple[Floats, Floats | None]:
        """Add the observations that fall in the cells, in place, and return the others."""
        core = primitives("scale")
        return core.fill_window(self.powers, self.origin, self.width, values, weights)

    def take_cells(self, other: "Window") -> "Window":
        """Add the cells that the two have in common, in place, and return the other's rest."""
        shift = (other.origin - self.origin) / self.width
        if other.exponent != self.exponent or not -other.cells < shift < self.cells:
            return other
        first, last = max(int(shift), 0), min(int(shift) + other.cells, self.cells)
        rest, theirs = other.scaled(1), slice(first - int(shift), last - int(shift))
        self.powers[first:last] += rest.powers[theirs]
        rest.powers[theirs] = 0
        return rest

    def points(self) -> tuple[Floats, Floats, float]:
        """Two weighted points for each cell, and the weight of the heaviest.

        A cell that is nearly a single value counts for less.
        """
        return primitives("scale").window_points(self.powers, self.origin, self.width)

    def heaviest(self, exponent: int) -> float:
        """About the most weight within a length of 2^exponent."""
        ratio = max(exponent - self.exponent, -900)
        firsts = np.arange(0, self.cells, 1 << min(max(ratio, 0), 30))
        return math.ldexp(np.add.reduceat(self.powers[:, 0], firsts).max(), min(ratio, 0))

    def held(self, probes: Floats) -> Floats:
        """Those of some sorted values that fall in the cells."""
        first, last = probes.searchsorted([self.origin, self.origin + self.cells * self.width])
        return probes[first:last]

    def share_of(self, probes: Floats) -> float:
        return len(self.held(probes)) / len(probes)


def fitting_exponent(probes: Floats) -> int | None:
    """The width at which `CELLS` cells span the bulk of some sorted values, yet resolve its peak.

    None if the values are all equal.
    """
    halves = probes[np.append(True, probes[1:] > probes[:-1])] / 2
    if len(halves) < 2:
        return None

    def shortest(share: float) -> float:
        count = max(int(share * len(halves)), 1)
        return float((halves[count:] - halves[:-count]).min())

    # For normal data the second term decides, and the cells span 7 to 13 standard deviations.
    half_span = min(3 * float(halves[-1] - halves[0]), 10 * shortest(0.5), 100 * shortest(0.1))
    return math.frexp(min(max(half_span, 2.0**-LIMIT * CELLS), 2.0**LIMIT) / CELLS)[1]
