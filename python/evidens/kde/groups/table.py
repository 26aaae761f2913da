"""The densities of many groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._support.display import html_columns
from ..._support.types import Floats, Numbers
from ..curve import Curve
from .labels import lookup_key

OK = "ok"
#: Most numbers in a table: 4 GB.
MAX_CELLS = 1 << 29


def check_cells(groups: int, points: int) -> None:
    """Refuse a table past the limit."""
    if groups * points > MAX_CELLS:
        raise ValueError(
            f"{groups:,} groups on {points:,} points make {groups * points:,} values, past the "
            f"limit of {MAX_CELLS:,}; give fewer points, or pass some groups at a time"
        )


@dataclass(frozen=True, eq=False, repr=False)
class DensityTable:
    """One density for each group, on shared points. ``table[label]`` is one group's `Curve`.

    Attributes:
        labels: The groups, sorted. The rows whose label is missing form the last one.
        points: The points; for d > 1, a tuple of axes.
        values: A row of densities for each group; NaN for one that could not be estimated.
        bandwidth: Each group's h; for d > 1, one per axis.
        status: ``"ok"``, or why the group could not be estimated.
        sizes: Each group's number of rows, not counting those missing or of no weight.
        names: The names of the data's columns, if it had any.
    """

    labels: Numbers
    points: Any
    values: Floats
    bandwidth: Floats
    status: Numbers
    sizes: Numbers
    names: tuple[str, ...] | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, label: Any) -> bool:
        return lookup_key(label) in self._rows

    def __getitem__(self, label: Any) -> Curve:
        if (row := self._rows.get(lookup_key(label))) is None:
            raise KeyError(f"no group has the label {label!r}; see table.labels")
        return Curve(self.points, self.values[row], self.bandwidth[row], names=self.names)

    @cached_property
    def _rows(self) -> dict[Any, int]:
        return {lookup_key(label): row for row, label in enumerate(self.labels)}

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.groups`; returns the axes."""
        from ... import plot

        return plot.groups(self, ax, **options)

    def _repr_html_(self) -> str:
        columns = {"label": self.labels, "rows": self.sizes, "bandwidth": self.bandwidth}
        return html_columns(repr(self), columns | {"status": self.status})

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.values.shape[1:]))
        failed = np.count_nonzero(self.status != OK)
        note = f", {failed:,} not estimated: see status" if failed else ""
        return f"DensityTable({len(self):,} groups on {size} points{note})"
