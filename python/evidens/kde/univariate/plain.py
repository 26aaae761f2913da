"""The textbook sum at given points, by the shortest way to the core."""

from dataclasses import dataclass

from ..._support.backend import primitives
from ..._support.types import Floats
from ..options import Options
from ..sample import Sample
from .boundaries import OPEN, Bounds
from .model import Model
from .smooth import unit_margin
from .sums import Sums


@dataclass(eq=False, slots=True)
class PlainCurve:
    """Stands in for a `Model` that is used once, whose layers take longer than a small sample."""

    sample: Sample
    options: Options
    h: float
    bounds: Bounds = OPEN

    def extent(self) -> tuple[float, float]:
        margin = self.h * unit_margin(self.options.kernel)
        return self.sample.low - margin, self.sample.high + margin

    def pdf(self, points: Floats) -> Floats:
        sample, kernel = self.sample, self.options.kernel
        rows = sample.values, sample.weights, sample.low, sample.high
        values = primitives("kde").binned_density(
            *rows, sample.total_weight, kernel.shape.packed, kernel.signed, self.h, points
        )
        if values is None:  # the points are out of order, or infinite
            model = Model(Sums(*rows), sample.total_weight, sample.size, self.options, self.h)
            return model.pdf(points)
        return values
