"""Local polynomial fits at a given bandwidth."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import runs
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
        labels = np.zeros(len(self.x), np.intp)
        labels[firsts[1:]] = 1
        summed: Any = partial(np.bincount, np.cumsum(labels, out=labels))
        counts = summed(self.counts)
        x = self.x[firsts]
        x += summed(self.counts * (self.x - x[labels])) / counts
        y = summed(self.counts * self.y) / counts
        scatter = summed(self.scatter + self.counts * (self.y - y[labels]) ** 2)
        return type(self)(x, counts, y, scatter)


def fit_from_sums(
    groups: Groups, kernel: Kernel, degree: int, h: float, points: Floats
) -> tuple[Floats, Floats, Floats]:
    """At increasing points: the fit, the leverage of an observation there, and how safe both are.

    The normal equations come from sums of u^k K(u), in O(n + m), and are solved by elimination.
    Safety is the least pivot over the sums' error bound.
    """
    moments, errors = _moments(groups.x, groups.counts, kernel, 2 * degree, h, points)
    sides, _ = _moments(groups.x, groups.counts * groups.y, kernel, degree, h, points)
    rows = [[*moments[k : k + degree + 1], sides[k]] for k in range(degree + 1)]
    least = moments[0]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # Eliminating the highest powers first leaves one equation for the constant.
        for last in range(degree, 0, -1):
            least = np.fmin(least, rows[last][last])
            for k in range(last):
                factor = rows[k][last] / rows[last][last]
                rows[k] = [a - factor * b for a, b in zip(rows[k], rows[last], strict=True)]
        safety = np.minimum(least, rows[0][0]) / np.maximum(errors, 1e-300)
        return rows[0][-1] / rows[0][0], kernel(0.0) / rows[0][0], np.nan_to_num(safety)


def _moments(
    x: Floats, weights: Floats, kernel: Kernel, most: int, h: float, points: Floats
) -> tuple[list[Floats], Floats]:
    """The sums of w d^k K(u) up to k = `most`, and a bound on their errors if w is positive.

    d is the distance from the point, in bandwidths or, if that is less, in half ranges of x.
    """

    def summed(weights: Floats, power: int, with_errors: bool = False) -> tuple[Floats, Floats]:
        shape = times_power(kernel.shape, power).packed
        return primitives("kde").sorted_sums(x, weights, shape, h, points, with_errors)

    mass, errors = summed(weights, 0, True)
    if not kernel.compact:  # for the terms beyond its reach
        errors += 1e-13 * weights.sum()
    middle, half_range = x[0] / 2 + x[-1] / 2, x[-1] / 2 - x[0] / 2
    if not 0 < half_range < h / 2:
        return [mass, *(summed(weights, k)[0] for k in range(1, most + 1))], errors
    # Powers of u would be too small for the sums to resolve, so those of x join the weights.
    moments, towards = [mass], (middle - x) / half_range
    for _ in range(most):
        moments.append(summed(weights := weights * towards, 0)[0])
    with np.errstate(over="ignore", invalid="ignore"):
        shift = (points - middle) / half_range
        for done in range(most):  # Pascal's triangle moves the origin to the point
            for k in range(most, done, -1):
                moments[k] = moments[k] + shift * moments[k - 1]
        return moments, errors * (1 + abs(shift)) ** most


def fit(groups: Groups, kernel: Kernel, degree: int, h: float, points: Floats) -> Floats:
    """The fit at increasing points; NaN where no observation is within the kernel's reach."""
    values, _, safety = fit_from_sums(groups, kernel, degree, h, points)
    (doubtful,) = np.nonzero(safety < SAFE_RATIO)
    values[doubtful] = np.nan
    reach = kernel.shape.reach * h * (1 + 1e-15)
    at = points[doubtful]
    firsts = np.searchsorted(groups.x, at - reach)
    ends = np.searchsorted(groups.x, at + reach, "right")
    occupied = np.flatnonzero(ends > firsts)
    if not kernel.compact:  # observations further out still count beside the nearest
        firsts, ends = np.searchsorted(groups.x, [at - 2 * reach, at + 2 * reach])
        occupied = occupied[(ends > firsts)[occupied]]
    for run in runs(np.cumsum((ends - firsts)[occupied]) // PAIRS):
        batch = occupied[run]
        windows = at[batch], firsts[batch], ends[batch]
        values[doubtful[batch]] = _directly(groups, kernel, degree, h, *windows)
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
