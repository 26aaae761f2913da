"""An estimate at one number at a time, as integrators and optimisers ask for it.

Walks of the tree on Python floats spare the tenfold overhead of NumPy's arrays.
"""

import math
from functools import cached_property

import numpy as np

from ..shapes import times_power
from .boundaries import partial_moments
from .model import Model
from .roots import solve_one
from .sums import shape_values


class Pointwise:
    """The density of a model that is not refined, and the distribution of a plain one."""

    def __init__(self, model: Model) -> None:
        self._model, self._bounds, self._shape = model, model.bounds, model.kernel.shape
        self._tree, self._h, self._total = model.smooth.sums.tree, model.h, model.smooth.total
        self._kernel, self._integral = self._shape.packed, self._shape.integral.packed

    def pdf(self, x: float) -> float:
        mantissa, exponent = self._scaled(x)
        return mantissa / self._total * math.exp(exponent) / self._h

    def logpdf(self, x: float) -> float:
        mantissa, exponent = self._scaled(x)
        if mantissa <= 0:
            return -math.inf
        return math.log(mantissa) + exponent - math.log(self._total) - math.log(self._h)

    def cdf(self, x: float) -> float:
        mass = self._tree().sum(self._integral, self._h, x)[0]
        return mass / self._total if mass < self._total else 1.0

    def sf(self, x: float) -> float:
        mass = self._tree().sum(self._integral, -self._h, x)[0]
        return mass / self._total if mass < self._total else 1.0

    def ppf(self, q: float, start: float, reach: float) -> float:
        """The quantile at q, which is within `reach` of `start`."""

        def excess(x: float) -> tuple[float, float]:
            return (1 - q) - self.sf(x) if q > 0.5 else self.cdf(x) - q, self.pdf(x)

        return solve_one(excess, start, start - reach, start + reach, 1e-12 * self._h)

    def _scaled(self, x: float) -> tuple[float, float]:
        """The density times h and the total weight, as a mantissa and an exponent."""
        bounds = self._bounds
        mantissa, exponent = self._tree().sum(self._kernel, self._h, x)
        if bounds.boundary is None:
            return mantissa, exponent
        if not bounds.low <= x <= bounds.high:
            return 0.0, 0.0
        if bounds.boundary == "linear":
            log_factor = self._linear_log_factor(float(x), mantissa) if mantissa > 0 else 0
            return mantissa / self._model.mass, exponent + log_factor
        terms = [(mantissa, exponent)]
        for sign, pivot, target in self._images:
            terms.append(self._tree().sum(self._kernel, self._h, target + sign * (x - pivot)))
        top = max((exponent for mantissa, exponent in terms if mantissa), default=0.0)
        return sum(m * math.exp(e - top) for m, e in terms if m), top

    @cached_property
    def _images(self) -> list[tuple[int, float, float]]:
        return list(self._bounds.images(1.5 * self._model.smooth.reach))

    def _linear_log_factor(self, x: float, kernel_sum: float) -> float:
        """What `linear_log_factor` gives for the density itself."""
        shape, h = self._shape, self._h
        from_low, from_high = (x - self._bounds.low) / h, (x - self._bounds.high) / h
        if min(from_low, -from_high) >= shape.reach:
            return 0.0
        mean = self._tree().sum(times_power(shape, 1).packed, h, x)[0] / kernel_sum
        ends = np.array([from_low, from_high])
        partial = (shape_values(moment, ends).tolist() for moment in partial_moments(shape, 0))
        a0, a1, a2 = (low - high for low, high in partial)
        return (a2 - a1 * mean) / (a2 - a1 * a1 / a0) - math.log(a0) - 1
