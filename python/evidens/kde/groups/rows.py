"""The checked rows of every group, laid end to end."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.arrays import as_numbers
from ..._support.types import Floats, Numbers
from ..options import DensityOptions
from ..sample import Sample, read_sample
from .labels import Grouping
from .table import OK


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """Group g has the rows from starts[g] up to starts[g + 1], which may be none."""

    values: Floats
    #: None if equal. Otherwise positive, and at most 1 in each group.
    weights: Floats | None
    starts: Numbers
    effective_size: Any = None

    @cached_property
    def sizes(self) -> Numbers:
        return np.diff(self.starts)

    @cached_property
    def extents(self) -> tuple[Floats, Floats]:
        """Each group's least and greatest value; NaN if it is empty."""
        low, high = np.full((2, len(self.sizes), *self.values.shape[1:]), np.nan)
        held = self.sizes > 0
        low[held] = np.minimum.reduceat(self.values, self.starts[:-1][held])
        high[held] = np.maximum.reduceat(self.values, self.starts[:-1][held])
        return low, high

    def first_status(self) -> Numbers:
        """Each group's status before any estimate is tried."""
        statuses = np.array([OK, "no data: every row is missing or has no weight"], object)
        return statuses[(self.sizes == 0).astype(np.intp)]

    def sample(self, group: int | np.integer) -> Sample:
        rows = slice(self.starts[group], self.starts[group + 1])
        weights = None if self.weights is None else self.weights[rows]
        return read_sample(self.values[rows], weights, effective_size=self.effective_size)


def arrange_rows(
    data: Numbers, grouping: Grouping, whole: Sample, options: DensityOptions
) -> GroupedRows:
    """Sort the rows by group and drop those that do not count. `whole` has passed the checks.

    Weights are scaled within each group, so no group's can underflow beside another's.
    """
    columns = [grouping.arranged(column) for column in data.reshape(len(data), -1).T]
    values = columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
    firsts, sizes = np.cumsum(grouping.sizes) - grouping.sizes, grouping.sizes
    counted: Any = True
    if whole.kept is not None:
        counted = ~np.isnan(values.reshape(len(values), -1)).any(axis=1)
    weights = None
    if whole.weights is not None:
        in_logs = options.get("weights") is None
        given = options.get("log_weights") if in_logs else options.get("weights")
        weights = grouping.arranged(as_numbers(given, "weights"))
        nothing = -np.inf if in_logs else 0.0
        if counted is not True:
            weights[~counted] = nothing
        largest = np.maximum.reduceat(weights, firsts)
        largest = np.repeat(np.where(largest > nothing, largest, 1), sizes)
        weights = np.exp(weights - largest) if in_logs else np.divide(weights, largest, out=weights)
        counted = weights > 0
    if not np.all(counted):
        sizes = np.add.reduceat(counted, firsts, dtype=np.int64)
        values, weights = values[counted], None if weights is None else weights[counted]
    return GroupedRows(
        values, weights, np.append(0, np.cumsum(sizes)), options.get("effective_size")
    )
