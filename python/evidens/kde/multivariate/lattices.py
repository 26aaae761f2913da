"""Gaussian sums in two and three dimensions, through an even lattice.

The lattice lies along the whitened axes, where the kernel is a product and thin data is round.
Rows are spread on it with B-splines, it is convolved along each axis, and the points read it with
B-splines again. The taps undo the splines' own smoothing, so only aliasing is left as error.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .factors import inverse
from .rows import Rows

#: The most nodes in a lattice, by dimension.
_MAX_NODES = {2: 2**22, 3: 2**23}


class Lattice(NamedTuple):
    """x falls at transform (x - origin) + offset, and touches `order` nodes from there on."""

    origin: Floats
    transform: Floats
    offset: Floats
    shape: tuple[int, ...]
    order: int
    wrap: bool = False


class Grade(NamedTuple):
    """A spline order, with the spacing and reach in bandwidths that give some accuracy."""

    order: int
    spacing: float
    reach: float

    @property
    def margin(self) -> int:
        return math.ceil(self.reach / self.spacing)


#: For a lone row, the worst case, these err by under 5e-5 of the peak in three dimensions.
ROUGH = (Grade(4, 0.17, 4.8), Grade(8, 0.55, 4.9))
#: This errs by under 1e-12.
EXACT = (Grade(12, 0.21, 7.8),)


@dataclass(frozen=True, eq=False)
class Bulk:
    """A box in whitened coordinates that holds all the rows, or else their crowded part."""

    origin: Floats
    whitening: Floats
    low: Floats
    high: Floats
    #: The interquartile ranges.
    widths: Floats
    #: The sorted greatest coordinates of a few rows.
    distances: Floats

    @classmethod
    def of(cls, rows: Rows, factor: Floats) -> "Bulk":
        few = np.array(rows.values[:: len(rows) // 512 | 1].T, dtype=np.float64, order="C")
        count, whitening = few.shape[1], inverse(factor)
        middle = np.sort(few)[:, count // 2, None]
        with np.errstate(all="ignore"):
            # An actual row, since the medians of two clusters may lie in neither.
            origin = few[:, np.abs(whitening @ (few - middle)).sum(axis=0).argmin()]
            places = whitening @ (few - origin[:, None])
            distances = np.sort(np.abs(places).max(axis=0))
            places.sort()
            corners = whitening * (rows.low - origin), whitening * (rows.high - origin)
            low, high = np.minimum(*corners).sum(axis=1), np.maximum(*corners).sum(axis=1)
            # The whitened corners overstate the extent of rows that are correlated or stray.
            spare = 0.35 * (places[:, -1] - places[:, 0]) * (count < len(rows))
            seen = np.fmax(low, places[:, 0] - spare), np.fmin(high, places[:, -1] + spare)
            if not math.prod(high - low + 10) < 2 * math.prod(seen[1] - seen[0] + 10):
                low, high = seen
            widths = places[:, count * 3 // 4] - places[:, count // 4]
        return cls(origin, whitening, low, high, widths, distances)

    def share_within(self, reach: float) -> float:
        """Roughly, the share of the rows within `reach` of a typical one."""
        return math.prod(reach / max(reach, 1.5 * width) for width in self.widths.tolist())

    def lattice(self, grade: Grade) -> Lattice | None:
        """None if no lattice within the limit would hold a good share of the rows."""
        low, high, spacing = self.low.tolist(), self.high.tolist(), grade.spacing
        limit, padding = _MAX_NODES[len(low)], grade.order + 2 * grade.margin
        for share in (None, 0.99, 0.97, 0.9, 0.7, 0.5, 0.3):
            if share is not None:
                # Once rows must be left out anyway, a sparse fringe is not worth its nodes.
                radius = self.distances[int(share * len(self.distances))]
                low, high = np.fmax(low, -radius).tolist(), np.fmin(high, radius).tolist()
                limit = _MAX_NODES[len(low)] // (4 if share > 0.9 else 1)
            cells = [(end - start) / spacing + 2 for start, end in zip(low, high, strict=True)]
            if math.prod(count + padding for count in cells) <= limit:
                shape = tuple(int(count) + grade.order for count in cells)
                offset = 1 - np.array(low) / spacing
                return Lattice(self.origin, self.whitening / spacing, offset, shape, grade.order)
        return None


def nanoseconds(lattice: Lattice, grade: Grade, points: int) -> float:
    """The cost of smoothing, with `points` rows and points in all."""
    d, nodes = len(lattice.shape), math.prod(n + 1.5 * grade.margin for n in lattice.shape)
    return 5e4 + points * (2.5 + 0.24 * grade.order**d) + nodes * (5 + 0.15 * d * grade.margin)


class Smoothed:
    """sum_i w_i exp(-r_i^2 / 2) over the rows on a lattice; `strays` lists the others."""

    def __init__(self, rows: Rows, lattice: Lattice, grade: Grade) -> None:
        core = primitives("multivariate")
        masses, self.strays = core.spread(lattice, rows.values, rows.weights)
        self.nodes = core.convolve(masses, _taps(grade) / rows.total ** (1 / rows.dimensions))
        self._lattice = lattice._replace(
            offset=lattice.offset + grade.margin, shape=self.nodes.shape
        )

    def at(self, points: Numbers) -> Floats:
        return primitives("multivariate").gather(self._lattice, self.nodes, points)


@cache
def _taps(grade: Grade) -> Floats:
    """The Gaussian's transform over that of two splines, back on the lattice."""
    cycles = np.fft.rfftfreq(1024)
    gaussian = np.exp(-((2 * np.pi * cycles / grade.spacing) ** 2) / 2)
    taps = np.fft.irfft(gaussian / np.sinc(cycles) ** (2 * grade.order))
    return taps[np.arange(-grade.margin, grade.margin + 1)] * math.sqrt(2 * np.pi) / grade.spacing
