"""Log densities that come without a prior, and bounds on their parameters."""

import math
from typing import Any

import numpy as np

from .._support.types import Floats
from ..kde.options import read_options
from ..sampling.priors import GaussianPrior
from ..sampling.target import Target


def bare_target(function: Any, dim: int, vectorized: bool) -> Target:
    """A target whose white coordinates are the parameters, for its checked, batched calls."""
    return Target(function, GaussianPrior(np.zeros(dim), std=1.0), vectorized)


def read_bounds(bounds: Any, dim: int) -> Floats:
    """A (dim, 2) array, infinite at an open end."""
    pairs = read_options({"bounds": bounds}, dim).bounds
    return np.array(pairs or [(-np.inf, np.inf)] * dim)


class Box:
    """Maps bounded parameters to the whole line: by a log for one bound, a logit for two."""

    def __init__(self, limits: Floats) -> None:
        self.low, self.high = limits.T
        self.bounded = np.flatnonzero(np.isfinite(limits).any(axis=1)).tolist()

    def unbound(self, points: Floats) -> Floats:
        """The free coordinates of each point."""
        free = points.copy() if self.bounded else points
        for i in self.bounded:
            x, low, high = points[..., i], self.low[i], self.high[i]
            if (outside := (x < low) | (x > high)).any():
                raise ValueError(f"draws holds {x[outside][0]:g}, outside the bounds; widen them")
            x = self._inside(x, i)
            above = np.log(x - low) if low > -np.inf else 0
            free[..., i] = above - (np.log(high - x) if high < np.inf else 0)
        return free

    def _inside(self, x: Floats, i: int) -> Floats:
        return np.clip(x, np.nextafter(self.low[i], np.inf), np.nextafter(self.high[i], -np.inf))

    def bound(self, free: Floats) -> tuple[Floats, Floats]:
        """The points, and the log of the map's Jacobian determinant at each."""
        points, log_jacobian = free.copy() if self.bounded else free, np.zeros(len(free))
        for i in self.bounded:
            u, low, high = np.clip(free[:, i], -700, 700), self.low[i], self.high[i]
            if high == np.inf:
                x, log_slope = low + np.exp(u), u
            elif low == -np.inf:
                x, log_slope = high - np.exp(-u), -u
            else:
                odds = np.exp(-np.abs(u))
                gap = (high - low) * odds / (1 + odds)
                x = np.where(u < 0, low + gap, high - gap)
                log_slope = math.log(high - low) - np.abs(u) - 2 * np.log1p(odds)
            points[:, i] = self._inside(x, i)
            log_jacobian += log_slope
        return points, log_jacobian
