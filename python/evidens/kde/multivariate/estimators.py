"""The estimator that a set of options describes, built from plain sums."""

import math
from typing import Any

import numpy as np

from ..._support.types import Floats, Numbers
from ..options import Options
from .box import Box
from .factors import log_volume
from .folding import Folded
from .linear_boundary import LinearCorrected
from .radial import radial
from .rows import Rows
from .sums import Estimator, KernelSum

#: The ratio between neighbouring levels of local bandwidth.
_LEVEL_RATIO = 2**0.5
_LOG_WIDTH_LIMITS = (-math.log(8), math.log(3.99))


def build(rows: Rows, factor: Floats, options: Options) -> Estimator:
    estimator = _bounded(rows, factor, options)
    if not options.refines:
        return estimator
    d = rows.dimensions
    log_own = rows.log_shares() + radial(options.kernel, d).profile.log_height - log_volume(factor)
    log_pilot = _log_pilot(estimator, rows, log_own)
    if options.adaptive:
        # Abramson's square-root law in two dimensions: kernels then cover equal shares of the rows.
        log_widths = ((rows.shares() @ log_pilot - log_pilot) / d).clip(*_LOG_WIDTH_LIMITS)
        estimator = Adaptive(rows, factor, options, log_widths)
        # Local widths alone add more bias than they remove on smooth data, so correct it always.
        log_pilot = _log_pilot(estimator, rows, log_own - d * log_widths)
    # The ratio is nearly flat, so local bandwidths would only add a bias to it.
    inverted, log_scale = rows.reweighted(-log_pilot)
    return BiasCorrected(estimator, _bounded(inverted, factor, options), log_scale)


def _log_pilot(estimator: Estimator, rows: Rows, log_own: Any) -> Floats:
    """The density at each row, floored by its own kernel and where rough sums are only noise."""
    logs = estimator.log_density(rows.values, True)
    return np.maximum(logs, np.maximum(log_own, logs.max() + math.log(1e-5)), out=logs)


def _bounded(rows: Rows, factor: Floats, options: Options) -> Estimator:
    kernel = radial(options.kernel, rows.dimensions)
    plain = KernelSum(rows, factor, kernel.profile)
    if (box := Box.of(options)) is None:
        return plain
    if options.has_linear_boundary:
        return LinearCorrected(plain, kernel, box)
    return Folded(plain, box)


class BiasCorrected:
    """f(x) sum_i w_i K(x - x_i) / f(x_i), after Jones, Linton and Nielsen (1995)."""

    normalised = False

    def __init__(self, pilot: Estimator, ratio: Estimator, log_scale: float) -> None:
        self._pilot, self._ratio, self._log_scale = pilot, ratio, log_scale
        self.log_height = pilot.log_height + ratio.log_height + log_scale
        self.widths = min(pilot.widths[0], 1), max(pilot.widths[1], 1)

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        logs = self._pilot.log_density(points, rough, skip) + self._log_scale
        return logs + self._ratio.log_density(points, rough, skip)

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        return self._pilot.grid_sums(axes) * self._ratio.grid_sums(axes)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats]:
        points, weights = self._pilot.scatter(index, offsets)
        ratios = np.exp(self._ratio.log_density(points, True) + self._log_scale)
        return points, ratios if weights is None else ratios * weights


class Adaptive:
    """Local bandwidths, as a mixture of a few fixed sums.

    Each row is shared between the two levels about its width, so that its variance is exact.
    """

    def __init__(self, rows: Rows, factor: Floats, options: Options, log_widths: Floats) -> None:
        places = log_widths / math.log(_LEVEL_RATIO)
        self._levels = np.floor(places).astype(np.intp)
        self._upper = (_LEVEL_RATIO ** (2 * (places - self._levels)) - 1) / (_LEVEL_RATIO**2 - 1)
        self._parts: list[tuple[int, Numbers, float, Estimator]] = []
        shares = rows.shares()
        for level in range(self._levels.min(), self._levels.max() + 2):
            index = np.flatnonzero((self._levels == level) | (self._levels == level - 1))
            upper = self._upper[index]
            weights = shares[index] * np.where(self._levels[index] == level, 1 - upper, upper)
            if weights.any():
                part = Rows.of(rows.values.take(index, axis=0), weights)
                estimator = _bounded(part, factor * _LEVEL_RATIO**level, options)
                self._parts.append((level, index, math.log(part.total), estimator))
        self.normalised = all(estimator.normalised for *_, estimator in self._parts)
        self.log_height = self._parts[0][-1].log_height
        self.widths = _LEVEL_RATIO ** self._parts[0][0], _LEVEL_RATIO ** self._parts[-1][0]

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        logs = np.full(len(points), -np.inf)
        for level, index, log_share, estimator in self._parts:
            terms = estimator.log_density(points, rough)
            if skip is not None:
                own = np.flatnonzero(np.isin(self._levels[skip], (level - 1, level)))
                terms[own] = estimator.log_density(
                    points[own], rough, index.searchsorted(skip[own])
                )
            np.logaddexp(logs, terms + log_share, out=logs)
        return logs

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        sums = np.zeros([len(axis) for axis in axes])
        for *_, log_share, part in self._parts:
            sums += part.grid_sums(axes) * math.exp(log_share + part.log_height - self.log_height)
        return sums

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats | None]:
        # An offset's later digits are a uniform draw that does not bear on its size.
        levels = self._levels[index] + (offsets[:, 0] * 2**20 % 1 < self._upper[index])
        points, weights = np.empty_like(offsets), np.ones(len(index))
        for level, members, _, estimator in self._parts:
            own = np.flatnonzero(levels == level)
            points[own], part = estimator.scatter(members.searchsorted(index[own]), offsets[own])
            weights[own] = 1 if part is None else part
        return points, None if self.normalised else weights
