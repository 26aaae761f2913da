"""Exact local maxima of a likelihood within bounds, for a series of similar problems.

BFGS on central differences, along axes that are scaled and turned until the hill is round. The
axes and the curvature that one search learns start the next, which then needs a gradient or two.
The simplex method takes over at kinks and slanted walls.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .._support.types import Floats
from ..sampling.modes import bfgs_update, curvature
from ..sampling.target import Target

#: Steps along the axes for slopes and for curvatures, long enough for float32 likelihoods.
_STEP, _CURVATURE_STEP = 2e-3, 2e-2
#: Gains in log likelihood below this do not count.
TOLERANCE = 1e-7
#: A search ends before a step that promises the first, or after one that keeps to the second.
_LEAST_PROMISE, _LAST_PROMISE = 1e-9, 2e-6
#: Where gradient steps fail at a steeper slope than this, the likelihood is not smooth.
_STUCK_SLOPE = 1e-2
_MAX_RESTARTS = 20
#: Multiples of a step to try, group by group.
_LENGTHS = (np.ones(1), 4.0 ** -np.arange(1, 4), 4.0 ** -np.arange(4, 12))
#: Turning the axes takes a Hessian each time, and stretches them by up to 100.
_MAX_TURNED, _MAX_TURNS, _LEAST_CURVATURE = 128, 6, 1e-4


class _Slopes(NamedTuple):
    """What differences along the axes show."""

    gradient: Floats
    #: The axes that press on a bound or a wall.
    held: Any
    is_walled: bool
    #: Whether the axes still suit the hill.
    is_round: bool


class Maximiser:
    """Maximises over all the parameters but one."""

    def __init__(self, target: Target, fixed: int, limits: Floats) -> None:
        self._target, (self._low, self._high) = target, limits.T
        self._free = np.delete(np.arange(len(limits)), fixed)
        #: For each free parameter, a step that changes the log likelihood by about 1.
        self._scales = np.empty(0)
        #: Those that change it at all.
        self._active = np.ones(self._free.size, bool)
        #: The inverse Hessian along the axes.
        self._inverse: Floats = np.empty((0, 0))

    def climb(self, point: Floats, height: float) -> tuple[Floats, float]:
        """The top of the hill that `point` is on, and the log likelihood there."""
        for restart in range(_MAX_RESTARTS if self._free.size else 0):
            before, fresh = height, bool(restart or not self._scales.size)
            if fresh:
                self._rescale(point, height)
            point, height, slope, is_round = self._quasi_newton(point, height)
            if fresh and self._turn(point, height):
                turned_at = height
                point, height, slope, is_round = self._quasi_newton(point, height)
                is_round &= height - turned_at < 1  # or else a valley may go on from here
            if slope < _STUCK_SLOPE and is_round:
                break
            if fresh and slope >= _STUCK_SLOPE and height - before < 0.1:
                point, height = self._simplex(point, height)
            if fresh and height - before < TOLERANCE:
                break
        return point, height

    def _quasi_newton(self, point: Floats, height: float) -> tuple[Floats, float, float, bool]:
        """The end of the ascent, its height, the slope left, and whether the axes suit it."""
        previous = step = np.zeros(self._free.size)
        for _ in range(50 + 5 * self._free.size):
            if (slopes := self._differences(point, height)) is None:
                return point, height, 0.0, False
            if step.any():
                self._inverse = bfgs_update(self._inverse, step, previous - slopes.gradient)
            step, previous = self._newton_step(slopes), slopes.gradient
            promise = slopes.gradient @ step / 2
            if promise < _LEAST_PROMISE or not (higher := self._line_search(point, height, step)):
                break
            step, gain = (higher[0] - point) @ self._coordinates, higher[1] - height
            point, height = higher
            if promise < _LAST_PROMISE and abs(gain - promise) < 0.2 * promise:
                break
        assert slopes is not None
        slope = math.inf if slopes.is_walled else np.abs(slopes.gradient * ~slopes.held).max()
        return point, height, slope, slopes.is_round

    def _differences(self, point: Floats, height: float) -> _Slopes | None:
        """None if a turned axis meets a bound or a wall, which only a straight one can follow."""
        ideal = point + _STEP * self._both_ways
        points = self._clipped(ideal)
        rises = self._target.log_likelihood(points).reshape(2, -1) - height
        moves = np.full(rises.shape, _STEP)
        if (is_walled := bool(rises.min() < -1e100)) or (points != ideal).any():
            cut = (points != ideal).any(axis=1).reshape(2, -1) | (rises < -1e100)
            if (cut & self._turned).any():
                return None
            moved = np.einsum(
                "sij,ji->si", (points - point).reshape(2, -1, point.size), self._coordinates
            )
            moves, rises = np.where(rises < -1e100, 0, [np.where(cut, abs(moved), moves), rises])
        spans, bends = moves[0] + moves[1], np.abs(rises[0] + rises[1]) / _STEP**2
        gradient = (rises[0] - rises[1]) / (spans + 1e-300)
        is_round = ((spans < 2 * _STEP) | ((bends > 1e-2) & (bends < 1e3))).all()
        return _Slopes(gradient, np.where(gradient > 0, *moves) == 0, is_walled, bool(is_round))

    def _newton_step(self, slopes: _Slopes) -> Floats:
        step, held = self._inverse @ slopes.gradient, slopes.held
        if held.any():  # the best step that leaves those where they are
            columns = self._inverse[:, held]
            step -= columns @ np.linalg.lstsq(columns[held], step[held])[0]
            step[held] = 0
        return step

    def _line_search(
        self, point: Floats, height: float, step: Floats
    ) -> tuple[Floats, float] | None:
        """A higher point along the step, if there is one."""
        for lengths in _LENGTHS:
            trials = self._clipped(point + lengths[:, None] * (step @ self._axes))
            heights = self._target.log_likelihood(trials)
            if heights[best := heights.argmax()] > height:
                return trials[best], float(heights[best])
        return None

    def _simplex(self, point: Floats, height: float) -> tuple[Floats, float]:
        from scipy.optimize import minimize

        def moved(step: Floats) -> Floats:
            return self._clipped(point + step[None] @ self._axes)

        inwards = np.where(self._high - point < point - self._low, -1.0, 1.0)[self._free]
        corners = np.r_[[0 * inwards], np.diag(inwards)]
        result = minimize(
            lambda step: height - self._target.log_likelihood(moved(step))[0],
            corners[0],
            method="Nelder-Mead",
            options={"initial_simplex": corners, "fatol": 1e-9, "xatol": 1e-6},
        )
        return moved(result.x)[0], height - result.fun

    def _clipped(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self._low), self._high)

    def _use(self, axes: Floats, coordinates: Floats, turned: Any) -> None:
        """Take these rows as axes. A change in the parameters @ `coordinates` is a step on them."""
        self._axes, self._both_ways = axes, np.concatenate([axes, -axes])
        self._coordinates, self._turned, self._inverse = coordinates, turned, np.eye(len(axes))

    def _rescale(self, point: Floats, height: float) -> None:
        """Start afresh, with straight axes whose lengths are measured here."""
        if not self._scales.size:
            self._scales = np.where(point == 0, 1, np.abs(point) / 8)[self._free]
        units = np.eye(point.size)[self._free]
        for _ in range(20):
            axes = units * self._scales[:, None]
            self._use(axes, units.T / self._scales, np.zeros(len(axes), bool))
            heights = self._target.log_likelihood(self._clipped(point + self._both_ways))
            changes = np.where(heights < -1e100, -1, np.abs(heights - height)).reshape(2, -1).max(0)
            # A parameter that does nothing here keeps its scale.
            factors = np.where((changes > 10) | (changes < 0), 0.25, 4.0)
            self._active = changes != 0
            if (kept := ~self._active | ((changes >= 0.1) & (changes <= 10))).all():
                break
            self._scales = np.where(kept, self._scales, self._scales * factors)

    def _turn(self, point: Floats, height: float) -> bool:
        """Turn and stretch the axes that have room, until no valley is left among them.

        Along straight axes, the slope of a long valley is lost in the rounding of its sides'.
        """

        room = np.minimum(point - self._low, self._high - point)[self._free]
        turned = self._active & (room > 2 * _CURVATURE_STEP * self._scales)
        if not 1 < turned.sum() <= _MAX_TURNED:
            return False
        axes, coordinates = self._axes.copy(), self._coordinates.copy()
        for _ in range(_MAX_TURNS):
            hessian = curvature(self._probe, point, height, axes[turned], _CURVATURE_STEP)
            if hessian is None:
                break
            values, vectors = np.linalg.eigh(hessian)
            shrinks = np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))
            axes[turned] = (vectors / shrinks).T @ axes[turned]
            coordinates[:, turned] = coordinates[:, turned] @ (vectors * shrinks)
            if np.abs(values).min() > 0.01:
                self._use(axes, coordinates, turned)
                return True
        return False

    @np.errstate(all="ignore")
    def _probe(self, points: Floats) -> Floats:
        """Log likelihoods, or NaN: a flat ridge may stretch an axis until the function fails."""
        if (points == self._clipped(points)).all():
            with suppress(ArithmeticError, ValueError):
                return self._target.log_likelihood(points)
        return np.full(len(points), np.nan)
