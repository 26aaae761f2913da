"""A one-dimensional estimate with its bandwidth chosen."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.large_arrays import slices
from ..._support.types import Floats
from .. import bandwidth
from ..curve import Curve
from ..options import Options
from ..sample import Sample
from .condense import condense
from .criteria import MOST_REFITS, leave_one_out_logs, refitted_logs, refuse_signed
from .cumulative import KernelMixture, Tabulated, distribution
from .grid import curve_values, read_points
from .model import Model
from .peaks import Peaks
from .pointwise import Pointwise
from .refined import widening
from .smooth import LEAST_BANDWIDTH, MOST_BANDWIDTH
from .sums import Sums, restored
from .uncertainty import Band, interval_ends

#: Longer requests go in blocks, which heed Ctrl-C and need little memory.
DRAWS_AT_ONCE = 1 << 18
#: From this many rows on, modes, regions and central quantiles come from a condensed sample.
LEAST_CONDENSED = 1 << 15


def select(sample: Sample, options: Options, *, minimum: float = 0.0) -> bandwidth.Selection:
    """The bandwidth that `options.bandwidth` names, for the estimator that the options describe."""
    selection = bandwidth.select(sample, options, minimum=minimum)
    if options.refines:
        factor = widening(options, sample.effective_size)
        return replace(selection, bandwidth=max(selection.bandwidth * factor, minimum))
    return selection


def density(sample: Sample, options: Options, points: Any) -> Curve:
    """One curve, from the caller's own arrays."""
    return Fit(sample, options, reused=False).grid(points)


class Fit:
    """The methods of `evidens.KDE` in one dimension. Tables are built on first use."""

    def __init__(self, sample: Sample, options: Options, *, reused: bool = True) -> None:
        self._sample = sample
        self.selection = select(sample, options) if isinstance(options.bandwidth, str) else None
        self.bandwidth = h = self.selection.bandwidth if self.selection else options.bandwidth
        if not LEAST_BANDWIDTH <= h <= MOST_BANDWIDTH:
            raise ValueError(f"bandwidth is {h}, outside 1e-306 to 1e306. Rescale the data")
        sums = Sums(sample.values, sample.weights, sample.low, sample.high, reused=reused)
        self.model = Model(sums, sample.total_weight, sample.effective_size, options, h)

    @property
    def bandwidth_matrix(self) -> Floats:
        return np.array([[self.bandwidth * self.bandwidth]])

    def grid(self, points: Any) -> Curve:
        at, values = curve_values(self.model, points)
        return Curve(at, values, self.bandwidth, None, self.selection, self._sample.names)

    def band(self, points: Any, level: float) -> Band:
        curve = self.grid(points)
        lower, upper = interval_ends(self.model, self._sample, curve.points, curve.values, level)
        return Band(**vars(curve), lower=lower, upper=upper, level=level)

    def pdf(self, x: Any) -> Any:
        if _is_number(x) and self._pointwise:
            return np.float64(self._pointwise.pdf(x))
        return self._elementwise(self.model.pdf, x)

    def logpdf(self, x: Any) -> Any:
        if _is_number(x) and self._pointwise:
            return np.float64(self._pointwise.logpdf(x))
        refuse_signed(self.model.kernel, "logpdf")
        return self._elementwise(self.model.logpdf, x)

    def derivative(self, x: Any, order: int) -> Any:
        return self._elementwise(lambda points: self.model.derivative(points, order), x)

    def loo_logpdf(self) -> Floats:
        refuse_signed(self.model.kernel, "loo_logpdf")
        model, sums = self.model, self.model.smooth.sums
        if model.is_normalised and 1 < self._sample.size <= MOST_REFITS:
            return refitted_logs(model)
        if model.is_refined:
            model = model.refitted(sums, model.smooth.total, every_row=True)
        order = sums.order  # first, since it may spare a second sort
        return restored(leave_one_out_logs(model), order)

    def cdf(self, x: Any) -> Any:
        if _is_number(x) and self._tails:
            return np.float64(self._tails.cdf(x))
        return self._elementwise(self._cumulative.cdf, x)

    def sf(self, x: Any) -> Any:
        if _is_number(x) and self._tails:
            return np.float64(self._tails.sf(x))
        return self._elementwise(self._cumulative.sf, x)

    def probability(self, low: Any, high: Any) -> Any:
        # The difference is taken in the nearer tail, where both terms keep their digits.
        numbers = _is_number(low) and _is_number(high) and low <= high
        if numbers and (self._tails or not self.model.kernel.signed):
            tails = self._tails or self
            below = tails.cdf(low)
            mass = tails.sf(low) - tails.sf(high) if below > 0.5 else tails.cdf(high) - below
            return np.float64(mass if mass > 0 else 0.0)
        low, high = np.broadcast_arrays(read_points(low, "low"), read_points(high, "high"))
        if (low > high).any():
            raise ValueError("low must not exceed high; swap them")
        below = np.asarray(self.cdf(low))
        low, high = low.reshape(below.shape), high.reshape(below.shape)
        upper, mass = below > 0.5, np.empty(below.shape)
        mass[upper] = self.sf(low[upper]) - self.sf(high[upper])
        mass[~upper] = self.cdf(high[~upper]) - below[~upper]
        return (mass if self.model.kernel.signed else np.maximum(mass, 0))[()]

    def ppf(self, q: Any) -> Any:
        refuse_signed(self.model.kernel, "a quantile")

        def quantiles(shares: Floats) -> Floats:
            if (abs(shares - 0.5) <= 0.4991).all():
                return (self._bulk if self.model.is_plain else self._cumulative).ppf(shares)
            if ((shares < 0) | (shares > 1)).any():
                raise ValueError("q must lie between 0 and 1")
            found = np.where(shares == 0, *self._support)
            interior = (shares > 0) & (shares < 1)
            found[interior] = self._cumulative.ppf(shares[interior])
            return found

        return self._elementwise(quantiles, q, "q")

    def sample(self, size: int, generator: np.random.Generator) -> Floats:
        refuse_signed(self.model.kernel, "sampling")
        draws = np.empty(size)
        for block in slices(size, DRAWS_AT_ONCE):
            draws[block] = self._cumulative.sample(block.stop - block.start, generator)
        return draws

    def modes(self) -> Floats:
        return self._peaks.modes.copy()

    def mode(self) -> float:
        return self._peaks.mode

    def highest_region(self, mass: float) -> tuple[float, Floats]:
        refuse_signed(self.model.kernel, "a highest-density region")
        return self._peaks.highest_region(mass, self._bulk.cdf)

    def levels(self, masses: Floats) -> Floats:
        return np.array([self.highest_region(mass)[0] for mass in masses])

    def mean(self) -> float:
        return self._mean

    def std(self) -> float:
        return self._unit * math.sqrt(self._cumulative.moment(2, self._mean, self._unit))

    def covariance(self) -> Floats:
        std = self.std()
        return np.array([[std * std]])

    def moment(self, order: int, centre: float, unit: float) -> float:
        return self._cumulative.moment(order, centre, unit)

    @cached_property
    def _mean(self) -> float:
        # Distances from a row that counts keep their digits at any offset.
        values, weights = self._sample.values, self._sample.weights
        rough = float(values[len(values) // 2 if weights is None else weights.argmax()])
        rough = rough if self._unit < 1e307 else 0.0  # they would overflow
        return rough + self._unit * self._cumulative.moment(1, rough, self._unit)

    @property
    def _unit(self) -> float:
        """A length on which moments neither overflow nor underflow."""
        return self._sample.high / 2 - self._sample.low / 2 + self.bandwidth

    @property
    def _support(self) -> tuple[float, float]:
        model = self.model
        if not model.kernel.compact or model.bounds.boundary == "periodic":
            return model.bounds.low, model.bounds.high
        low = min(part.sums.low - part.reach for part in model.parts)
        high = max(part.sums.high + part.reach for part in model.parts)
        return max(low, model.bounds.low), min(high, model.bounds.high)

    @cached_property
    def _cumulative(self) -> KernelMixture | Tabulated:
        return distribution(self.model)

    @cached_property
    def _brief(self) -> Model:
        """The model within 2e-10 of its peak, for searches that evaluate it many times."""
        model, sums = self.model, self.model.smooth.sums
        if len(sums.values) < LEAST_CONDENSED or model.kernel.compact or model.is_refined:
            return model
        values, weights = condense(sums, model.h / 32)
        rows = Sums(values, weights, sums.low, sums.high, is_sorted=True, reused=True)
        return model.refitted(rows, model.smooth.total)

    @cached_property
    def _bulk(self) -> KernelMixture | Tabulated:
        """The distribution of `_brief`, which may lose the digits of a far tail."""
        return self._cumulative if self._brief is self.model else distribution(self._brief)

    @cached_property
    def _pointwise(self) -> Pointwise | None:
        return None if self.model.is_refined or self.model.kernel.signed else Pointwise(self.model)

    @cached_property
    def _tails(self) -> Pointwise | None:
        """`_pointwise`, if it also has this model's distribution functions."""
        return self._pointwise if self.model.is_plain else None

    @cached_property
    def _peaks(self) -> Peaks:
        return Peaks(self._brief)

    def _elementwise(self, function: Any, x: Any, name: str = "x") -> Any:
        """`function` of a flat vector, applied to an array of any shape or to a number."""
        if _is_number(x):
            return function(np.array([x], dtype=np.float64))[0]
        points = read_points(x, name)
        if self._sample.is_column and points.shape[1:] == (1,):
            points = points[:, 0]
        return function(points.reshape(-1)).reshape(points.shape)[()]


def _is_number(x: Any) -> bool:
    """Whether x is one finite number that needs no further checks."""
    return isinstance(x, (float, int)) and -1e308 < x < 1e308
