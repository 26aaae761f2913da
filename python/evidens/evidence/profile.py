"""The likelihood of one parameter, maximised over the others."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import finite_floats
from .._support.checks import check_count, check_level
from .._support.types import Floats
from .curves import LikelihoodCurve
from .points import bare_target, read_bounds

#: Finite-difference step, in units of each parameter's own scale.
_STEP = 1e-4
#: A search is repeated from its result until it gains less log likelihood than this.
_TOLERANCE = 1e-7
_MAX_RESTARTS = 20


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
    if check_count(parameter, "parameter", minimum=-start.size) >= start.size:
        raise ValueError(f"parameter must be below {start.size}, the length of initial")
    limits = read_bounds(bounds, start.size)
    for name, array, ends in (("initial", start, limits), ("points", values, limits[parameter])):
        if ((array < ends[..., 0]) | (array > ends[..., 1])).any():
            raise ValueError(f"{name} must lie within bounds")
    search = _Search(bare_target(like, start.size, vectorized), parameter, limits)
    best, heights = np.tile(start, (values.size, 1)), np.full(values.size, -np.inf)
    best[:, parameter] = values
    order = np.argsort(values)
    middle = int(np.argmin(np.abs(values[order] - start[parameter])))
    for sweep in (order[middle:], order[::-1], order[: middle + 1]):
        previous = start
        for index in sweep:
            guesses = np.array([previous, best[index], start])
            guesses[:, parameter] = values[index]
            scores = search.target.log_likelihood(guesses)
            if scores.max() > heights[index] + _TOLERANCE:
                best[index], heights[index] = search.climb(guesses[scores.argmax()], scores.max())
            previous = best[index] if heights[index] > -np.inf else previous
    if not np.isfinite(heights).any():
        raise ValueError("like is -inf at initial for every one of points; start somewhere else")
    return ProfileLikelihood(values, heights, np.zeros(values.size), best, limits[parameter])


class _Search:
    """Local maximisation over the free parameters, each measured in its own scale."""

    def __init__(self, target: Any, fixed: int, limits: Floats) -> None:
        self.target, self.limits = target, limits
        self.free = np.delete(np.arange(len(limits)), fixed)
        self.scales = np.full(self.free.size, np.nan)
        self.met_wall = False

    def climb(self, point: Floats, height: float) -> tuple[Floats, float]:
        """The top of the hill that `point` is on, and the log likelihood there."""
        for _ in range(_MAX_RESTARTS if self.free.size else 0):
            self._rescale(point, height)
            before, self.met_wall = height, False
            point, height = self._minimise(point, height, "L-BFGS-B")
            if self.met_wall:
                point, height = self._minimise(point, height, "Nelder-Mead")
            if height - before < _TOLERANCE:
                break
        return point, height

    def _minimise(self, origin: Floats, height: float, method: str) -> tuple[Floats, float]:
        from scipy.optimize import minimize

        size = self.free.size
        stencil = _STEP * np.r_[np.zeros((1, size)), np.eye(size), -np.eye(size)]

        def loss(offset: Floats) -> float:
            return height - self.target.log_likelihood(self._moved(origin, offset[None]))[0]

        def loss_and_slope(offset: Floats) -> tuple[float, Floats]:
            points = self._moved(origin, offset + stencil)
            losses = height - self.target.log_likelihood(points)
            if not np.isfinite(losses).all():
                # Gradient steps cannot follow the edge of an impossible region; the simplex can.
                self.met_wall = True
                return min(losses[0], 1e10), np.zeros(size)
            spans = (points[1 : size + 1] - points[size + 1 :]).sum(axis=1) / self.scales
            return losses[0], (losses[1 : size + 1] - losses[size + 1 :]) / np.maximum(
                spans, 1e-300
            )

        bounds = (self.limits[self.free] - origin[self.free, None]) / self.scales[:, None]
        if method == "L-BFGS-B":
            function: Any = loss_and_slope
            options: dict[str, Any] = {"ftol": 1e-12, "gtol": 1e-7, "maxcor": 30}
        else:
            simplex = stencil[: size + 1] / _STEP * np.where(bounds[:, 1] < -bounds[:, 0], -1, 1)
            function, options = loss, {"initial_simplex": simplex, "fatol": 1e-9, "xatol": 1e-6}
        result = minimize(
            function,
            np.zeros(size),
            (),
            method,
            function is not loss,
            bounds=bounds,
            options=options,
        )
        gain = -loss(result.x)
        return (
            (self._moved(origin, result.x[None])[0], height + gain)
            if gain > 0
            else (origin, height)
        )

    def _moved(self, origin: Floats, offsets: Floats) -> Floats:
        points = np.tile(origin, (len(offsets), 1))
        points[:, self.free] += offsets * self.scales
        return np.clip(points, *self.limits.T)

    def _rescale(self, point: Floats, height: float) -> None:
        """Set each scale to a step that changes the log likelihood by about 1."""
        sizes = np.abs(point[self.free])
        self.scales = np.where(
            np.isnan(self.scales), np.where(sizes > 0, sizes / 8, 1), self.scales
        )
        steps = np.r_[np.eye(sizes.size), -np.eye(sizes.size)]
        for _ in range(20):
            changes = np.abs(self.target.log_likelihood(self._moved(point, steps)) - height)
            changes = np.where(np.isinf(changes), math.nan, changes).reshape(2, -1)
            largest = np.nan_to_num(np.fmax(*changes), nan=1e3)
            # A parameter that does nothing here keeps its scale.
            factors = np.where(largest > 10, 0.25, np.where((largest < 0.1) & (largest > 0), 4, 1))
            if (factors == 1).all():
                break
            self.scales = self.scales * factors
