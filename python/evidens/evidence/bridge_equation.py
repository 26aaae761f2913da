"""Meng and Wong's bridge, from log ratios of a density to a mixture at draws from each."""

import math
from dataclasses import dataclass

import numpy as np

from .._support.autocorrelation import autocorrelation_time
from .._support.types import Floats

_BATCHES = 20


@dataclass(frozen=True)
class Bridged:
    """The log evidence and its standard error."""

    value: float
    error: float
    #: How many of the mixture's draws could pass for posterior draws.
    overlap: float
    #: Whether other bridges agree, as they must if the draws came from this density.
    consistent: bool


def solve(posterior: Floats, proposed: Floats) -> Bridged:
    """The optimal bridge, from log ratios at (chain, draw) posterior draws and at the mixture's."""
    from scipy.optimize import brentq
    from scipy.special import expit, log_expit, logsumexp

    time = correlation_time(np.minimum(posterior - np.median(posterior), 5))

    def imbalance(level: float) -> float:
        gained = logsumexp(log_expit(proposed - level))
        return gained - logsumexp(log_expit(level - posterior)) + math.log(time)

    level = brentq(imbalance, min(posterior.min(), proposed.max()) - 50, posterior.max() + 1e3)
    if (overlap := float(expit(proposed - level).sum())) < 1:
        return Bridged(level + math.log(posterior.size / time / proposed.size), math.inf, 0, True)
    value, error = _at_level(posterior, proposed, level)
    (low, low_error), (high, high_error) = (
        _at_level(posterior, proposed, value + s) for s in (-2, 2)
    )
    return Bridged(
        value, error, overlap, abs(high - low) <= 5 * math.hypot(low_error, high_error) + 1e-9
    )


def _at_level(posterior: Floats, proposed: Floats, level: float) -> tuple[float, float]:
    """The estimate from the bridge centred on `level`, with Frühwirth-Schnatter's error."""
    from scipy.special import expit

    from_mixture, from_draws = expit(proposed - level), expit(level - posterior)
    above, below = from_mixture.mean(), from_draws.mean()
    variance = np.var(from_mixture / above) / proposed.size
    variance += np.var(from_draws / below) * correlation_time(from_draws / below) / posterior.size
    return level + math.log(above / below), math.sqrt(variance)


def correlation_time(series: Floats) -> float:
    """Of a (chain, draw) array, and at least 1.

    Walkers stored in turn are correlated only at multiples of their number, where Geyer's sum does
    not look. Long batches see that, but are noisy, so they decide only when clearly higher.
    """
    time = max(float(autocorrelation_time(series)), 1.0)
    length = series.size // _BATCHES
    means = series.ravel()[: length * _BATCHES].reshape(_BATCHES, length).mean(axis=1)
    by_batches = length * float(means.var(ddof=1) / (series.var() + 1e-300))
    return by_batches if by_batches > 2 * time else time
