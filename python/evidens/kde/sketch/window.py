"""A table of even cells over the bulk of a stream, which takes a value in one vector addition."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .accuracy import EXPONENTS, LIMIT

CELLS = 1 << 16
PROBES = 256
#: Irregular steps, so that a periodic stream is not probed in one phase.
_PLACES = np.sort(np.arange(PROBES) * ((math.sqrt(5) - 1) / 2) % 1)


def _aligned_table() -> Floats:
    """Aligned, since a cell that straddles two cache lines takes twice as long to add to."""
    room = np.empty(4 * (CELLS + 2))
    first = -room.ctypes.data % 32 // 8
    return room[first : first + 4 * (CELLS + 1)].reshape(-1, 4)


def _no_powers() -> Floats:
    (table := _aligned_table()).fill(0)
    return table


@dataclass(frozen=True, eq=False)
class Window:
    """`CELLS` cells of width 2^exponent from `origin` on, each with four power sums."""

    origin: float
    exponent: int
    powers: Floats = field(default_factory=_no_powers)

    @property
    def width(self) -> float:
        return math.ldexp(1, self.exponent)

    def scaled(self, factor: float) -> Self:
        """A copy with every weight multiplied."""
        return replace(self, powers=np.multiply(self.powers, factor, out=_aligned_table()))

    def fill(self, values: Numbers, weights: Numbers | None) -> tuple[Floats, Floats | None]:
        """Add the observations that fall in the cells, in place, and return the others."""
        core = primitives("scale")
        return core.fill_window(self.powers, self.origin, self.width, values, weights)

    def points(self) -> tuple[Floats, Floats]:
        """Two weighted points for each cell."""
        return primitives("scale").window_points(self.powers, self.origin, self.width)

    def merged(self) -> Floats:
        """The heaviest cell, at the cells' level. One that is nearly a single value counts less."""
        weight, first, second, _ = self.powers.T
        weight_of = np.where(weight > 0, weight, 1)
        variance = second / weight_of - np.square(first / weight_of)
        spread = np.sqrt(12 * np.maximum(variance, 1e-10))  # rounding hides any less
        return np.where(self.exponent == EXPONENTS, (weight * spread).max(), 0)

    def heaviest(self, exponent: int) -> float:
        """About the most weight within a length of 2^exponent."""
        ratio = min(max(exponent - self.exponent, -900), 16)
        weights = self.powers[:CELLS, 0].reshape(-1, 1 << max(ratio, 0))
        return math.ldexp(weights.sum(axis=1).max(), min(ratio, 0))

    def share_of(self, probes: Floats) -> float:
        """The share of some sorted values that falls in the cells."""
        first, last = np.searchsorted(probes, [self.origin, self.origin + CELLS * self.width])
        return (last - first) / len(probes)


def probe(values: Numbers) -> Floats:
    """A few of the values, sorted."""
    return np.sort(values[(_PLACES * len(values)).astype(np.intp)].astype(np.float64))


def weighted_probe(values: Floats, weights: Floats) -> Floats:
    """Even quantiles of sorted points. One heavy value does not hide how the rest is spread."""
    below = np.cumsum(np.minimum(weights, weights.sum() / PROBES))
    return values[np.searchsorted(below, (np.arange(PROBES) + 0.5) / PROBES * below[-1])]


def fitting_exponent(probes: Floats) -> int | None:
    """The width at which the cells span the bulk of some sorted values, yet resolve its peak.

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


def best_origin(probes: Floats, exponent: int) -> float:
    """Where cells of width 2^exponent should start, to hold the most of some sorted values."""
    width = math.ldexp(1, exponent)
    with np.errstate(over="ignore"):
        ends = np.searchsorted(probes, probes + 0.98 * CELLS * width, side="right")
    first = int((ends - np.arange(len(probes))).argmax())
    low, high = float(probes[first]), float(probes[ends[first] - 1])
    # Centred on the median of what it holds, as far as that leaves none of it out.
    start = float(probes[(first + ends[first]) // 2]) - CELLS / 2 * width
    start = min(max(start, high - 0.99 * CELLS * width), low - 0.01 * CELLS * width)
    return start - start % width if math.isfinite(start) else 0.0
