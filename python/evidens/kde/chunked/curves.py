"""The density of chunked rows: the usual estimate, with its sums added over the chunks."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._support.types import Floats
from .. import univariate
from ..calls import engine
from ..curve import Curve
from ..options import DensityOptions, Options, check_inside, prepare, read_options
from ..sample import read_sample
from ..totals import Totals
from ..univariate.grid import curve_values
from ..univariate.model import Model
from .rows import ChunkedRows, ChunkedSums
from .sources import Chunk, Chunks, MappedChunks, chunks_of


def density(data: Any, points: Any, keywords: DensityOptions) -> Curve:
    """`evidens.density` for data in chunks."""
    chunks = chunks_of(data, keywords)
    options = read_options(keywords, chunks.dimensions)
    obstacle = _needs_every_row(options, keywords, chunks.dimensions)
    selects = isinstance(options.bandwidth, str) and options.bandwidth_matrix is None
    refines = options.adaptive or options.bias_correction
    if chunks.is_small and (selects or refines or obstacle or not chunks.data.size):
        return _in_memory(chunks, points, keywords)
    if obstacle and isinstance(chunks, MappedChunks):
        return _in_memory(chunks, points, keywords)
    if obstacle:
        raise ValueError(
            f"{obstacle} needs all the rows at once, and a Dask array of over "
            f"{chunks.most_copied:,} numbers is not gathered; leave it out, or pass data.compute()"
        )
    size = keywords.get("effective_size")
    stated = None if size is None else read_sample([0], effective_size=size).effective_size
    # A mapped array may turn out to need no sketch, and a pass for its totals alone is cheap.
    sketched = (selects or refines) and not isinstance(chunks, MappedChunks)
    rows = ChunkedRows(chunks, stated, sketched and chunks.dimensions == 1)
    check_inside(rows.described(np.empty((0, *np.shape(rows.totals.low))), None, 0, 0), options)
    curve = (_line if chunks.dimensions == 1 else _grid)(rows, options, points)
    return replace(curve, names=chunks.names)


def _needs_every_row(options: Options, keywords: DensityOptions, dimensions: int) -> str | None:
    """The option, if any, that cannot be had from sums over chunks."""
    if isinstance(size := keywords.get("effective_size"), str):
        return f"effective_size={size!r}"
    if dimensions > 1 and options.bounds and options.boundary == "linear":
        return "boundary='linear' in several dimensions (unlike 'reflect')"
    if dimensions > 1 and (options.adaptive or options.bias_correction):
        return f"{'adaptive' if options.adaptive else 'bias_correction'} in several dimensions"
    return None


def _in_memory(chunks: Chunks, points: Any, keywords: DensityOptions) -> Curve:
    whole = chunks.gathered()
    keywords = keywords | {"weights": whole.weights, "log_weights": whole.log_weights}
    sample, options = prepare(whole.data, **keywords)
    return engine(sample).density(replace(sample, names=chunks.names), options, points)


def _line(rows: ChunkedRows, options: Options, points: Any) -> Curve:
    selection = _select(rows, options) if isinstance(options.bandwidth, str) else None
    h = selection.bandwidth if selection else options.bandwidth
    if options.adaptive or options.bias_correction:
        _check_pilot(rows, h)
    model = Model(ChunkedSums(rows), rows.totals.weight, rows.effective_size, options, h)
    return Curve(*curve_values(model, points), h, None, selection)


def _select(rows: ChunkedRows, options: Options) -> univariate.Selection:
    if rows.whole is not None:
        return univariate.select(rows.whole, options)
    selection = rows.sketch.select(rows.sketch.sample(rows.stated_size), options)
    if selection.rule != "minimum" or options.adaptive or options.bias_correction:
        return selection
    # The sums have no floor, so detail finer than the sketch's is judged from a subsample.
    finer = univariate.select(rows.subsample, options)
    return finer if finer.bandwidth < selection.bandwidth else selection


def _check_pilot(rows: ChunkedRows, h: float) -> None:
    if h < (resolution := rows.sketch.resolution):
        raise ValueError(
            f"adaptive and bias_correction work on a summary of data this long, and bandwidth "
            f"{h:g} is below its resolution of {resolution:g}; use at least that, or leave them out"
        )


def _grid(rows: ChunkedRows, options: Options, points: Any) -> Curve:
    from ..multivariate import Fit, grids

    requests = grids.read_requests(points, rows.chunks.dimensions)
    needs_rows = any(not isinstance(request, np.ndarray) for request in requests)
    selects = isinstance(options.bandwidth, str) and options.bandwidth_matrix is None
    if needs_rows or selects:
        fit = Fit(rows.whole or rows.subsample, options)
    else:
        fit = Fit(read_sample([rows.totals.low, rows.totals.high]), options)
    curve = fit.grid(points)
    sums = rows.chunks.total(partial(_share_of_grid, fit.options, curve.points, rows.totals))
    return replace(curve, values=sums)


def _share_of_grid(options: Options, axes: Any, whole: Totals, chunk: Chunk) -> Floats | float:
    from ..multivariate import density

    sample, totals = chunk.read()
    if sample is None:
        return 0.0
    share = totals.weight * totals.ratio_to(whole) / whole.weight
    return share * density(sample, options, axes).values
