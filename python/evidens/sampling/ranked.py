"""Rank-normalised R-hat and effective sizes (Vehtari and others 2021), equal to ArviZ's.

Chains of under four draws give NaN.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from .._support.autocorrelation import lagged_products
from .._support.backend import primitives, thread_count
from .._support.types import Floats

#: Columns are taken in blocks of about this many values, which stay in the cache.
BLOCK_VALUES = 1 << 16
MAX_CACHED_SIZE = 1 << 19


def by_blocks(statistic: Callable[["Halves"], Any], draws: Floats) -> Floats:
    """The statistic, along its last axis, for each column of (chain, draw, column)."""
    width = max(1, BLOCK_VALUES // (draws.shape[0] * draws.shape[1]))

    def on_block(begin: int) -> Floats:
        with np.errstate(all="ignore"):
            return np.array(statistic(Halves(draws[..., begin : begin + width])))

    begins = range(0, draws.shape[2], width)
    if len(begins) == 1 or draws.size < 3 * BLOCK_VALUES or thread_count() == 1:
        return np.concatenate([on_block(begin) for begin in begins], axis=-1)
    pool = ThreadPoolExecutor(thread_count())
    try:
        futures = [pool.submit(copy_context().run, on_block, begin) for begin in begins]
        return np.concatenate([future.result() for future in futures], axis=-1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Halves:
    """Some columns of (chain, draw, column), with each chain split in two to show a drift."""

    def __init__(self, draws: Floats) -> None:
        chains, count, columns = draws.shape
        whole, half = np.ascontiguousarray(np.moveaxis(draws, 2, 0)), count // 2
        #: (column, value): every draw.
        self.pooled = whole.reshape(columns, -1)
        even = np.delete(whole, half, axis=2) if count % 2 else whole
        self._values = even.reshape(columns, 2 * chains, half)
        self._too_few = np.full(columns, np.nan) if half < 2 else None

    @cached_property
    def _scores(self) -> Floats:
        return _normal_scores(self._values)

    def rhat(self) -> Floats:
        """The larger of the values for the draws and for their distances from the median."""
        if self._too_few is not None:
            return self._too_few
        median = np.median(self._values.reshape(len(self._values), -1), axis=1)
        folded = _normal_scores(np.abs(self._values - median[:, None, None]))
        return np.fmax(_rhat(self._scores), _rhat(folded))

    def bulk_size(self) -> Floats:
        """The effective size of the normal scores."""
        return _effective_size(self._scores) if self._too_few is None else self._too_few

    def size_below(self, limits: Floats) -> Floats:
        """The effective size for the share of draws up to each column's limit."""
        below = self._values <= limits[:, None, None]
        return _effective_size(below.astype(float)) if self._too_few is None else self._too_few

    def mean_size(self, units: Floats) -> Floats:
        """The effective size for the mean. Columns are divided by `units`, against overflow."""
        scaled = self._values / units[:, None, None]
        return _effective_size(scaled) if self._too_few is None else self._too_few


def _normal_scores(series: Floats) -> Floats:
    """Normal quantiles at the ranks within each column. Ties get their mean rank."""
    size, sort = series[0].size, primitives("support").sort_with_order
    table = (_score_table if size <= MAX_CACHED_SIZE else _score_table.__wrapped__)(size)
    scores, is_edge = np.empty((len(series), size)), np.ones(size + 1, bool)
    for column, out in zip(series.reshape(-1, size), scores, strict=True):
        ordered, order = sort(column)
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        out[order] = np.repeat(table[edges[:-1] + edges[1:] - 1], edges[1:] - edges[:-1])
    return scores.reshape(series.shape)


@lru_cache(maxsize=1)
def _score_table(size: int) -> Floats:
    """Blom's scores at the ranks 1, 1.5, 2, ..., `size`."""
    from scipy.special import ndtri

    lower = ndtri((np.arange(size) / 2 + 5 / 8) / (size + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])


def _rhat(series: Floats) -> Floats:
    draws = series.shape[2]
    between, within = series.mean(axis=2).var(axis=1, ddof=1), series.var(axis=2, ddof=1)
    return np.sqrt((draws - 1) / draws + between / within.mean(axis=1))


def _effective_size(series: Floats) -> Floats:
    """By Geyer's initial monotone sequence, with Stan's correction for antithetic chains."""
    columns, chains, draws = series.shape
    means = series.mean(axis=2)
    covariance = lagged_products(series - means[..., None]) / (chains * draws)
    within = covariance[:, :1] * draws / (draws - 1)
    variance = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
    lags = 2 * max((draws - 1) // 2, 1)
    correlation = 1 - (within - covariance[:, :lags]) / variance
    correlation[:, 0] = 1
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    is_end = pairs <= 0
    is_end[:, -1] = True
    end, rows = is_end.argmax(axis=1), np.arange(columns)
    summed = np.arange(lags // 2) < end[:, None]
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=summed)
    last = correlation[rows, 2 * end]
    time = 2 * total - 1 + np.where(pairs[rows, end] >= 0, last, np.maximum(last, 0))
    size = chains * draws
    is_constant = (series == series[:, :1, :1]).all(axis=(1, 2))
    return np.where(is_constant, size, size / np.maximum(time, 1 / np.log10(size)))
