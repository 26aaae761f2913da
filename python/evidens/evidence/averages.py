"""Averages of importance weights and of correlated draws, and how far they can be trusted."""

import math

import numpy as np

from .._support.autocorrelation import autocorrelation_time
from .._support.large_arrays import slices
from .._support.log_weights import log_mean_exp, normalised_weights, relative_weights
from .._support.types import Floats

#: A long series is averaged down to this many values or more, which give its time within 7%.
_SHORTENED = 4096
_LONG_BATCHES = 20


def log_average(log_weights: Floats) -> tuple[float, float]:
    """The log of the mean of independent weights, and its standard error."""
    value = log_mean_exp(log_weights)
    if value == -np.inf or log_weights.size < 2:
        return value, math.inf
    weights = relative_weights(log_weights)
    return value, float(weights.std(ddof=1) / weights.mean() / math.sqrt(weights.size))


class WeightTally:
    """Running sums of up to `most` independent weights, and the heaviest of them."""

    def __init__(self, most: int) -> None:
        self.size, self.largest = 0, -math.inf
        #: The sums of the weights and of their squares, in units of the largest.
        self._sum = self._squares = 0.0
        self._kept, self._heaviest = _tail_count(most) + 1, np.empty(0)

    def add(self, log_weights: Floats) -> None:
        self.size += log_weights.size
        if (largest := max(self.largest, float(log_weights.max()))) > -math.inf:
            shrink, weights = math.exp(self.largest - largest), np.exp(log_weights - largest)
            self._sum = self._sum * shrink + float(weights.sum())
            self._squares = self._squares * shrink**2 + float(weights @ weights)
        self.largest, self._heaviest = largest, np.concatenate([self._heaviest, log_weights])
        if self._heaviest.size > 4 * self._kept:
            self._heaviest = np.partition(self._heaviest, -self._kept)[-self._kept :]

    @property
    def log_mean(self) -> float:
        return self.largest + math.log(self._sum / self.size) if self._sum else -math.inf

    @property
    def effective_size(self) -> float:
        """Kish's."""
        return self._sum**2 / self._squares if self._sum else 0.0

    @property
    def noise(self) -> float:
        """The standard error of `log_mean`."""
        spread = max(self.size / self.effective_size - 1, 0) if self._sum else math.inf
        return math.sqrt(spread / (self.size - 1))

    @property
    def largest_share(self) -> float:
        return 1 / max(self._sum, 1)

    def tail_shape(self) -> float:
        """`pareto_k` of the 3 sqrt(n) largest weights, as in Pareto-smoothed sampling."""
        count = min(_tail_count(self.size), self._kept - 1)
        return pareto_k(self._heaviest, count) if self._sum else math.inf


def _tail_count(size: int) -> int:
    return math.ceil(min(size / 5, 3 * math.sqrt(size)))


def pareto_k(log_weights: Floats, count: int) -> float:
    """Shape of a generalised Pareto fit to the largest weights. Past 0.7 their mean is unreliable.

    Zhang and Stephens' estimate on the `count` largest. It is -inf if those are mostly equal, and
    +inf if mostly negligible.
    """
    tail = relative_weights(np.sort(np.partition(log_weights, -count - 1)[-count - 1 :]))
    excess = tail[1:] - tail[0]
    quartile = excess[int(count / 4 + 0.5) - 1]
    if quartile <= 1e-9 * tail[0]:
        return -math.inf if tail[0] > 1e-3 else math.inf
    if quartile < 1e-200:
        return math.inf
    nodes = 30 + int(math.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = rates @ normalised_weights(count * (np.log(-rates / shapes) - shapes - 1))
    return float((count * np.log1p(-rate * excess).mean() + 5) / (count + 10))


def correlation_time(series: Floats) -> float:
    """The draws of a (chain, draw) array that are worth one independent draw; at least 1.

    Walkers stored in turn are correlated only at multiples of their number, where Geyer's sum does
    not look. Long batches see that, but are noisy, so they decide only when clearly higher.
    """
    short = _batch_means(series, min(series.size // _SHORTENED, series.shape[1] // 16))
    long = _batch_means(short.reshape(1, -1), short.size // _LONG_BATCHES)
    centre = short.sum() / short.size
    if long.size < 2 or not (squares := squared_deviations(series, centre)) > 0:
        return 1.0
    # The variance of the mean, over what it would be for independent draws.
    scale = series.size**2 / squares
    short_squares = squared_deviations(short, centre)
    time = max(scale * float(autocorrelation_time(short)) * short_squares / short.size**2, 1.0)
    long_squares = squared_deviations(long, long.sum() / long.size)
    by_batches = scale * long_squares / long.size / (long.size - 1)
    return by_batches if by_batches > 2 * time else time


def squared_deviations(values: Floats, centre: float) -> float:
    """The sum of squared deviations, in pieces that stay in the cache."""
    flat = values.reshape(-1)
    gaps = (flat[piece] - centre for piece in slices(flat.size, 1 << 15))
    return sum(float(np.einsum("i,i", gap, gap)) for gap in gaps)


def _batch_means(series: Floats, length: int) -> Floats:
    if length <= 1:
        return series
    count = series.shape[1] // length
    batches = series[:, : count * length].reshape(len(series), count, length)
    return np.einsum("ijk->ij", batches) / length
