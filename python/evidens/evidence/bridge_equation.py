"""Meng and Wong's bridge, from log ratios of a density to a mixture at draws from each."""

import math
from dataclasses import dataclass

import numpy as np

from .._support.types import Floats
from .averages import correlation_time, squared_deviations

#: Log ratios are held this near their median, so that their exponentials can be squared.
_REACH = 150


@dataclass(frozen=True)
class Bridged:
    """The log evidence and its standard error."""

    value: float
    error: float
    #: How many of the mixture's draws could pass for posterior draws.
    overlap: float
    #: Whether other bridges agree, as they must if the draws came from this density.
    consistent: bool


def solve(posterior: Floats, proposed: Floats, time: float) -> Bridged:
    """The optimal bridge, from log ratios at (chain, draw) posterior draws and at the mixture's.

    `time` is the draws' rough correlation time, which only places the bridge.
    """
    from scipy.optimize import brentq

    some = np.sort(posterior[:, :: 1 + posterior.shape[1] // 256], axis=None)
    centre = float(some[some.size // 2])
    ratios = _exp(posterior - centre), _exp(proposed - centre)

    def imbalance(level: float) -> float:
        from_draws, from_mixture = _terms(*ratios, level)
        return math.log(time * from_mixture.sum()) - math.log(from_draws.sum())

    # Every level gives a sound estimate, and this one only the least error.
    level = brentq(imbalance, -_REACH - 50, _REACH + 50, xtol=0.02)
    from_draws, from_mixture = _terms(*ratios, level)
    if (overlap := float(from_mixture.sum())) < 1:
        value = centre + level + math.log(from_mixture.mean() / from_draws.mean())
        return Bridged(value, math.inf, 0, True)
    time = correlation_time(from_draws)
    value, error = _estimate(*ratios, level, time)
    (low, low_error), (high, high_error) = (_estimate(*ratios, value + s, time) for s in (-2, 2))
    consistent = abs(high - low) <= 5 * math.hypot(low_error, high_error) + 1e-9
    return Bridged(centre + value, error, overlap, consistent)


def _exp(logs: Floats) -> Floats:
    return np.exp(logs.clip(-_REACH, _REACH))


def _terms(posterior: Floats, proposed: Floats, level: float) -> tuple[Floats, Floats]:
    """What the bridge centred on the log ratio `level` averages over each set of ratios."""
    ratio = math.exp(level)
    return ratio / (ratio + posterior), proposed / (ratio + proposed)


def _estimate(
    posterior: Floats, proposed: Floats, level: float, time: float
) -> tuple[float, float]:
    """That bridge's estimate, with Frühwirth-Schnatter's error."""
    from_draws, from_mixture = _terms(posterior, proposed, level)
    above, below = from_mixture.sum() / proposed.size, from_draws.sum() / posterior.size
    variance = squared_deviations(from_mixture, above) / (above * proposed.size) ** 2
    variance += squared_deviations(from_draws, below) / (below * posterior.size) ** 2 * time
    return level + math.log(above / below), math.sqrt(variance)
