"""The one-dimensional estimates of all groups, in the core at once where the options allow."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .. import univariate
from ..bandwidth import FAILURES, settings_for
from ..options import Options
from ..univariate.boundaries import MAX_WIDTHS, Bounds
from ..univariate.mesh import FEW_VALUES
from ..univariate.model import Model
from ..univariate.smooth import LEAST_BANDWIDTH, MOST_BANDWIDTH, unit_margin
from . import bounded
from .rows import GroupedRows
from .sums import GroupSums
from .table import check_cells

#: Bounds are applied to about this many values at a time, which caps their scratch memory.
CELLS_AT_ONCE = 1 << 17


class Estimates:
    """Each group's bandwidth and status, and its density on request."""

    def __init__(self, rows: GroupedRows, options: Options) -> None:
        self.rows, self.options = rows, options
        self.bounds = Bounds.of(options)
        #: Kept, since they choose the points before they are evaluated there.
        self._adaptive_models: dict[Any, Model] = {}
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
        if (model := self._adaptive_models.get(group)) is None:
            options = replace(self.options, bandwidth=float(self.bandwidth[group]))
            model = univariate.Fit(self.rows.sample(group), options, reused=False).model
            if options.adaptive:
                self._adaptive_models[group] = model
        return model

    def extent(self) -> tuple[float, float]:
        """From the lowest end of any group's own curve to the highest."""
        groups, (low, high) = self.usable, self.rows.extents
        if not len(groups):
            return float(np.nanmin(low)), float(np.nanmax(high))
        if self.options.adaptive:
            low, high = np.array([self.model(group).extent() for group in groups]).T
            return float(low.min()), float(high.max())
        with np.errstate(over="ignore"):
            margin = unit_margin(self.options.kernel) * self.bandwidth[groups]
            return float((low[groups] - margin).min()), float((high[groups] + margin).max())

    def pdf(self, points: Floats) -> Floats:
        """A row of densities for each group, at points that are not NaN."""
        check_cells(len(self.bandwidth), len(points))
        shared = np.where(self._is_shared(), self.bandwidth, np.nan)
        table = self._shared_pdf(GroupSums(self.rows, self.options.kernel, shared), points)
        for group in np.flatnonzero(np.isnan(shared) & ~np.isnan(self.bandwidth)):
            table[group] = self.model(group).pdf(points)
        return table

    def _is_shared(self) -> Any:
        """Which groups the core estimates together. The others need a model each."""
        if self.options.refines:
            return False
        return not self._follows_kinks or self.rows.sizes <= FEW_VALUES

    @property
    def _follows_kinks(self) -> bool:
        """Whether the normalising integral of a short group has a panel for each of its rows."""
        return self.bounds.boundary == "linear" and self.options.kernel.compact

    def _shared_pdf(self, sums: GroupSums, points: Floats) -> Floats:
        bounds, shape = self.bounds, self.options.kernel.shape
        (inside,) = np.nonzero(
            np.isfinite(points) & (points >= bounds.low) & (points <= bounds.high)
        )
        if len(inside) == len(points) and bounds.boundary is None:
            return sums.at(shape, points)
        table = np.zeros((len(sums.h), len(points)))
        table[np.isnan(sums.h)] = np.nan
        columns = slice(None) if len(inside) == len(points) else inside
        costs = len(inside) + 100 + 4 * self._follows_kinks * self.rows.sizes
        rule = bounded.linear if bounds.boundary == "linear" else bounded.folded
        for groups, block in sums.blocks(costs, CELLS_AT_ONCE):
            if bounds.boundary is None:
                table[groups, columns] = block.at(shape, points[inside])
            elif not np.isnan(block.h).all():
                table[groups, columns] = rule(block, bounds, points[inside])
        return table

    def _select(self) -> None:
        rows, options, settings = self.rows, self.options, settings_for(self.options)
        if options.refines or isinstance(rows.effective_size, str):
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
        extreme = (h < LEAST_BANDWIDTH) | (h > MOST_BANDWIDTH)
        widest = 2 * h if self.options.adaptive else h
        for group in np.flatnonzero(extreme | (widest > MAX_WIDTHS * width)):
            try:
                self.model(group)
            except ValueError as error:
                if not isinstance(self.options.bandwidth, str):
                    raise
                self.fail(group, error)
