"""The one-dimensional estimates of all groups, in the core at once where the options allow."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .. import univariate
from ..bandwidth.selectors import FAILURES, settings_for
from ..options import Options
from ..univariate.boundaries import MAX_WIDTHS, Bounds
from ..univariate.model import Model
from .rows import GroupedRows
from .table import check_cells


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
        options = self.options
        if options.adaptive or options.bias_correction or options.bounds:
            return self._one_by_one(points)
        inside = np.isfinite(points)
        if inside.all():
            return self._plain(points)
        table = np.zeros((len(self.bandwidth), len(points))) * self.bandwidth[:, None]
        table[:, inside] = self._plain(points[inside])
        return table

    def _plain(self, points: Floats) -> Floats:
        order = None if primitives("kde").is_increasing(points) else np.argsort(points)
        rows, kernel = self.rows, self.options.kernel
        table = primitives("scale").group_densities(
            rows.values,
            rows.weights,
            rows.starts,
            kernel.shape.packed,
            self.bandwidth,
            points if order is None else points[order],
        )
        if not kernel.signed:
            np.maximum(table, 0, out=table)
        return table if order is None else table[:, np.argsort(order)]

    def _one_by_one(self, points: Floats) -> Floats:
        table = np.full((len(self.bandwidth), len(points)), np.nan)
        for group in self.usable:
            table[group] = self.model(group).pdf(points)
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
