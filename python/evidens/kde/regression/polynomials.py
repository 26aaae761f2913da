"""Local polynomial fits at a given bandwidth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from ..kernels import Kernel
from ..shapes import times_power
from ..univariate.sums import shape_values

#: A fit from power sums is kept if every pivot is this many times the sums' error bound.
SAFE_RATIO = 1e7
#: Most (point, observation) pairs that the direct method holds at once.
PAIRS = 1 << 20


@dataclass(frozen=True, eq=False)
class Groups:
    """Observations merged by x, in order, with each group's count, mean y and scatter of y."""

    x: Floats
    counts: Floats
    y: Floats
    scatter: Floats

    def merged(self, firsts: Numbers) -> Self:
        """The groups from each of `firsts` up to the next, as one."""
        sizes = np.diff(firsts, append=len(self.x))
        counts = np.add.reduceat(self.counts, firsts)

        def mean(values: Floats) -> Floats:
            offsets = values - np.repeat(values[firsts], sizes)
            return values[firsts] + np.add.reduceat(self.counts * offsets, firsts) / counts

        y = mean(self.y)
        scatter = self.scatter + self.counts * (self.y - np.repeat(y, sizes)) ** 2
        return type(self)(mean(self.x), counts, y, np.add.reduceat(scatter, firsts))


def fit_from_sums(
    groups: Groups, kernel: Kernel, degree: int, h: float, points: Floats
) -> tuple[Floats, Floats, Floats]:
    """At increasing points: the fit, the leverage of an observation there, and how safe both are.

    The normal equations come from sums of u^k K(u), in O(n + m), and are solved by elimination.
    Safety is the least pivot over the sums' error bound.
    """

    def summed(weights: Floats, power: int, with_errors: bool = False) -> tuple[Floats, Floats]:
        shape = times_power(kernel.shape, power).packed
        return primitives("kde").sorted_sums(groups.x, weights, shape, h, points, with_errors)

    mass, errors = summed(groups.counts, 0, True)
    moments = [mass, *(summed(groups.counts, k)[0] for k in range(1, 2 * degree + 1))]
    rows = [
        [*moments[k : k + degree + 1], summed(groups.counts * groups.y, k)[0]]
        for k in range(degree + 1)
    ]
    least = mass
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # Eliminating the highest powers first leaves one equation for the constant.
        for last in range(degree, 0, -1):
            least = np.fmin(least, rows[last][last])
            for k in range(last):
                factor = rows[k][last] / rows[last][last]
                rows[k] = [a - factor * b for a, b in zip(rows[k], rows[last], strict=True)]
        errors = errors + (0 if kernel.compact else 1e-13 * groups.counts.sum())
        safety = np.minimum(least, rows[0][0]) / np.maximum(errors, 1e-300)
        return rows[0][-1] / rows[0][0], kernel(0.0) / rows[0][0], np.nan_to_num(safety)


def fit(groups: Groups, kernel: Kernel, degree: int, h: float, points: Floats) -> Floats:
    """The fit at increasing points; NaN where no observation is within the kernel's reach."""
    values, _, safety = fit_from_sums(groups, kernel, degree, h, points)
    (doubtful,) = np.nonzero(safety < SAFE_RATIO)
    values[doubtful] = np.nan
    reach = kernel.shape.reach * h * (1 + 1e-15)
    at = points[doubtful]
    firsts, ends = (
        np.searchsorted(groups.x, at - reach),
        np.searchsorted(groups.x, at + reach, "right"),
    )
    if not kernel.compact:  # observations further out still count beside the nearest
        firsts, ends = np.searchsorted(groups.x, [at - 2 * reach, at + 2 * reach]) * (ends > firsts)
    occupied = np.flatnonzero(ends > firsts)
    batches = np.cumsum((ends - firsts)[occupied]) // PAIRS
    for batch in np.split(occupied, np.flatnonzero(np.diff(batches)) + 1) if len(occupied) else ():
        rows = doubtful[batch]
        values[rows] = _directly(
            groups, kernel, degree, h, points[rows], firsts[batch], ends[batch]
        )
    return values


def _directly(
    groups: Groups,
    kernel: Kernel,
    degree: int,
    h: float,
    points: Floats,
    firsts: Numbers,
    ends: Numbers,
) -> Floats:
    """The fit over each point's own window, by orthogonal polynomials.

    A power that the window has too few distinct x to determine is left out.
    """
    sizes = ends - firsts
    starts = np.cumsum(sizes) - sizes
    owner = np.repeat(np.arange(len(points)), sizes)
    rows = firsts[owner] + np.arange(len(owner)) - starts[owner]
    u = (points[owner] - groups.x[rows]) / h
    weights = groups.counts[rows] * shape_values(kernel.shape, u)
    distinct = np.add.reduceat(weights > 0, starts, dtype=np.intp)

    def along(values: Floats, basis: Floats, norm: Floats) -> Floats:
        return np.add.reduceat(weights * values * basis, starts) / np.where(norm > 0, norm, np.inf)

    residual, total = groups.y[rows], np.where(distinct > 0, 0.0, np.nan)
    basis, at_point = np.ones(len(u)), np.ones(len(points))
    earlier: list[tuple[Floats, Floats, Floats]] = []
    for power in range(degree + 1):
        for other, other_at_point, norm in earlier * 2:  # twice, against rounding
            share = along(basis, other, norm)
            basis, at_point = basis - share[owner] * other, at_point - share * other_at_point
        norm = np.add.reduceat(weights * basis * basis, starts) * (distinct > power)
        coefficient = along(residual, basis, norm)
        total += coefficient * at_point
        residual = residual - coefficient[owner] * basis
        earlier.append((basis, at_point, norm))
        basis, at_point = basis * u, np.zeros(len(points))
    return total
