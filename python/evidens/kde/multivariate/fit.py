"""A fitted density in several dimensions."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.arrays import as_floats, column_names, read_only
from ..._support.log_weights import quantile_rows
from ..._support.types import Floats
from ..curve import Curve
from ..options import Options
from ..sample import Sample
from ..univariate.criteria import MOST_REFITS
from . import draws, estimators, factors, grids, slices
from .box import Box
from .masses import Masses
from .modes import highest_point
from .radial import radial
from .rows import Rows
from .selection import Selection, select


def density(sample: Sample, options: Options, points: Any) -> Curve:
    """The density on a grid."""
    grids.read_requests(points, sample.dimensions)  # so that a mistake costs no selection
    return Fit(sample, options).grid(points)


@dataclass(frozen=True, eq=False, repr=False)
class CoarseCurve(Curve):
    """A density on a grid too coarse for the trapezoid rule."""

    covered: float = 1.0

    @property
    def mass(self) -> float:
        """The probability within the box that the points span."""
        return self.covered


class Fit:
    """What `evidens.KDE` does for d > 1. Threads may share it."""

    def __init__(self, sample: Sample, options: Options) -> None:
        d = sample.dimensions
        self._sample, self._options, self._rows = sample, options, Rows.of_sample(sample)
        self._kernel, self._box = radial(options.kernel, d), Box.of(options)
        self.selection: Selection | None = None
        if options.bandwidth_matrix is not None:
            self._factor = factors.from_matrix(options.bandwidth_matrix, d)
            self.bandwidth_matrix = read_only(np.array(options.bandwidth_matrix, dtype=np.float64))
        elif isinstance(options.bandwidth, str):
            self.selection = select(sample, options)
            self._factor = self.selection.factor
            self.bandwidth_matrix = read_only(self.selection.bandwidth_matrix.copy())
        else:
            self._factor = factors.from_scales(options.bandwidth, d)
        self._estimator = estimators.build(self._rows, self._factor, options)

    @cached_property
    def bandwidth(self) -> Floats:
        return read_only(factors.axis_scales(self._factor))

    @cached_property
    def bandwidth_matrix(self) -> Floats:
        return read_only(factors.to_matrix(self._factor))

    @property
    def options(self) -> Options:
        """The options with the bandwidth settled, from which an identical fit can be made."""
        options = self._options
        if options.bandwidth_matrix is not None or factors.fits_matrix(self._factor):
            return replace(options, bandwidth="auto", bandwidth_matrix=self.bandwidth_matrix)
        if isinstance(options.bandwidth, str):
            return options
        return replace(options, bandwidth=self.bandwidth)

    @cached_property
    def log_mass(self) -> float:
        """The log of the constant that the estimate is divided by, to give it unit mass."""
        return self._masses.log_total()

    def pdf(self, x: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def logpdf(self, x: Any) -> Any:
        points = self._read_points(x)
        logs = self._log_density(points.reshape(-1, points.shape[-1]))
        return logs.reshape(points.shape[:-1])[()]

    def loo_logpdf(self) -> Floats:
        rows = self._rows
        if len(rows) < 2:
            raise ValueError("leaving one out needs at least two observations with weight")
        if not self._estimator.normalised and len(rows) <= MOST_REFITS and rows.dimensions <= 3:
            return np.array([self._without(row).logpdf(x) for row, x in enumerate(rows.values)])
        logs = self._estimator.log_density(rows.values, skip=np.arange(len(rows)))
        return logs - rows.log_rest() - self.log_mass

    def axes(self, requests: list[Any]) -> tuple[Floats, ...]:
        """The axes for what `grids.read_requests` returned."""
        return grids.grid_axes(requests, self._rows, self._factor, self._kernel, self._options)

    def grid(self, points: Any = None) -> Curve:
        requests = grids.read_requests(points, self._rows.dimensions)
        axes = self.axes(requests)
        values, names = self._on_grid(axes), self._sample.names
        parts = axes, values, self.bandwidth, self.bandwidth_matrix, self.selection, names
        given = all(isinstance(each, np.ndarray) for each in requests)
        if given or not values.size or self._masses.resolved_by(axes):
            return Curve(*parts)
        low, high = np.array([(axis.min(), axis.max()) for axis in axes]).T
        lost = self._masses.outside(Box(low, high)) * math.exp(-self.log_mass)
        return CoarseCurve(*parts, covered=max(1 - lost, 0.0))

    def sample(self, size: int, generator: "np.random.Generator") -> Floats:
        weights = None if self._estimator.normalised else self._even_draws[1]
        ceiling = 1.0 if weights is None else max(1.1 * len(weights) * weights.max(), 1)
        return draws.random_draws(
            self._estimator, self._rows, self._kernel, size, generator, ceiling
        )

    def mode(self) -> Floats:
        root = self._factor * self._kernel.deviation
        # A flat kernel has no slope to climb, so its search starts from draws instead of rows.
        starts = Rows.of(self._even_draws[0]) if self._kernel.flat else self._rows
        return highest_point(self._estimator, starts, root, self._box)

    def levels(self, masses: Floats) -> Floats:
        """The heights above which the density holds each of `masses`."""
        points, weights = self._even_draws
        logs = self._log_density(points, rough=True)
        order = np.argsort(-logs)
        return np.exp(logs[order[quantile_rows(weights[order], masses)]])

    def mean(self) -> Floats:
        points, _ = self._moment_rows()
        return points.shares() @ points.values

    def covariance(self) -> Floats:
        units, scaled = self._scaled_covariance()
        with np.errstate(over="ignore"):
            return scaled * units * units[:, None]

    def std(self) -> Floats:
        units, scaled = self._scaled_covariance()
        return units * np.sqrt(scaled.diagonal())

    def marginal(self, axes: Any) -> tuple[Sample, Options]:
        return slices.marginal(self._sample, self._options, self._factor, axes)

    def conditional(self, given: Any) -> tuple[Sample, Options]:
        return slices.conditional(self._sample, self._options, self._factor, given)

    @cached_property
    def _even_draws(self) -> tuple[Floats, Floats]:
        parts = self._estimator, self._rows, self._kernel, self._box, self.bandwidth
        return next(draws.even_draws(*parts))

    @property
    def _masses(self) -> Masses:
        return Masses(self._estimator, self._rows, self._factor, self._kernel, self._box)

    def _moment_rows(self) -> tuple[Rows, Floats]:
        """Rows, and the root of a covariance about each, with the estimate's first two moments."""
        if self._box is None and self._estimator.normalised:
            return self._rows, self._factor * self._kernel.deviation
        return Rows.of(*self._even_draws), np.zeros_like(self._factor)

    def _scaled_covariance(self) -> tuple[Floats, Floats]:
        """A unit for each axis, and the covariance in those units, where it cannot overflow."""
        points, root = self._moment_rows()
        units = np.maximum(points.high / 2 - points.low / 2, self.bandwidth)
        scaled = (points.values / 2 - points.middle() / 2) / (units / 2)
        between = np.cov(scaled.T, aweights=points.weights, ddof=0)
        return units, between + factors.to_matrix(root / units[:, None])

    def _without(self, row: int) -> "Fit":
        rest = self._rows.take(np.delete(np.arange(len(self._rows)), row))
        fit = copy.copy(self)
        fit._rows, fit._estimator = rest, estimators.build(rest, self._factor, self._options)
        for name in ("_even_draws", "log_mass"):
            vars(fit).pop(name, None)
        return fit

    def _read_points(self, x: Any) -> Floats:
        points, d = as_floats(x, "x"), self._rows.dimensions
        if points.shape[-1:] != (d,):
            hint = "; if it is (d, m), pass x.T" if points.ndim == 2 and len(points) == d else ""
            raise ValueError(
                f"x must have shape ({d},) or (..., {d}), one row a point; got {points.shape}{hint}"
            )
        names, given = self._sample.names, column_names(x) if points.ndim == 2 else None
        if names and given and given != names and sorted(given) == sorted(set(names)):
            return points[:, [given.index(name) for name in names]]
        return points

    def _log_density(self, points: Floats, rough: bool = False) -> Floats:
        if np.isfinite(points).all():
            inside = None if self._box is None else self._box.contains(points)
        elif np.isnan(points).any():
            raise ValueError("x contains NaN or missing values; remove or fill them")
        else:
            finite = np.asarray(np.isfinite(points).all(axis=1))
            inside = finite if self._box is None else finite & self._box.contains(points)
        if inside is None or inside.all():
            return self._estimator.log_density(points, rough) - self.log_mass
        logs = np.full(len(points), -np.inf)
        logs[inside] = self._estimator.log_density(points[inside], rough) - self.log_mass
        return logs

    def _on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        if not all(map(len, axes)):
            return np.empty([len(axis) for axis in axes])
        inner = axes
        if (box := self._box) is not None:
            inner = tuple(map(np.clip, axes, box.low, box.high))
        if all((axis[1:] > axis[:-1]).all() for axis in inner):
            values = self._estimator.grid_sums(inner)
        else:
            ascending, places = zip(
                *(np.unique(x, return_inverse=True) for x in inner), strict=True
            )
            values = self._estimator.grid_sums(ascending)[np.ix_(*places)]
        for k in () if box is None else box.axes:
            np.moveaxis(values, k, 0)[inner[k] != axes[k]] = 0
        log_unit = self._estimator.log_height - self.log_mass
        if abs(log_unit) < 700:
            return np.multiply(values, math.exp(log_unit), out=values)
        with np.errstate(over="ignore", divide="ignore"):
            return np.exp(np.log(values) + log_unit)
