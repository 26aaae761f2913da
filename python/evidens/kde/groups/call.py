"""The public call for many groups."""

from typing import Any, Unpack

from numpy.typing import ArrayLike

from ..._support.arrays import as_numbers, column_names
from ..options import DensityOptions, prepare
from .estimates import Estimates
from .labels import read_groups
from .points import shared_curves
from .rows import arrange_rows
from .table import DensityTable


def density_by_group(
    data: ArrayLike, groups: Any, points: Any = None, **options: Unpack[DensityOptions]
) -> DensityTable:
    """Estimate one density for each group of rows, on shared points.

    Each row of the result is what `density` gives for that group alone. A group that cannot be
    estimated gets NaN and a status that says why.

    Args:
        data: Observations, ``(n,)`` or ``(n, d)``, in any order.
        groups: A label for each row, of any hashable type; several columns, in a frame or a
            list, give tuples. The rows whose label is missing form one group.
        points: As for `density`. A count or ``None`` covers all the groups.
        **options: As for `KDE`. A selector and `effective_size` apply to each group.

    Returns:
        The labels in order, the points, and each group's densities, bandwidth and status.
    """
    values = as_numbers(data, "data")
    # The rows of different groups are not one chain, so only a number can be checked on them all.
    chained = isinstance(size := options.get("effective_size"), str) and size == "autocorrelation"
    checked: Any = {**options, "effective_size": None if chained else size}
    whole, settings = prepare(values, **checked)
    grouping = read_groups(groups, len(values))
    rows = arrange_rows(values, grouping, whole, options)
    at: Any
    if whole.dimensions == 1:
        estimates = Estimates(rows, settings)
        at, table = shared_curves(estimates, points)
        bandwidths, status = estimates.bandwidth, estimates.status
    else:
        from .grids import shared_grids

        at, table, bandwidths, status = shared_grids(rows, settings, points)
    names = column_names(data)
    return DensityTable(grouping.labels, at, table, bandwidths, status, rows.sizes, names)
