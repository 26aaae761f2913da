"""The one-dimensional estimates of all groups, in the core at once where the options allow."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .. import univariate
from ..bandwidth import FAILURES, settings_for
from ..options import Options
from ..shapes import Shape
from ..univariate.boundaries import MAX_WIDTHS, Bounds
from ..univariate.model import Model
from . import bounded
from .rows import GroupedRows
from .table import check_cells

#: Bounds are applied to about this many values at a time, which caps their scratch memory.
CELLS_AT_ONCE = 1 << 18


class Estimates:
    """Each group's bandwidth and status, and its density on request."""

    def __init__(self, rows: GroupedRows, options: Options) -> None:
        self.rows, self.options = rows, options
        self.bounds = Bounds(*options.bounds[0], options.boundary) if options.bounds else Bounds()
        self.status = rows.first_status()
        self.bandwidth = np.full(len(rows.sizes), np.nan)
        if isinstance(options.bandwidth, str):
            self._select()
        else:
            self.bandwidth[rows.sizes > 0] = options.bandwidth
        self._check_bandwidths()

    @property
    def usable(self) -> Numbers:
        """The groups that have not failed."""
        return np.flatnonzero(~np.isnan(self.bandwidth))

    def fail(self, group: Any, reason: Any) -> None:
        self.bandwidth[group], self.status[group] = np.nan, str(reason)

    def model(self, group: int | np.integer) -> Model:
        options = replace(self.options, bandwidth=float(self.bandwidth[group]))
        return univariate.Fit(self.rows.sample(group), options, reused=False).model

    def pdf(self, points: Floats) -> Floats:
        """A row of densities for each group, at points that are not NaN."""
        check_cells(len(self.bandwidth), len(points))
        (inside,) = np.nonzero(
            np.isfinite(points) & (points >= self.bounds.low) & (points <= self.bounds.high)
        )
        shared = np.where(self._is_shared(), self.bandwidth, np.nan)
        if len(inside) == len(points) and not self.options.bounds:
            table = self._sums(shared, 0, self.options.kernel.shape, points)
        else:
            table = np.zeros((len(shared), len(points)))
            table += 0 * shared[:, None]
            step = max(CELLS_AT_ONCE // (len(inside) + 100), 1)
            for first in range(0, len(shared), step):
                block = slice(first, first + step)
                table[block, inside] = self._bounded(shared[block], first, points[inside])
        for group in np.flatnonzero(np.isnan(shared) & ~np.isnan(self.bandwidth)):
            table[group] = self.model(group).pdf(points)
        return table

    def _is_shared(self) -> Any:
        """Which groups the core estimates together. The others need a model each."""
        options, width = self.options, self.bounds.high - self.bounds.low
        if options.adaptive or options.bias_correction:
            return False
        if self.bounds.boundary != "linear":
            return True
        # A compact kernel's normalising integral follows the kinks of each group's own rows.
        return (
            not options.kernel.compact and 2 * options.kernel.shape.reach * self.bandwidth < width
        )

    def _bounded(self, h: Floats, first: int, points: Floats) -> Floats:
        kernel, sums = self.options.kernel, partial(self._sums, h, first)
        if self.bounds.boundary is None or np.isnan(h).all():
            return sums(kernel.shape, points)
        rule = bounded.linear if self.bounds.boundary == "linear" else bounded.folded
        return rule(sums, kernel, h, self.bounds, points)

    def _sums(self, h: Floats, first: int, shape: Shape, points: Floats) -> Floats:
        """`bounded.GroupSums` for the groups from `first` on."""
        if points.ndim == 1 and not primitives("kde").is_increasing(points):
            order = np.argsort(points)
            return self._sums(h, first, shape, np.nan_to_num(points[order]))[:, np.argsort(order)]
        rows, kernel = self.rows, self.options.kernel
        starts = rows.starts[first : first + len(h) + 1]
        core = primitives("scale")
        table = core.group_densities(rows.values, rows.weights, starts, shape.packed, h, points)
        if shape is kernel.shape and not kernel.signed:
            np.abs(table, out=table)  # rounding can leave a zero just negative
        return table

    def _select(self) -> None:
        rows, options, settings = self.rows, self.options, settings_for(self.options)
        if options.adaptive or options.bias_correction or isinstance(rows.effective_size, str):
            return self._select_one_by_one()
        self.bandwidth, failures = primitives("scale").group_bandwidths(
            rows.values, rows.weights, rows.starts, rows.effective_size, settings
        )
        for failure in np.unique(failures[failures > 0]):
            self.fail(failures == failure, FAILURES[failure])

    def _select_one_by_one(self) -> None:
        for group in np.flatnonzero(self.rows.sizes):
            try:
                selection = univariate.select(self.rows.sample(group), self.options)
                self.bandwidth[group] = selection.bandwidth
            except ValueError as error:
                self.fail(group, error)

    def _check_bandwidths(self) -> None:
        """A given bandwidth that cannot be used is an error; a chosen one fails only its group."""
        h, width = self.bandwidth, self.bounds.high - self.bounds.low
        widest = 2 * h if self.options.adaptive else h
        for group in np.flatnonzero((h < 1e-306) | (h > 1e306) | (widest > MAX_WIDTHS * width)):
            try:
                self.model(group)
            except ValueError as error:
                if not isinstance(self.options.bandwidth, str):
                    raise
                self.fail(group, error)
