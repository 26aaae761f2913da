"""Exact local maxima of a likelihood within bounds, for a series of similar problems.

BFGS on central differences. The scales and the curvature that one search learns start the next,
which then needs two or three gradients. The simplex method takes over at kinks and slanted walls.
"""

import math

import numpy as np

from .._support.types import Floats
from ..sampling.modes import bfgs_update
from ..sampling.target import Target

#: The difference step in each parameter's own scale, long enough for float32 likelihoods.
_STEP = 2e-3
#: Gains in log likelihood below this do not count.
TOLERANCE = 1e-7
#: A search has arrived once the next step promises less than this, and no slope exceeds that.
_LEAST_PROMISE, _LEAST_SLOPE = 1e-9, 1e-4
#: Where gradient steps fail at a steeper slope than this, the likelihood is not smooth.
_STUCK_SLOPE = 1e-2
_MAX_RESTARTS = 20
#: Multiples of a step to try: the step itself, and then the others together.
_LENGTHS = (np.ones(1), 4.0 ** -np.arange(1, 4), 4.0 ** -np.arange(4, 12))


class Maximiser:
    """Maximises over all the parameters but one."""

    def __init__(self, target: Target, fixed: int, limits: Floats) -> None:
        self._target, (self._low, self._high) = target, limits.T
        self._free = np.delete(np.arange(len(limits)), fixed)
        #: Steps that change the log likelihood by about 1, and its inverse Hessian in those units.
        self._scales, self._inverse = np.empty(0), np.empty((0, 0))

    def climb(self, point: Floats, height: float) -> tuple[Floats, float]:
        """The top of the hill that `point` is on, and the log likelihood there."""
        for restart in range(_MAX_RESTARTS if self._free.size else 0):
            if fresh := bool(restart or not self._scales.size):
                self._rescale(point, height)
            before = height
            point, height, slope, is_scaled = self._quasi_newton(point, height)
            if slope < _STUCK_SLOPE and is_scaled:
                break
            if fresh and slope >= _STUCK_SLOPE and height - before < 0.1:
                point, height = self._simplex(point, height)
            if fresh and height - before < TOLERANCE:
                break
        return point, height

    def _quasi_newton(self, point: Floats, height: float) -> tuple[Floats, float, float, bool]:
        """The end of the ascent, its height, the slope left, and whether the scales suit it."""
        previous = step = np.zeros(self._free.size)
        for _ in range(50 + 5 * self._free.size):
            gradient, held, walled, is_scaled = self._differences(point, height)
            self._inverse = bfgs_update(self._inverse, step, previous - gradient)
            step, slope = self._newton_step(gradient, held), np.abs(gradient[~held]).max(initial=0)
            if gradient @ step < _LEAST_PROMISE and slope < _LEAST_SLOPE:
                break
            if (higher := self._line_search(point, height, step)) is None:
                break
            step, previous = (higher[0] - point)[self._free] / self._scales, gradient
            point, height = higher
        return point, height, math.inf if walled else slope, is_scaled

    def _differences(self, point: Floats, height: float) -> tuple[Floats, np.ndarray, bool, bool]:
        """The gradient; the parameters that press on a bound; whether a wall is near; scaling."""
        points, rises = self._along_axes(point, height, _STEP)
        possible = rises > -1e100
        moves = np.where(possible, (points - point[self._free]) / self._scales, 0)
        rises = np.where(possible, rises, 0)
        gradient = (rises[0] - rises[1]) / np.maximum(moves[0] - moves[1], 1e-300)
        held = np.where(gradient > 0, moves[0], moves[1]) == 0
        bends = np.abs(rises.sum(axis=0)) / _STEP**2
        is_cut = moves[0] - moves[1] < 1.99 * _STEP
        is_scaled = (is_cut | ((bends > 1e-2) & (bends < 1e3))).all()
        return gradient, held, not possible.all(), bool(is_scaled)

    def _newton_step(self, gradient: Floats, held: np.ndarray) -> Floats:
        step = self._inverse @ gradient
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
            trials = np.tile(point, (lengths.size, 1))
            trials[:, self._free] += lengths[:, None] * step * self._scales
            trials = trials.clip(self._low, self._high)
            heights = self._target.log_likelihood(trials)
            if heights.max() > height:
                return trials[heights.argmax()], float(heights.max())
        return None

    def _simplex(self, point: Floats, height: float) -> tuple[Floats, float]:
        from scipy.optimize import minimize

        def moved(offset: Floats) -> Floats:
            trial = point.copy()
            trial[self._free] += offset * self._scales
            return trial.clip(self._low, self._high)

        inwards = np.where(self._high - point < point - self._low, -1.0, 1.0)[self._free]
        corners = np.r_[[0 * inwards], np.diag(inwards)]
        result = minimize(
            lambda offset: height - self._target.log_likelihood(moved(offset)[None])[0],
            corners[0],
            method="Nelder-Mead",
            options={"initial_simplex": corners, "fatol": 1e-9, "xatol": 1e-6},
        )
        return (moved(result.x), height - result.fun) if result.fun < 0 else (point, height)

    def _along_axes(self, point: Floats, height: float, length: float) -> tuple[Floats, Floats]:
        """(side, parameter): its value after a step either way, and the rise in log likelihood."""
        free, size = self._free, self._free.size
        values = point[free] + np.array([[length], [-length]]) * self._scales
        values = values.clip(self._low[free], self._high[free])
        points = np.tile(point, (2, size, 1))
        points[:, np.arange(size), free] = values
        heights = self._target.log_likelihood(points.reshape(2 * size, -1))
        return values, heights.reshape(2, size) - height

    def _rescale(self, point: Floats, height: float) -> None:
        """Start afresh, with scales measured here."""
        if not self._scales.size:
            self._scales = np.where(point == 0, 1, np.abs(point) / 8)[self._free]
        self._inverse = np.eye(self._free.size)
        for _ in range(20):
            changes = np.abs(self._along_axes(point, height, 1)[1])
            largest = np.nan_to_num(np.fmax(*np.where(changes > 1e100, np.nan, changes)), nan=1e3)
            # A parameter that does nothing here keeps its scale.
            factors = np.where(largest > 10, 0.25, np.where((largest < 0.1) & (largest > 0), 4, 1))
            if (factors == 1).all():
                break
            self._scales = self._scales * factors
