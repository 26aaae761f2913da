"""The autocorrelation time of a chain that is read a chunk at a time."""

import math
from functools import partial

import numpy as np

from ..._support.autocorrelation import autocorrelation_time
from ..._support.types import Floats
from ..totals import Totals
from .sources import Chunk, Chunks

#: Most numbers in the shortened chain.
MOST_SUMS = 1 << 20


def chain_time(chunks: Chunks, totals: Totals) -> float:
    """That of the slowest column, in two passes.

    Sums over runs of rows form a shorter chain whose total has the same variance, so its time is
    the long chain's once it is scaled by the ratio of their sums of squares.
    """
    mean = chunks.total(partial(_share_of_mean, totals))
    run = math.ceil(totals.rows * chunks.dimensions / MOST_SUMS)
    parts = chunks.total(partial(_run_sums, totals, mean, run))
    sums, squares = np.hstack([sums for sums, _ in parts]), sum(squares for _, squares in parts)
    scaled = autocorrelation_time(sums[:, None]) * np.square(sums).sum(axis=1)
    return float(np.divide(scaled, squares, out=np.ones(len(sums)), where=squares > 0).max())


def _columns(whole: Totals, chunk: Chunk) -> tuple[Floats, Floats]:
    """The columns scaled to the unit interval, and each row's share of the whole weight."""
    sample, totals = chunk.read()
    low, high = np.reshape(whole.low, (-1, 1)), np.reshape(whole.high, (-1, 1))
    if sample is None:
        return np.empty((len(low), 0)), np.empty(0)
    halves = np.multiply(sample.values.reshape(sample.size, -1).T, 0.5, dtype=np.float64)
    columns = (halves - low / 2) / np.where(high > low, high / 2 - low / 2, 1)
    return columns, sample.shares() * totals.share_of(whole)


def _share_of_mean(whole: Totals, chunk: Chunk) -> Floats:
    columns, shares = _columns(whole, chunk)
    return columns @ shares


def _run_sums(whole: Totals, mean: Floats, run: int, chunk: Chunk) -> list[tuple[Floats, Floats]]:
    """Of the terms of the weighted mean's error, with the sum of their squares."""
    columns, shares = _columns(whole, chunk)
    if not len(shares):
        return []
    terms = (columns - mean[:, None]) * shares
    sums = np.add.reduceat(terms, np.arange(0, len(shares), run), axis=1)
    return [(sums, np.einsum("ij,ij->i", terms, terms))]
