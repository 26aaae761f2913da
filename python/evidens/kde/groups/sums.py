"""Kernel sums of many groups in one call to the core."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import runs
from ..._support.types import Floats, Numbers
from ..kernels import Kernel
from ..shapes import Shape
from .rows import GroupedRows


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Each group's weighted mean of S((point - x) / h), over h. NaN where its h is."""

    rows: GroupedRows
    kernel: Kernel
    h: Floats

    def at(self, shape: Shape, points: Floats) -> Floats:
        """A row for each group, at shared points in any order."""
        if not primitives("kde").is_increasing(points):
            order = np.argsort(points)
            return self.at(shape, np.nan_to_num(points[order]))[:, np.argsort(order)]
        return self._sums(shape, points, None).reshape(len(self.h), len(points))

    def at_own(self, shape: Shape, points: Floats, owners: Numbers) -> Floats:
        """One sum at each point, for the group that owns it. Both are in order."""
        return self._sums(shape, points, owners.searchsorted(np.arange(len(self.h) + 1)))

    def blocks(self, costs: Numbers, budget: int) -> Iterator[tuple[slice, "GroupSums"]]:
        """Runs of groups whose costs add up to about the budget."""
        for groups in runs(np.cumsum(costs) // budget):
            rows = replace(self.rows, starts=self.rows.starts[groups.start : groups.stop + 1])
            yield groups, GroupSums(rows, self.kernel, self.h[groups])

    def _sums(self, shape: Shape, points: Floats, point_starts: Numbers | None) -> Floats:
        rows = self.rows
        sums = primitives("scale").group_densities(
            rows.values, rows.weights, rows.starts, shape.packed, self.h, points, point_starts
        )
        if shape is self.kernel.shape and not self.kernel.signed:
            np.abs(sums, out=sums)  # rounding can leave a zero just negative
        return sums
