"""Distribution functions, quantiles, moments and draws."""

import math
from functools import cache, cached_property

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import slices, stepwise
from ..._support.types import Floats, Numbers
from .grid import UNDERFLOW_DISTANCE
from .mesh import legendre_rule, quadrature
from .model import Model
from .pointwise import Pointwise
from .roots import solve_rising
from .sums import in_order, restored, shape_values

#: Up to this many quantiles are quicker to find one at a time.
FEW_QUANTILES = 8
#: Coefficients in a panel's polynomial, as the core takes them.
PANEL_TERMS = 11
#: Beyond this many bandwidths from 0, float64 cannot draw a kernel.
RESOLVED = 2.0**50
#: Rows whose temporary arrays stay in the cache, and whose products wake no BLAS threads.
_CACHED = 1 << 13


def distribution(model: Model) -> "KernelMixture | Tabulated":
    """The distribution functions, moments and draws of a model."""
    return KernelMixture(model) if model.is_plain else Tabulated(model)


class KernelMixture:
    """The textbook sum as a mixture of kernels, where every quantity has a closed form."""

    def __init__(self, model: Model) -> None:
        self.model, self.smooth, self.kernel = model, model.smooth, model.kernel

    def cdf(self, x: Floats) -> Floats:
        return self._tail(x, 1)

    def sf(self, x: Floats) -> Floats:
        return self._tail(x, -1)

    def ppf(self, q: Floats) -> Floats:
        q, order = in_order(q)
        # The answer is within the kernel's reach of the sample's own quantile.
        start, h = self._observed_quantiles(q), self.smooth.h
        reach = self.smooth.reach if self.kernel.compact else UNDERFLOW_DISTANCE * h
        if len(q) <= FEW_QUANTILES:
            ppf, pairs = Pointwise(self.model).ppf, zip(q.tolist(), start.tolist(), strict=True)
            return restored(np.array([ppf(*pair, reach) for pair in pairs]), order)

        rounding = 1e-14 * np.minimum(q, 1 - q) + np.spacing(q) * (q < 1 - 1e-6)

        def excess(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            shares = q[rows]
            half = np.searchsorted(shares, 0.5, "right")
            below, above = self.cdf(x[:half]), self.sf(x[half:])
            difference = np.concatenate([below - shares[:half], (1 - shares[half:]) - above])
            if not self.kernel.compact:  # in a gap, more steps would only chase rounding
                difference[abs(difference) < rounding[rows]] = 0
            # Newton's method needs the slope's own digits, also where it is slight.
            return difference, np.exp(self.model.logpdf(x))

        last_step = 0 if self.kernel.compact else 1e-7 * h
        # A short table of the distribution function saves most of the steps.
        spread = h * self.kernel.second_moment**0.5 * np.linspace(-3, 3, 9)
        knots = np.unique(np.append(start[:: len(q) // 64 + 1], start[-1])[:, None] + spread)
        low, high = start - reach, start + reach
        guess = np.interp(q, self.cdf(knots), knots)
        start = np.where(abs(guess - start) < spread[-1], guess, start)
        roots = solve_rising(excess, start, low, high, 1e-12 * h, last_step)
        return restored(roots, order)

    def sample(self, size: int, generator: np.random.Generator) -> Floats:
        sums = self.smooth.sums
        if sums.weights is None:
            centres = sums.values[generator.integers(len(sums.values), size=size)]
        else:
            q, order = in_order(generator.random(size))
            centres = restored(self._observed_quantiles(q), order)
        return centres + self.smooth.h * self._noise(size, generator)

    def moment(self, order: int, centre: float, unit: float) -> float:
        """The mean of ((x - centre) / unit)^order."""
        sums, ratio = self.smooth.sums, self.smooth.h / unit
        powers = np.zeros(order + 1)  # the weighted sums of those of the observations
        ones = np.ones(min(len(sums.values), _CACHED))
        for rows in slices(len(sums.values), _CACHED):
            scaled = sums.values[rows] - centre
            scaled *= 1 / unit
            terms = ones[: len(scaled)] if sums.weights is None else sums.weights[rows]
            for power in range(1, order + 1):
                powers[power] += terms.dot(scaled)
                terms = terms * scaled if power < order else terms
        means = [1.0, *(powers[1:] / self.smooth.total).tolist()]
        return sum(
            math.comb(order, k) * float(self.kernel.shape.moment(k)) * ratio**k * means[order - k]
            for k in range(0, order + 1, 2)
        )

    def _tail(self, x: Floats, direction: int) -> Floats:
        smooth, shape = self.smooth, self.kernel.shape.integral
        tail = smooth.sums.cumulative(shape, direction * smooth.h, x, smooth.total) / smooth.total
        tail[x == direction * np.inf] = 1
        return tail if self.kernel.signed else np.minimum(tail, 1, out=tail)

    @cached_property
    def _weight_up_to(self) -> Floats:
        weights = self.smooth.sums.sorted[1]
        assert weights is not None
        last = 0.0

        def running(part: Floats) -> Floats:
            nonlocal last
            totals = last + np.cumsum(part)
            last = totals[-1]
            return totals

        return stepwise(running, weights)

    def _observed_quantiles(self, q: Floats) -> Floats:
        """The sample's own quantiles; the search is quickest if q is in order."""
        values, weights = self.smooth.sums.sorted
        if weights is None:
            return values[np.ceil(q * len(values)).astype(np.intp) - 1]
        return values[np.searchsorted(self._weight_up_to, q * self._weight_up_to[-1])]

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
        count = 6 if model.kernel.compact else PANEL_TERMS - 1
        edges, atoms, shares = _with_atoms(model)
        self._nodes, weights = quadrature(edges, count, model.h)
        density = model.pdf(self._nodes.ravel()).reshape(self._nodes.shape) * model.h
        self._masses = density * weights * (abs(self._nodes) <= RESOLVED * model.h)
        self._masses *= (1 - shares.sum()) / (self._masses.sum() or 1)
        self._masses[atoms] += shares[:, None] * legendre_rule(count)[1]
        panel_masses = self._masses.sum(axis=1)
        below = np.concatenate([[0], np.cumsum(panel_masses)])
        above = np.concatenate([np.cumsum(panel_masses[::-1])[::-1], [0]])
        rising = self._masses @ _rising_polynomials(count)
        self._panels = edges, rising, below / below[-1], above / above[0]

    def cdf(self, x: Floats) -> Floats:
        return primitives("kde").panel_tails(self._panels, x, False)

    def sf(self, x: Floats) -> Floats:
        return primitives("kde").panel_tails(self._panels, x, True)

    def ppf(self, q: Floats) -> Floats:
        return primitives("kde").panel_quantiles(self._panels, q)

    def sample(self, size: int, generator: np.random.Generator) -> Floats:
        return self.ppf(generator.random(size))

    def moment(self, order: int, centre: float, unit: float) -> float:
        """The mean of ((x - centre) / unit)^order."""
        return float((self._masses * ((self._nodes - centre) / unit) ** order).sum())


def _with_atoms(model: Model) -> tuple[Floats, Numbers, Floats]:
    """Edges that give each value beyond `RESOLVED` a panel, with those panels and their masses."""
    sums, limit = model.smooth.sums, RESOLVED * model.h
    if max(-sums.low, sums.high) <= limit:
        return model.edges, np.empty(0, np.intp), np.empty(0)
    far = abs(sums.values) > limit
    values, weights = sums.values[far], None if sums.weights is None else sums.weights[far]
    starts = np.where(values > model.bounds.low, np.nextafter(values, -np.inf), values)
    edges = np.unique(np.concatenate([model.edges, starts, np.nextafter(starts, np.inf)]))
    panels, rows = np.unique(np.searchsorted(edges, starts), return_inverse=True)
    return edges, panels, np.bincount(rows, weights) / model.smooth.total


@cache
def _rising_polynomials(count: int) -> Floats:
    """(node, term): the mass from a panel's start for a unit mass at each node.

    It is in powers of t, which runs over the panel from -1 to 1.
    """
    positions, rule = legendre_rule(count)
    powers = np.linalg.inv(np.vander(2 * positions - 1, increasing=True)) / (2 * rule)
    integrals = np.polynomial.polynomial.polyint(powers, lbnd=-1)
    return np.pad(integrals.T, [(0, 0), (0, PANEL_TERMS - 1 - count)])
