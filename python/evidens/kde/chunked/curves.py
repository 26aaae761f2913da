"""The density of chunked rows: the usual estimate, with its sums added over the chunks."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import univariate
from ..calls import engine
from ..curve import Curve
from ..options import DensityOptions, Options, check_inside, prepare, read_options
from ..sample import read_sample
from ..univariate.grid import curve_values
from ..univariate.model import Model
from .rows import ChunkedRows, ChunkedSums
from .sources import Chunks, MappedChunks, chunks_of


def density(data: Any, points: Any, keywords: DensityOptions) -> Curve:
    """`evidens.density` for data in chunks."""
    chunks = chunks_of(data, keywords)
    options, several = read_options(keywords, chunks.dimensions), chunks.dimensions > 1
    needs_rows = options.selects or options.refines
    linear = several and options.has_linear_boundary
    if chunks.is_small and (needs_rows or linear or not chunks.data.size):
        return _in_memory(chunks, points, keywords)
    if several and options.refines:
        if isinstance(chunks, MappedChunks):
            return _in_memory(chunks, points, keywords)
        raise ValueError(
            "in several dimensions, adaptive and bias_correction need all the rows at once, and a "
            f"Dask array of over {chunks.most_copied:,} numbers is not gathered; leave them out, "
            "or pass data.compute()"
        )
    size = keywords.get("effective_size")
    stated = read_sample([0], effective_size=size)
    # A mapped array may turn out to need no sketch, and a pass for its totals alone is cheap.
    sketches = needs_rows and not (several or isinstance(chunks, MappedChunks))
    rows = ChunkedRows(
        chunks,
        stated_size=None if size is None or stated.correlated else stated.effective_size,
        correlated=stated.correlated and needs_rows,
        sketched=sketches,
    )
    check_inside(rows.described(np.empty((0, *np.shape(rows.totals.low))), None, 0, 0), options)
    if not several:
        return replace(_line(rows, options, points), names=chunks.names)
    from .grids import grid

    return replace(grid(rows, options, points), names=chunks.names)


def _in_memory(chunks: Chunks, points: Any, keywords: DensityOptions) -> Curve:
    whole = chunks.gathered()
    keywords = keywords | {"weights": whole.weights, "log_weights": whole.log_weights}
    sample, options = prepare(whole.data, **keywords)
    return engine(sample).density(replace(sample, names=chunks.names), options, points)


def _line(rows: ChunkedRows, options: Options, points: Any) -> Curve:
    selection = _select(rows, options) if options.selects else None
    h = selection.bandwidth if selection else options.bandwidth
    if options.refines:
        _check_pilot(rows, h)
    model = Model(ChunkedSums(rows), rows.totals.weight, rows.effective_size, options, h)
    return Curve(*curve_values(model, points), h, None, selection)


def _select(rows: ChunkedRows, options: Options) -> univariate.Selection:
    if rows.whole is not None:
        return univariate.select(rows.whole, options)
    selection = rows.sketch.select(rows.summarised(), options)
    if selection.rule != "minimum" or options.refines:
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
