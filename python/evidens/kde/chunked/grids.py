"""The density of chunked rows in two or three dimensions: each chunk's grid, added up."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._support.types import Floats
from ..curve import Curve
from ..multivariate import Fit
from ..multivariate.grids import read_requests
from ..options import Options
from ..sample import read_sample
from ..totals import Totals
from .rows import ChunkedRows
from .sources import Chunk


def grid(rows: ChunkedRows, options: Options, points: Any) -> Curve:
    """A subsample settles the bandwidth and the axes, if they are not given."""
    requests = read_requests(points, rows.chunks.dimensions)
    given = all(isinstance(request, np.ndarray) for request in requests)
    if given and not (options.selects or options.has_linear_boundary):
        fit = Fit(read_sample([rows.totals.low, rows.totals.high]), options)
    else:
        fit = Fit(rows.whole or rows.subsample, options)
    curve = fit.grid(points)
    sums = rows.chunks.total(partial(_share_of_grid, fit.options, curve.points, rows.totals))
    if not options.has_linear_boundary:
        return replace(curve, values=sums[0])
    plain, logs = sums
    np.divide(logs, plain, out=logs, where=plain > 0)
    return replace(curve, values=plain * np.exp(logs - fit.log_mass))


def _share_of_grid(options: Options, axes: Any, whole: Totals, chunk: Chunk) -> Floats | float:
    """The chunk's part of the sums, and for a linear boundary, that times the log of its factor.

    That log is linear in the rows' mean offset from a point. So the log for all the rows is the
    mean of the chunks' logs, weighted by their plain sums.
    """
    sample, totals = chunk.read()
    if sample is None:
        return 0.0
    share = totals.share_of(whole)
    values = (fit := Fit(sample, options)).grid(axes).values
    if not options.has_linear_boundary:
        return share * values[None]
    plain = Fit(sample, replace(options, bounds=None)).grid(axes).values * (values > 0)
    logs = np.log(np.divide(values, plain, out=np.ones_like(plain), where=plain > 0))
    return share * np.stack([plain, plain * (logs + fit.log_mass)])
