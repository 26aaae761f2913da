"""The textbook sum of kernels, by whichever method is cheapest for the points asked."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..._support.backend import backend_name, primitives
from ..._support.types import Floats, Numbers
from . import lattices
from .factors import log_volume
from .grids import on_grid
from .radial import Profile
from .rows import Rows

#: With fewer points than this, sorting the rows costs more than a Gaussian walk saves.
_POINTS_WORTH_SORTING = 64
#: Below this share of the peak, a lattice's error is too large for a logarithm.
_LATTICE_FLOOR = 1e-4


class Estimator(Protocol):
    """A density, up to the constant that `scatter` lets one integrate."""

    #: Whether that constant is 1.
    normalised: bool
    #: The log of the unit in which `grid_sums` answers.
    log_height: float
    #: The least and greatest multiples of the bandwidth among its kernels.
    widths: tuple[float, float]

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        """At finite points; if `rough`, to 1e-4 of the peak. Point j leaves out row skip[j]."""

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        """The rough density on a grid within the bounds, over exp(log_height)."""

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats | None]:
        """Turns rows drawn by weight and draws from the kernel into draws from the density, with
        importance weights unless those are all 1."""


def grid_by_points(estimator: Estimator, axes: tuple[Floats, ...]) -> Floats:
    """`grid_sums` for an estimator that has no better way."""
    return on_grid(lambda x: np.exp(estimator.log_density(x, True) - estimator.log_height), axes)


class KernelSum:
    """sum_i w_i K_H(x - x_i). What it builds is kept, but no result depends on earlier calls."""

    normalised, widths = True, (1.0, 1.0)

    def __init__(self, rows: Rows, factor: Floats, profile: Profile) -> None:
        self.rows, self.factor, self.profile = rows, factor, profile
        self.log_height = profile.log_height - log_volume(factor)
        self._stretched = factor * profile.radius
        self._built: dict[Any, Any] = {}

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        grade, _ = self._cheapest(len(points), rough and skip is None)
        if grade is None:
            return self._walk(points, rough, skip) + self.log_height
        smoothed, strays = self._lattice(grade)
        sums = smoothed.at(points)
        if strays is not None:
            rest = np.exp(strays.log_density(points, rough) - self.log_height)
            sums += rest * (strays.rows.total / self.rows.total)
        if skip is not None:
            own = (points - self.rows.values[skip]) @ self._bulk.whitening.T
            sums -= self.rows.shares()[skip] * np.exp(-np.einsum("ij,ij->i", own, own) / 2)
        faint = np.empty(0, dtype=np.intp)
        if grade in lattices.EXACT:
            faint = np.flatnonzero(sums <= _LATTICE_FLOOR * smoothed.nodes.max())
        with np.errstate(divide="ignore"):
            # Single precision is ample for a rough value, and several times faster.
            logs = np.log(np.maximum(sums, 0, out=sums), out=sums, dtype="f4" if rough else "f8")
        if len(faint):
            logs[faint] = self._walk(points[faint], rough, None if skip is None else skip[faint])
        return np.add(logs, self.log_height, out=logs)

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        rows, profile = self.rows, self.profile
        grade, cost = self._cheapest(math.prod(map(len, axes)), True)
        reach = lattices.ROUGH[0].reach if profile.gaussian else 1.0
        if self._stamping_cost(axes, reach) < cost:
            kernel = self._stretched, profile.form, profile.power, reach
            lines = [axis.tolist() for axis in axes]
            sums = primitives("multivariate").stamp(lines, rows.values, rows.weights, *kernel)
            return sums / rows.total
        if grade is None:
            return grid_by_points(self, axes)
        smoothed, strays = self._lattice(grade)
        sums = on_grid(smoothed.at, axes)
        if strays is not None:
            sums += strays.grid_sums(axes) * (strays.rows.total / rows.total)
        return np.maximum(sums, 0, out=sums)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, None]:
        return self.rows.values.take(index, axis=0) + offsets @ self.factor.T, None

    def _once(self, key: Any, build: Callable[[], Any]) -> Any:
        key = backend_name.get(), key
        return self._built[key] if key in self._built else self._built.setdefault(key, build())

    def _walk(self, points: Numbers, rough: bool, skip: Numbers | None) -> Floats:
        rows, profile = self.rows, self.profile
        ordered = len(points) >= _POINTS_WORTH_SORTING or not profile.gaussian
        kernel = self._stretched, profile.form, profile.power, profile.series
        tree = self._once(
            ordered,
            lambda: primitives("multivariate").Tree(rows.values, rows.weights, *kernel, ordered),
        )
        # The peak is at least the heaviest row's share, and so at least 1 / n.
        return tree.log_sums(points, skip, *((1e-5, 1e-6 / len(rows)) if rough else (1e-12, 0.0)))

    @cached_property
    def _bulk(self) -> lattices.Bulk:
        return lattices.Bulk.of(self.rows, self._stretched)

    def _stamping_cost(self, axes: tuple[Floats, ...], reach: float) -> float:
        """In nanoseconds; infinite unless the axes ascend evenly."""
        spans = []
        for axis, width in zip(axes, self._stretched.diagonal().tolist(), strict=True):
            if len(axis) < 2 or not (step := float(axis[-1] - axis[0]) / (len(axis) - 1)) > 0:
                return math.inf
            if not np.abs(axis - axis[0] - step * np.arange(len(axis))).max() <= 0.01 * step:
                return math.inf
            spans.append(min(2 * reach * width / step, len(axis)))
        line = 2 + (spans.pop() + 2) * (1 if self.profile.gaussian else 0.2)
        return len(self.rows) * (10 + math.prod(spans) * line)

    def _cheapest(self, points: int, rough: bool) -> tuple[lattices.Grade | None, float]:
        """The cheapest lattice, or None for the tree, with its cost in nanoseconds."""
        size, profile = len(self.rows), self.profile
        if not profile.gaussian:
            # Only where the tree can take whole boxes does it ever beat stamping.
            boxes = profile.form == "power" and profile.power <= 1 and self.rows.dimensions == 2
            return None, 200 * size + 10 * points * math.sqrt(size) if boxes else math.inf
        if self.rows.dimensions > 3 or size * points < 4e5:
            return None, points * (50 + size)
        grades = lattices.ROUGH if rough else lattices.EXACT
        walking = size * (15.0 + points)
        if points >= _POINTS_WORTH_SORTING:
            near = self._bulk.share_within(grades[0].reach + 1)
            walking = 60 * size + points * (150 + near * size)
        plans = [(lattice, grade) for grade in grades if (lattice := self._bulk.lattice(grade))]
        if not plans:
            return None, walking
        # Judged at a typical number of points, so that a fit's calls tend to share one lattice.
        typical = size + max(points, size, 2**16)
        lattice, grade = min(
            plans, key=lambda plan: lattices.nanoseconds(plan[0], plan[1], typical)
        )
        cost = lattices.nanoseconds(lattice, grade, size + points)
        return (grade, cost) if cost < walking else (None, walking)

    def _lattice(self, grade: lattices.Grade) -> tuple[lattices.Smoothed, "KernelSum | None"]:
        """The rows on a lattice, and the sum over those that it leaves out."""

        def build() -> tuple[lattices.Smoothed, KernelSum | None]:
            lattice = self._bulk.lattice(grade)
            assert lattice is not None
            smoothed = lattices.Smoothed(self.rows, lattice, grade)
            strays = self.rows.take(smoothed.strays) if len(smoothed.strays) else None
            if strays is None or strays.total == 0:
                return smoothed, None
            return smoothed, KernelSum(strays, self.factor, self.profile)

        return self._once(grade, build)
