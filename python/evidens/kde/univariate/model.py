"""An estimate assembled from the options, with unit mass."""

import math
from functools import cached_property

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from ..options import Options
from . import refined
from .boundaries import OPEN, Bounds, Linear
from .condense import condense
from .mesh import boundary_rule, panel_edges, quadrature
from .refined import Corrected, Ladder, Mixture
from .smooth import Estimate, Smooth
from .sums import Sums

_LARGEST = float(np.finfo(np.float64).max)


class Model:
    """The density that the options define, at bandwidth h.

    With `adaptive` or `bias_correction` a long sample is condensed first, unless `every_row`.
    """

    def __init__(
        self, sums: Sums, total: float, options: Options, h: float, *, every_row: bool = False
    ) -> None:
        self.kernel, self.h = options.kernel, h
        self.bounds = Bounds(*options.bounds[0], options.boundary) if options.bounds else OPEN
        self.smooth = Smooth(sums, options.kernel, h, total)
        #: The plain sums that the estimate is made of; it is zero where they all are.
        self.parts = [self.smooth]
        self.estimate = self.bounds.applied_to(self.smooth)
        if options.adaptive or options.bias_correction:
            self.estimate = self._refine(options, every_row)
        self._needs_normalising = self.bounds.boundary == "linear" or options.bias_correction
        #: Whether a row also acts through a pilot estimate or the normalising constant.
        self.depends_on_all_rows = self._needs_normalising or options.adaptive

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
        if not self._needs_normalising:
            return self.estimate.series(points, order)
        if self.smooth.sums.reused:
            return self.estimate.series(points, order) / self._mass
        series, mass = self._with_mass(points, order)
        return series / mass

    def logpdf(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        if skipped is None and (inside := self._inside(points)) is not None:
            logs = np.full(len(points), -np.inf)
            logs[inside] = self.logpdf(points[inside])
            return logs
        return self.estimate.log(points, skipped) - (math.log(self._mass) + math.log(self.h))

    @cached_property
    def edges(self) -> Floats:
        """Panels that cover the density, on each of which it is smooth."""
        return panel_edges(self.parts, self.bounds)

    def _inside(self, points: Floats) -> Numbers | None:
        """A mask of the finite points within the bounds; None if that is all of them."""
        if not len(points):
            return None
        low, high = max(self.bounds.low, -_LARGEST), min(self.bounds.high, _LARGEST)
        ((least, most, _, _),) = primitives("support").scan(points, 1)
        if low <= least and most <= high:
            return None
        return (points >= low) & (points <= high)

    def _refine(self, options: Options, every_row: bool) -> Estimate:
        kernel, h, total = self.kernel, self.h, self.smooth.total
        finest = h * kernel.shape.reach / 32 if kernel.compact else h / 8
        width = 0.0 if every_row else finest / (2 if options.adaptive else 1)
        values, weights = condense(self.smooth.sums, width)

        def smooth(weights: Floats, h: float = h) -> Smooth:
            sums = Sums(values, weights, values[0], values[-1], is_sorted=True)
            return Smooth(sums, kernel, h, total)

        def at_rows(estimate: Estimate) -> Floats:
            # A row's own kernel is a floor, which matters where rounding exceeds a tiny weight.
            floor = np.maximum(weights * (1e-3 / total), 1e-300)
            density = estimate.series(values)[0]
            if len(faint := np.flatnonzero(density < 1e-8 * density.max())):
                density[faint] = np.exp(estimate.log(values[faint]))
            return np.maximum(density, floor)

        if options.adaptive:
            pilot = self.bounds.applied_to(smooth(weights, h * refined.PILOT))
            ladder = Ladder.from_pilot(at_rows(pilot), weights)
            mixture = Mixture(smooth(weights), ladder, self.bounds)
            self.parts = mixture.parts
            if not options.bias_correction:
                return mixture
            return Corrected(
                mixture, Mixture(smooth(weights / at_rows(mixture)), ladder, self.bounds)
            )
        self.parts = [smooth(weights)]
        pilot = self.bounds.applied_to(self.parts[0])
        return Corrected(pilot, self.bounds.applied_to(smooth(weights / at_rows(pilot))))

    @cached_property
    def _mass(self) -> float:
        return self._with_mass(np.empty(0), 0)[1] if self._needs_normalising else 1.0

    def _with_mass(self, points: Floats, order: int) -> tuple[Floats, float]:
        """The series and the estimate's mass, from one pass over the data."""
        estimate, count = self.estimate, 4 if self.kernel.compact else 6
        if isinstance(estimate, Linear):  # it differs from the plain sum only near the bounds
            nodes, weights = boundary_rule(self.smooth, self.bounds, count)
            series, integrand = estimate.series_and_gain(np.concatenate([points, nodes]), order)
            base = 1.0
        else:
            nodes, weights = (part.ravel() for part in quadrature(self.edges, count, self.h))
            series = estimate.series(np.concatenate([points, nodes]), order)
            integrand, base = series[0], 0.0
        return series[:, : len(points)], base + float(integrand[len(points) :] @ weights)
