"""Averages of importance weights and of correlated draws, and how far they can be trusted."""

import math

import numpy as np

from .._support.autocorrelation import autocorrelation_time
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


def pareto_k(log_weights: Floats) -> float:
    """Shape of a generalised Pareto fit to the largest weights. Past 0.7 their mean is unreliable.

    Zhang and Stephens' estimate on the 3 sqrt(n) largest, as in Pareto-smoothed importance
    sampling. It is -inf if those are mostly equal, and +inf if they are mostly negligible.
    """
    count = math.ceil(min(log_weights.size / 5, 3 * math.sqrt(log_weights.size)))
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
    short = _batch_means(series, max(min(series.size // _SHORTENED, series.shape[1] // 16), 1))
    long = _batch_means(short.reshape(1, -1), max(short.size // _LONG_BATCHES, 1))
    if long.size < 2 or not (variance := series.var()) > 0:
        return 1.0
    scale = series.size / variance
    time = max(float(scale * autocorrelation_time(short) * short.var() / short.size), 1.0)
    by_batches = float(scale * long.var(ddof=1) / long.size)
    return by_batches if by_batches > 2 * time else time


def _batch_means(series: Floats, length: int) -> Floats:
    count = series.shape[1] // length
    batches = series[:, : count * length].reshape(len(series), count, length)
    return np.einsum("ijk->ij", batches) / length
