"""Weighted rows, and small stand-ins for many of them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._support.log_weights import weight_of_others
from ..._support.types import Floats, Numbers
from ..sample import Sample


@dataclass(frozen=True, eq=False)
class Rows:
    """What the sums need of a sample."""

    values: Numbers
    #: None if equal.
    weights: Numbers | None
    total: float
    #: The corners of a box that holds the values.
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Numbers, weights: Numbers | None = None) -> Self:
        total = len(values) if weights is None else weights.sum(dtype=np.float64)
        low, high = np.array([(column.min(), column.max()) for column in values.T], dtype=float).T
        return cls(values, weights, float(total), low, high)

    @classmethod
    def of_sample(cls, sample: Sample) -> Self:
        return cls(sample.values, sample.weights, sample.total_weight, sample.low, sample.high)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def dimensions(self) -> int:
        return self.values.shape[1]

    def shares(self) -> Floats:
        if self.weights is None:
            return np.full(len(self), 1 / len(self))
        return np.divide(self.weights, self.total, dtype=np.float64)

    def log_shares(self) -> Any:
        """A number if they are equal."""
        logs = 0.0 if self.weights is None else np.log(self.weights, dtype=np.float64)
        return logs - math.log(self.total)

    def kish_size(self) -> float:
        return float(len(self) if self.weights is None else 1 / np.square(self.shares()).sum())

    def log_rest(self) -> Floats:
        """log(1 - share) for each row, also where one row has nearly all the weight."""
        return np.log(weight_of_others(self.shares(), 1.0))

    def take(self, index: Numbers) -> Self:
        weights = None if self.weights is None else self.weights[index]
        return self.of(take_rows(self.values, index), weights)

    def reweighted(self, log_factors: Floats) -> tuple[Self, float]:
        """The rows with their shares multiplied, to six digits, and the log of their new sum."""
        logs = log_factors + self.log_shares()
        top = float(logs.max())
        weights = np.exp(np.subtract(logs, top, out=logs), out=logs, dtype=np.float32)
        total = float(weights.sum())
        return type(self)(self.values, weights, total, self.low, self.high), top + math.log(total)

    def at_shares(self, places: Floats, order: Numbers | None = None) -> Numbers:
        """The rows found at `places` in [0, 1) when their shares are laid end to end."""
        if self.weights is None:
            index = (places * len(self)).astype(np.intp)
        else:
            ends = np.cumsum(self.weights if order is None else self.weights[order], dtype=float)
            index = np.searchsorted(ends, places * ends[-1], side="right")
        index = np.minimum(index, len(self) - 1)
        return index if order is None else order[index]

    def picks(self, count: int) -> Numbers | None:
        """`count` rows, evenly by weight and always the same; None if there are no more."""
        if len(self) <= count:
            return None
        if self.weights is not None:
            return self.at_shares((np.arange(count) + _scattered(count)) / count)
        starts = np.arange(count + 1) * len(self) // count
        return starts[:-1] + (_scattered(count) * np.diff(starts)).astype(np.intp)

    def thinned(self, count: int) -> Self:
        """At most `count` rows with nearly the same distribution."""
        if (index := self.picks(count)) is None:
            return self
        if self.weights is None:
            return self.of(take_rows(self.values, index))
        index, counts = np.unique(index, return_counts=True)
        return self.of(take_rows(self.values, index), counts.astype(np.float64))

    def middle(self) -> Floats:
        """A place among the rows that no outlier decides."""
        few = np.sort(self.values[:: len(self) // 16 | 1], axis=0)
        return few[len(few) // 2].astype(np.float64)

    def quantiles(self, levels: list[float]) -> Floats:
        """(level, axis): the least values with at least that share at or below them."""
        if self.weights is None:
            index = np.ceil(np.multiply(levels, len(self))).astype(np.intp) - 1
            return np.sort(self.values.T, axis=1)[:, np.maximum(index, 0)].T.astype(np.float64)
        columns = [x[self.at_shares(np.array(levels), np.argsort(x))] for x in self.values.T]
        return np.array(columns, dtype=np.float64).T


def take_rows(table: Numbers, index: Numbers) -> Numbers:
    """table[index]. NumPy's `take` is several times faster, but first copies a strided table."""
    return table.take(index, axis=0) if table.flags.c_contiguous else table[index]


def _scattered(count: int) -> Floats:
    """A place in [0, 1) within each of `count` stretches, which follows no pattern in the rows."""
    steps = np.arange(count, dtype=np.uint64)
    return np.multiply(steps * steps * np.uint64(0x9E3779B97F4A7C15) >> 11, 2.0**-53, dtype=float)
