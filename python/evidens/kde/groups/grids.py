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
from .rows import GroupedRows
from .table import check_cells

#: The fewest and the most points along a default axis, by dimension.
_COUNTS = {2: (128, 512), 3: (48, 96)}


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
            if options.bandwidth_matrix is not None or not isinstance(options.bandwidth, str):
                raise
            status[group] = str(error)
    axes = tuple(requests)
    if not all(isinstance(request, np.ndarray) for request in requests):
        finest = np.nanmin(bandwidths, axis=0, initial=np.inf) / (
            4 if options.kernel.compact else 1
        )
        ends = [fit.grid(2).points for fit in fits.values()] or [
            np.stack(rows.extents, axis=2)[rows.sizes.argmax()]
        ]
        axes = _axes(requests, np.min(ends, axis=(0, 2)), np.max(ends, axis=(0, 2)), finest)
    check_cells(len(status), math.prod(map(len, axes)))
    table = np.full((len(status), *map(len, axes)), np.nan)
    for group, fit in fits.items():
        table[group] = fit.grid(axes).values
    return axes, table, bandwidths, status


def _axes(requests: list[Any], lows: Floats, highs: Floats, steps: Floats) -> tuple[Floats, ...]:
    counts = np.clip((highs - lows) / steps + 2, *_COUNTS[len(requests)]).astype(int)
    return tuple(
        request if isinstance(request, np.ndarray) else np.linspace(low, high, request or count)
        for request, low, high, count in zip(requests, lows, highs, counts, strict=True)
    )
