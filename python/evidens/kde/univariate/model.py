"""An estimate assembled from the options, with unit mass."""

import math
from functools import cached_property

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from ..options import Options
from .boundaries import Bounds, Linear
from .condense import condense
from .mesh import boundary_rule, panel_edges, quadrature
from .refined import Adaptive, Corrected, Rows
from .smooth import Smooth
from .sums import LARGEST, Sums


class Model:
    """The density that the options define, at bandwidth h.

    With `adaptive` or `bias_correction` a long sample is condensed first, unless `every_row`.
    `size` is the effective sample size, which only `adaptive` uses.
    """

    def __init__(
        self,
        sums: Sums,
        total: float,
        size: float,
        options: Options,
        h: float,
        *,
        every_row: bool = False,
    ) -> None:
        self.options, self.kernel, self.h, self.size = options, options.kernel, h, size
        self.bounds = Bounds.of(options)
        self.smooth = Smooth(sums, options.kernel, h, total)
        #: Plain sums, the first over all rows, that show where the estimate has which detail.
        self.parts = [self.smooth]
        self.estimate = self.bounds.applied_to(self.smooth)
        self.is_refined = options.refines
        #: Whether the mass has to be found, which makes every value depend on every row.
        self.is_normalised = self.is_refined or self.bounds.boundary == "linear"
        if self.is_refined:
            width = h * self.kernel.shape.reach / 32 if self.kernel.compact else h / 8
            rows = Rows(*condense(sums, 0.0 if every_row else width), total)
            parts = rows, self.kernel, h, self.bounds
            refined = Adaptive(*parts, size) if options.adaptive else Corrected(*parts)
            self.estimate, self.parts = refined, refined.parts

    def refitted(self, sums: Sums, total: float, *, every_row: bool = False) -> "Model":
        """The same estimator on other rows."""
        return Model(sums, total, self.size, self.options, self.h, every_row=every_row)

    @property
    def is_plain(self) -> bool:
        """Whether this is the textbook sum."""
        return self.estimate is self.smooth

    def pdf(self, points: Floats) -> Floats:
        return self.derivative(points, 0)

    def derivative(self, points: Floats, order: int) -> Floats:
        """The density's derivative of any order at points that are not NaN."""
        values = self.series(points, order)[order]
        for k in range(order + 1):
            values *= max(k, 1) / self.h
        return values

    def series(self, points: Floats, order: int) -> Floats:
        """The Taylor series of h times the density, in powers of dx / h."""
        if (inside := self._inside(points)) is not None:
            series = np.zeros((order + 1, len(points)))
            series[:, inside] = self.series(points[inside], order)
            return series
        if not self.is_normalised:
            return self.estimate.series(points, order)
        if self.is_refined or self.smooth.sums.reused:
            return self.estimate.series(points, order) / self.mass
        series, mass = self._linear_with_mass(points, order)
        return series / mass

    def logpdf(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        if skipped is None and (inside := self._inside(points)) is not None:
            logs = np.full(len(points), -np.inf)
            logs[inside] = self.logpdf(points[inside])
            return logs
        logs = self.estimate.log(points, skipped)
        logs -= math.log(self.mass) + math.log(self.h)
        return logs

    @cached_property
    def edges(self) -> Floats:
        """Panels that cover the density, on each of which it is smooth."""
        return panel_edges(self.parts, self.bounds)

    def extent(self) -> tuple[float, float]:
        """A range that holds the data and all but about 1e-4 of the mass, bounds aside."""
        margin, sums = self.smooth.margin, self.smooth.sums
        if not self.options.adaptive:
            return sums.low - margin, sums.high + margin
        first, last = np.searchsorted(self._mass_below, self.mass * np.array([5e-5, 1 - 5e-5]))
        low, high = self.edges[first], self.edges[last + 1]
        return min(sums.low - margin, low), max(sums.high + margin, high)

    def _inside(self, points: Floats) -> Numbers | None:
        """A mask of the finite points within the bounds; None if that is all of them."""
        if not len(points):
            return None
        low, high = max(self.bounds.low, -LARGEST), min(self.bounds.high, LARGEST)
        ((least, most, _, _),) = primitives("support").scan(points, 1)
        if low <= least and most <= high:
            return None
        return (points >= low) & (points <= high)

    @cached_property
    def mass(self) -> float:
        """What `estimate` integrates to."""
        if self.is_refined:
            return float(self._mass_below[-1])
        return self._linear_with_mass(np.empty(0), 0)[1] if self.is_normalised else 1.0

    @cached_property
    def _mass_below(self) -> Floats:
        """The estimate's mass up to the end of each panel."""
        nodes, weights = quadrature(self.edges, self._nodes_per_panel, self.h)
        density = self.estimate.series(nodes.ravel())[0].reshape(nodes.shape)
        return np.cumsum((density * weights).sum(axis=1))

    def _linear_with_mass(self, points: Floats, order: int) -> tuple[Floats, float]:
        """The series and the mass from one pass over the data, for a linear boundary alone."""
        assert isinstance(self.estimate, Linear)
        nodes, weights = boundary_rule(self.smooth, self.bounds, self._nodes_per_panel)
        series, gain = self.estimate.series_and_gain(np.concatenate([points, nodes]), order)
        return series[:, : len(points)], 1 + float(gain[len(points) :] @ weights)

    @property
    def _nodes_per_panel(self) -> int:
        return 4 if self.kernel.compact else 6
