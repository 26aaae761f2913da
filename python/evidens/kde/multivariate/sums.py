"""The textbook sum of kernels, by whichever method is cheapest for the points asked."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..._support.backend import backend_name, primitives
from ..._support.types import Floats, Numbers
from . import lattices
from .box import Box
from .factors import axis_scales, log_volume
from .grids import in_slabs
from .radial import Profile
from .rows import Rows, take_rows
from .windows import EXACT, ROUGH

#: With fewer points than this, sorting the rows costs more than a Gaussian walk saves.
_POINTS_WORTH_SORTING = 64
#: A grid may cut a Gaussian off at this many bandwidths, where it is 1e-5 of its height.
_GAUSSIAN_REACH = 4.8
#: Below this share of the peak, a lattice's error is too large for a logarithm.
_LATTICE_FLOOR = 1e-4
#: Nanoseconds that it takes to plan and set up the smallest lattice.
_PLANNING_COST = 1e5
#: By dimension: the nanoseconds for a row that a lattice leaves out, and a typical grid's shape.
_STRAY_COST = {2: 200, 3: 1000}
_TYPICAL_GRID = {2: [400, 400], 3: [64, 64, 64]}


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
        """The rough density on ascending axes within the bounds, over exp(log_height)."""

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, Floats | None]:
        """Turns rows drawn by weight and draws from the kernel into draws from the density, with
        importance weights unless those are all 1."""


def grid_by_points(estimator: Estimator, axes: tuple[Floats, ...]) -> Floats:
    """`grid_sums` for an estimator that has no better way."""

    def slab_sums(lines: tuple[Floats, ...]) -> Floats:
        mesh = np.stack(np.meshgrid(*lines, indexing="ij", copy=False), axis=-1)
        logs = estimator.log_density(mesh.reshape(-1, len(lines)), True)
        return np.exp(logs - estimator.log_height).reshape(mesh.shape[:-1])

    return in_slabs(slab_sums, axes)


class KernelSum:
    """sum_i w_i K_H(x - x_i). What it builds is kept, but no result depends on earlier calls."""

    normalised, widths = True, (1.0, 1.0)

    def __init__(self, rows: Rows, factor: Floats, profile: Profile) -> None:
        self.rows, self.factor, self.profile = rows, factor, profile
        self.log_height = profile.log_height - log_volume(factor)
        self._stretched = factor * profile.radius
        #: Where a grid may cut the stretched kernel off.
        self._reach = _GAUSSIAN_REACH if profile.gaussian else 1.0
        self._built: dict[Any, Any] = {}

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        plan = self._plan_for_points(len(points), rough and skip is None)
        if plan is None:
            return self.walk(points, rough, skip)[0]
        smoothed, strays = self._on_lattice(plan)
        sums = smoothed.at(points)
        if strays is not None:
            rest = np.exp(strays.log_density(points, rough) - self.log_height)
            sums += rest * (strays.rows.total / self.rows.total)
        if skip is not None:
            own = (points - self.rows.values[skip]) @ self._planner.whitening.T
            sums -= self.rows.shares()[skip] * np.exp(-np.einsum("ij,ij->i", own, own) / 2)
        faint = np.empty(0, dtype=np.intp)
        if plan.window in EXACT:
            faint = np.flatnonzero(sums <= _LATTICE_FLOOR * smoothed.peak)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Single precision is ample for a rough value, and several times faster.
            logs = np.log(sums, out=sums, dtype="f4" if rough else "f8")
        logs += self.log_height
        if len(faint):
            logs[faint], _ = self.walk(points[faint], rough, None if skip is None else skip[faint])
        return logs

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        rows, profile, sizes = self.rows, self.profile, [len(axis) for axis in axes]
        stamping = self._stamping_cost(axes)
        if profile.gaussian and stamping > _PLANNING_COST:
            sums = self._grid_from_lattice(axes, stamping)
            return self._stamp(axes) if sums is None else sums
        # Only where the tree can take whole boxes does it ever beat stamping.
        boxes = profile.form == "power" and profile.power <= 1 and rows.dimensions == 2
        if boxes and 200 * len(rows) + 10 * math.prod(sizes) * math.sqrt(len(rows)) < stamping:
            return grid_by_points(self, axes)
        return self._stamp(axes)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, None]:
        return take_rows(self.rows.values, index) + offsets @ self.factor.T, None

    def walk(
        self, points: Numbers, rough: bool, skip: Numbers | None, directions: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """By the tree: the log density, and the rows' mean offset along each point's direction."""
        rows, profile = self.rows, self.profile
        ordered = len(points) >= _POINTS_WORTH_SORTING or not profile.gaussian
        kernel = self._stretched, profile.form, profile.power, profile.series
        tree = self._once(
            ordered,
            lambda: primitives("multivariate").Tree(rows.values, rows.weights, *kernel, ordered),
        )
        # The peak is at least the heaviest row's share, and so at least 1 / n.
        accuracy = (1e-5, 1e-6 / len(rows)) if rough else (1e-12, 0.0)
        logs, offsets = tree.sums(points, skip, *accuracy, directions)
        return np.add(logs, self.log_height, out=logs), offsets

    def prefers_tree(self, points: int, rough: bool) -> bool:
        return self._plan_for_points(points, rough) is None

    def _once(self, key: Any, build: Callable[[], Any]) -> Any:
        key = backend_name.get(), key
        return self._built[key] if key in self._built else self._built.setdefault(key, build())

    def _stamp(self, axes: tuple[Floats, ...]) -> Floats:
        rows, profile = self.rows, self.profile
        kernel = self._stretched, profile.form, profile.power, self._reach
        sums = primitives("multivariate").stamp(axes, rows.values, rows.weights, *kernel)
        return sums / rows.total

    def _stamping_cost(self, axes: tuple[Floats, ...]) -> float:
        """In nanoseconds."""
        spans = []
        for axis, width in zip(axes, self._stretched.diagonal().tolist(), strict=True):
            # The middle half, as that of an uneven axis is where the rows are.
            first, last = len(axis) // 4, len(axis) * 3 // 4
            step = (float(axis[last]) - float(axis[first])) / max(last - first, 1)
            spans.append(min(2 * self._reach * width / step, len(axis)) if step > 0 else 1)
        line = 2 + (spans.pop() + 2) * (1 if self.profile.gaussian else 0.2)
        return len(self.rows) * (10 + math.prod(spans) * line)

    @cached_property
    def _planner(self) -> lattices.Planner:
        return lattices.Planner(self.rows, self._stretched)

    def _plan(self, rough: bool, low: Floats, high: Floats) -> lattices.Plan | None:
        """The best lattice for a region. It is judged on a typical grid, so that calls share it."""
        size, d = self.rows.values.shape

        def cost(plan: lattices.Plan) -> float:
            strays = (1 - plan.share) * size * _STRAY_COST[d]
            return plan.cost_on_grid(size, _TYPICAL_GRID[d]) + strays

        plans = self._planner.plans(ROUGH if rough else EXACT, low, high)
        return min(plans, key=cost, default=None)

    def _whole_plan(self, rough: bool) -> lattices.Plan | None:
        return self._once(("plan", rough), lambda: self._plan(rough, self.rows.low, self.rows.high))

    def _plan_for_points(self, points: int, rough: bool) -> lattices.Plan | None:
        """None if the tree is cheaper than any lattice."""
        size, d = self.rows.values.shape
        if not self.profile.gaussian or d > 3 or size * points < 4e5:
            return None
        if (plan := self._whole_plan(rough)) is None:
            return None
        walking = size * (15.0 + points)
        if points >= _POINTS_WORTH_SORTING:
            near = self._planner.share_within(plan.window.reach + 1)
            walking = 60 * size + points * (150 + near * size)
        return plan if plan.cost_at_points(size + points) < walking else None

    def _grid_from_lattice(self, axes: tuple[Floats, ...], stamping: float) -> Floats | None:
        """None if that would cost more than stamping. Rows beyond the grid's reach are left out."""
        rows, sizes = self.rows, [len(axis) for axis in axes]
        with np.errstate(over="ignore"):
            reach = axis_scales(self._stretched) * self._reach
            low = np.maximum(np.array([axis[0] for axis in axes]) - reach, rows.low)
            high = np.minimum(np.array([axis[-1] for axis in axes]) + reach, rows.high)
        plan = self._whole_plan(True)
        # The lattice of all the rows is kept, so if it is small it serves for any part of them.
        small = plan is not None and plan.share > 0.99 and math.prod(plan.lattice.shape) < len(rows)
        whole = small or (all(low == rows.low) and all(high == rows.high))
        plan = plan if whole else self._plan(True, low, high)
        if plan is None or plan.cost_on_grid(len(rows), sizes) > plan.share * stamping:
            return None
        if whole:
            smoothed, strays = self._on_lattice(plan)
        else:
            smoothed, strays = lattices.Smoothed(rows, plan.lattice, plan.window), None
            if plan.share < 1:
                values = take_rows(rows.values, smoothed.strays)
                strays = self._part(smoothed.strays[Box(low, high).contains(values)])
        sums = smoothed.on_grid(axes)
        if strays is not None:
            sums += strays.grid_sums(axes) * (strays.rows.total / rows.total)
        return sums

    def _on_lattice(self, plan: lattices.Plan) -> tuple[lattices.Smoothed, "KernelSum | None"]:
        """The lattice of a plan for all the rows, and the sum over those that it leaves out."""

        def build() -> tuple[lattices.Smoothed, KernelSum | None]:
            smoothed = lattices.Smoothed(self.rows, plan.lattice, plan.window)
            return smoothed, self._part(smoothed.strays)

        return self._once(plan.window, build)

    def _part(self, index: Numbers) -> "KernelSum | None":
        """The sum over some rows; None if they have no weight."""
        if not len(index) or (rows := self.rows.take(index)).total == 0:
            return None
        return KernelSum(rows, self.factor, self.profile)
