"""Distribution functions, quantiles, moments and draws."""

import math
from functools import cached_property

import numpy as np

from ..._support.types import Floats, Numbers
from .grid import UNDERFLOW_DISTANCE
from .mesh import legendre_rule, quadrature
from .model import Model
from .roots import solve_rising
from .sums import shape_values


class KernelMixture:
    """The textbook sum as a mixture of kernels, where every quantity has a closed form."""

    def __init__(self, model: Model) -> None:
        self.model, self.smooth, self.kernel = model, model.smooth, model.kernel

    def cdf(self, x: Floats) -> Floats:
        return self._tail(x, 1)

    def sf(self, x: Floats) -> Floats:
        return self._tail(x, -1)

    def ppf(self, q: Floats) -> Floats:
        # The answer is within the kernel's reach of the sample's own quantile.
        start = self.smooth.sums.sorted[0][self._rows_at(q)]
        reach = self.smooth.reach if self.kernel.compact else UNDERFLOW_DISTANCE * self.smooth.h

        def excess(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            upper = q[rows] > 0.5
            difference = np.empty(len(x))
            difference[upper] = (1 - q[rows][upper]) - self.sf(x[upper])
            difference[~upper] = self.cdf(x[~upper]) - q[rows][~upper]
            return difference, self.model.pdf(x)

        return solve_rising(excess, start, start - reach, start + reach, 1e-12 * self.smooth.h)

    def sample(self, size: int, generator: np.random.Generator) -> Floats:
        sums = self.smooth.sums
        if sums.weights is None:
            centres = sums.values[generator.integers(len(sums.values), size=size)]
        else:
            centres = sums.sorted[0][self._rows_at(generator.random(size))]
        return centres + self.smooth.h * self._noise(size, generator)

    def moment(self, order: int, centre: float, unit: float) -> float:
        """The mean of ((x - centre) / unit)^order."""
        sums, ratio = self.smooth.sums, self.smooth.h / unit
        scaled = (sums.values - centre) / unit
        return sum(
            math.comb(order, power)
            * float(self.kernel.shape.moment(power))
            * ratio**power
            * float(np.average(scaled ** (order - power), weights=sums.weights))
            for power in range(0, order + 1, 2)
        )

    def _tail(self, x: Floats, direction: int) -> Floats:
        smooth = self.smooth
        tail = smooth.sums.tail(self.kernel.shape.integral, direction * smooth.h, x) / smooth.total
        tail[direction * x == np.inf] = 1
        return tail if self.kernel.signed else np.clip(tail, 0, 1)

    @cached_property
    def _weight_up_to(self) -> Floats:
        values, weights = self.smooth.sums.sorted
        return np.arange(1.0, len(values) + 1) if weights is None else np.cumsum(weights)

    def _rows_at(self, q: Floats) -> Numbers:
        return np.searchsorted(self._weight_up_to, q * self._weight_up_to[-1])

    def _noise(self, size: int, generator: np.random.Generator) -> Floats:
        if not self.kernel.compact:
            return generator.standard_normal(size)
        # Rejection from the uniform; every kernel accepts at least 45%.
        shape, draws = self.kernel.shape, np.empty(0)
        peak = self.kernel(0.0)
        while (missing := size - len(draws)) > 0:
            u = generator.uniform(
                -shape.reach, shape.reach, math.ceil(2 * shape.reach * peak * missing) + 16
            )
            draws = np.append(draws, u[peak * generator.random(len(u)) < shape_values(shape, u)])
        return draws[:size]


class Tabulated:
    """Any other estimate, as a polynomial on each of its panels."""

    def __init__(self, model: Model) -> None:
        self.edges, self.h = model.edges, model.h
        count = 6 if model.kernel.compact else 10
        self._nodes, weights = quadrature(self.edges, count, model.h)
        density = model.pdf(self._nodes.ravel()).reshape(self._nodes.shape) * model.h
        self._masses = density * weights / (density * weights).sum()
        panel_masses = self._masses.sum(axis=1)
        self._below = np.concatenate([[0], np.cumsum(panel_masses)])
        self._above = np.concatenate([np.cumsum(panel_masses[::-1])[::-1], [0]])
        # The mass from a panel's start, in powers of t, which runs over it from -1 to 1.
        positions, rule = legendre_rule(count)
        powers = np.linalg.solve(
            np.vander(2 * positions - 1, increasing=True), (self._masses / rule / 2).T
        )
        self._rising = np.polynomial.polynomial.polyint(powers, lbnd=-1)

    def cdf(self, x: Floats) -> Floats:
        panel, inside = self._locate(x)
        return np.where(x >= self.edges[-1], 1, np.minimum(self._below[panel] + inside, 1))

    def sf(self, x: Floats) -> Floats:
        panel, inside = self._locate(x)
        beyond = np.clip(self._above[panel] - inside, self._above[panel + 1], 1)
        return np.where(x <= self.edges[0], 1, beyond * (x < self.edges[-1]))

    def ppf(self, q: Floats) -> Floats:
        target = q * self._below[-1]
        panel = np.clip(np.searchsorted(self._below, target) - 1, 0, len(self.edges) - 2)
        wanted, held = target - self._below[panel], np.diff(self._below)[panel]

        def excess(t: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            mass, slope = self._mass_and_slope(panel[rows], t)
            return mass - wanted[rows], slope

        start = 2 * np.clip(wanted / np.maximum(held, 1e-300), 0, 1) - 1
        t = solve_rising(excess, start, np.full(len(q), -1.0), np.full(len(q), 1.0), 1e-12)
        low, high = self.edges[panel], self.edges[panel + 1]
        return np.minimum(low + (t + 1) / 2 * (high - low), high)

    def sample(self, size: int, generator: np.random.Generator) -> Floats:
        q = generator.random(size)
        return np.concatenate([self.ppf(part) for part in np.array_split(q, size // 8192 + 1)])

    def moment(self, order: int, centre: float, unit: float) -> float:
        """The mean of ((x - centre) / unit)^order."""
        return float((self._masses * ((self._nodes - centre) / unit) ** order).sum())

    def _locate(self, x: Floats) -> tuple[Numbers, Floats]:
        """Each point's panel, and the mass in it up to the point."""
        x = np.clip(x, self.edges[0], self.edges[-1])
        panel = np.minimum(np.searchsorted(self.edges, x, "right") - 1, len(self.edges) - 2)
        low, high = self.edges[panel], self.edges[panel + 1]
        mass = self._mass_and_slope(panel, 2 * ((x - low) / (high - low)) - 1)[0]
        return panel, np.clip(mass, 0, self._below[panel + 1] - self._below[panel]) * (x > low)

    def _mass_and_slope(self, panel: Numbers, t: Floats) -> tuple[Floats, Floats]:
        mass, slope = np.zeros(len(t)), np.zeros(len(t))
        for coefficients in self._rising[::-1]:
            slope = slope * t + mass
            mass = mass * t + coefficients[panel]
        return mass, slope
