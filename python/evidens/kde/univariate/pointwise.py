"""The textbook sum at one number at a time, as integrators and optimisers ask for it."""

import math

from .roots import solve_one
from .smooth import Smooth


class Pointwise:
    """Walks of the tree on Python floats, which spare the tenfold overhead of NumPy's arrays."""

    def __init__(self, smooth: Smooth) -> None:
        self._tree, self._h, self._total = smooth.sums.tree, smooth.h, smooth.total
        shape = smooth.kernel.shape
        self._density, self._distribution = shape.packed, shape.integral.packed

    def pdf(self, x: float) -> float:
        mantissa, exponent = self._tree().sum(self._density, self._h, x)
        return mantissa / self._total * math.exp(exponent) / self._h

    def logpdf(self, x: float) -> float:
        mantissa, exponent = self._tree().sum(self._density, self._h, x)
        if mantissa <= 0:
            return -math.inf
        return math.log(mantissa) + exponent - math.log(self._total) - math.log(self._h)

    def cdf(self, x: float) -> float:
        return min(self._tree().sum(self._distribution, self._h, x)[0] / self._total, 1.0)

    def sf(self, x: float) -> float:
        return min(self._tree().sum(self._distribution, -self._h, x)[0] / self._total, 1.0)

    def ppf(self, q: float, start: float, reach: float) -> float:
        """The quantile at q, which is within `reach` of `start`."""

        def excess(x: float) -> tuple[float, float]:
            return (1 - q) - self.sf(x) if q > 0.5 else self.cdf(x) - q, self.pdf(x)

        return solve_one(excess, start, start - reach, start + reach, 1e-12 * self._h)
