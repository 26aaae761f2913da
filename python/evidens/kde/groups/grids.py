"""The groups' densities in two or three dimensions, on shared axes."""

import math
from typing import Any

import numpy as np

from ..._support.checks import check_choice
from ..._support.types import Floats, Numbers
from ..multivariate import Fit
from ..multivariate.grids import read_requests
from ..multivariate.selection import METHODS
from ..options import Options
from .points import refined
from .rows import GroupedRows
from .table import check_cells

#: The most points along a default axis, by dimension.
MOST_POINTS = {2: 1024, 3: 160}
#: A shared axis may be this much coarser than a group's own.
_SLACK = 1.5


def shared_grids(
    rows: GroupedRows, options: Options, points: Any
) -> tuple[tuple[Floats, ...], Floats, Floats, Numbers]:
    """The axes, and each group's densities, bandwidths and status."""
    requests = read_requests(points, rows.values.shape[1])
    if isinstance(options.bandwidth, str):
        check_choice(options.bandwidth, "the bandwidth selector in several dimensions", METHODS)
    status, fits = rows.first_status(), {}
    bandwidths = np.full((len(status), len(requests)), np.nan)
    for group in np.flatnonzero(rows.sizes):
        try:
            fits[group] = Fit(rows.sample(group), options)
            bandwidths[group] = fits[group].bandwidth
        except ValueError as error:
            if not options.selects:
                raise
            status[group] = str(error)
    if fits:
        own = [fit.axes(requests) for fit in fits.values()]
    else:
        own = [tuple(np.stack(rows.extents, axis=2)[rows.sizes.argmax()])]
    axes = tuple(
        _shared_axis(request, [each[axis] for each in own], MOST_POINTS[len(requests)])
        for axis, request in enumerate(requests)
    )
    check_cells(len(status), math.prod(map(len, axes)))
    table = np.full((len(status), *map(len, axes)), np.nan)
    for group, fit in fits.items():
        table[group] = fit.grid(axes).values
    return axes, table, bandwidths, status


def _shared_axis(request: Any, own: list[Floats], most: int) -> Floats:
    """One axis that is nearly as fine as each group's own, where that lies; even if it can be."""
    if isinstance(request, np.ndarray):
        return request
    low, high = min(float(axis[0]) for axis in own), max(float(axis[-1]) for axis in own)
    if request is not None or not low < high:
        return np.linspace(low, high, request or 2)
    finest = [float(np.median(np.diff(axis))) for axis in own]
    if (steps := (high - low) / (_SLACK * min(finest))) < most / 2:
        return np.linspace(low, high, max(math.ceil(steps) + 1, *map(len, own)))
    points = np.array([-np.inf, np.inf])
    for axis in (own[index] for index in np.argsort(finest)):
        # A long step multiplies the density at its ends, so points step away from each group.
        away = (axis[-1] - axis[0]) * np.array([0.05, 0.25, 1])
        axis = np.unique(np.r_[axis[0] - away, axis, axis[-1] + away].clip(low, high))
        points = refined(points, axis, _SLACK * np.gradient(axis))
    return points[np.linspace(1, len(points) - 2, min(len(points) - 2, most)).round().astype(int)]
