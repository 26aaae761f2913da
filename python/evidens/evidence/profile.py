"""The likelihood of one parameter, maximised over the others."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import finite_floats
from .._support.blas import one_blas_thread
from .._support.checks import check_count, check_index, check_level
from .._support.types import Floats
from ..sampling.target import Target
from .curves import LikelihoodCurve
from .maximise import TOLERANCE, Maximiser
from .points import bare_target, read_bounds

#: The search holds several square matrices of this order.
MAX_PARAMETERS = 2048
#: Most numbers in the parameter vectors of a profile (800 MB).
MAX_PROFILE_VALUES = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class ProfileLikelihood(LikelihoodCurve):
    """The result of `profile_likelihood`.

    Attributes:
        parameters: The whole parameter vector that reaches the maximum at each point, one a row.
        bounds: The least and greatest possible value of the profiled parameter.
    """

    parameters: Floats
    bounds: Floats

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The likelihood-ratio confidence interval, by Wilks' theorem.

        Raises:
            ValueError: If it runs past the points, other than at a bound.
        """
        from scipy.special import ndtri

        points, first = np.unique(self.points, return_index=True)
        # The root of the deviance is nearly linear, so it interpolates well.
        roots = np.sqrt(2 * np.minimum(self.log_likelihood.max() - self.log_likelihood[first], 1e9))
        cut = ndtri((1 + check_level(level)) / 2)
        low, high = np.flatnonzero(roots <= cut)[[0, -1]]
        for index, end, bound in zip((low, high), (0, points.size - 1), self.bounds, strict=True):
            if index == end and not math.isclose(points[end], bound):
                raise ValueError(
                    f"the interval runs past {points[end]:g}, where the points end; extend "
                    "points, or give that end in bounds if the parameter cannot pass it"
                )
        ends = ([low, max(low - 1, 0)], [high, min(high + 1, points.size - 1)])
        lower, upper = (float(np.interp(cut, roots[pair], points[pair])) for pair in ends)
        return lower, upper


def profile_likelihood(
    like: Any,
    parameter: int,
    points: ArrayLike,
    *,
    initial: ArrayLike,
    bounds: Any = None,
    vectorized: bool = False,
) -> ProfileLikelihood:
    """Maximise the log likelihood over the other parameters, at each value of one.

    The search is local. It sweeps the points in both directions, starting each from its
    neighbour's answer or from `initial`, and keeps the best.

    Args:
        like: The log likelihood: one of `evidens.likelihoods`, or a function of one vector.
        parameter: Index of the parameter to hold fixed.
        points: Its values.
        initial: A whole parameter vector to start from.
        bounds: ``(low, high)`` for each parameter, with None for an open end.
        vectorized: Whether `like` takes a (batch, dim) array.
    """
    start = np.atleast_1d(finite_floats(initial, "initial"))
    values = np.atleast_1d(finite_floats(points, "points"))
    if start.ndim != 1 or values.ndim != 1 or not (start.size and values.size):
        raise ValueError("initial and points must each be a vector with at least one value")
    parameter = check_index(parameter, "parameter", start.size)
    check_count(start.size, "the length of initial", maximum=MAX_PARAMETERS)
    check_count(values.size, "the length of points", maximum=MAX_PROFILE_VALUES // start.size)
    limits = read_bounds(bounds, start.size)
    for name, array, ends in (("initial", start, limits), ("points", values, limits[parameter])):
        if ((array < ends[..., 0]) | (array > ends[..., 1])).any():
            raise ValueError(f"{name} must lie within bounds")
    target = bare_target(like, start.size, vectorized)
    with one_blas_thread():
        best, heights = _sweep(target, parameter, values, start, limits)
    if not np.isfinite(heights).any():
        raise ValueError("like is -inf at initial for every one of points; start somewhere else")
    return ProfileLikelihood(values, heights, np.zeros(values.size), best, limits[parameter])


def _sweep(
    target: Target, fixed: int, values: Floats, start: Floats, limits: Floats
) -> tuple[Floats, Floats]:
    """The best parameters and log likelihood at each value, from the start outwards and back."""
    maximiser = Maximiser(target, fixed, limits)
    best, heights = np.tile(start, (values.size, 1)), np.full(values.size, -np.inf)
    best[:, fixed] = values
    order = np.argsort(values)
    middle = int(np.argmin(np.abs(values[order] - start[fixed])))
    for sweep in (order[middle:], order[::-1], order[: middle + 1]):
        trail: list[int] = []
        for index in sweep:
            guesses = best[trail[-1:] or [index]]
            if heights[index] == -np.inf:
                ahead = _extrapolated(values[trail[-4:]], best[trail[-4:]], values[index])
                guesses = np.concatenate([guesses, ahead, start[None]]).clip(*limits.T)
            guesses[:, fixed] = values[index]
            scores = target.log_likelihood(guesses)
            if scores.max() > heights[index] + TOLERANCE:
                best[index], heights[index] = maximiser.climb(
                    guesses[scores.argmax()], scores.max()
                )
            if heights[index] > -np.inf:
                trail.append(index)
    return best, heights


def _extrapolated(values: Floats, rows: Floats, value: float) -> Floats:
    """The polynomial through the rows at `value`, as one row, unless too few or too far."""
    nodes = values.tolist()
    if len(nodes) < 2 or len(set(nodes)) < len(nodes):
        return rows[:0]
    weights = [math.prod((value - b) / (a - b) for b in nodes if b != a) for a in nodes]
    return np.array([weights]) @ rows if max(map(abs, weights)) < 20 else rows[:0]
