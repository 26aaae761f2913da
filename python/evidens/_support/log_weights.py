"""Arithmetic on weights, and on weights held as logarithms."""

from typing import Any

import numpy as np

from .large_arrays import stepwise
from .types import Floats


def relative_weights(log_weights: Floats) -> Floats:
    """Weights scaled so that the largest is 1. At least one log weight must be finite."""
    largest = log_weights.max()
    return stepwise(lambda logs: np.exp(logs - largest), log_weights)


def normalised_weights(log_weights: Floats) -> Floats:
    """Weights that sum to 1."""
    weights = relative_weights(log_weights)
    weights /= weights.sum()
    return weights


def log_mean_exp(log_values: Floats) -> float:
    """log(mean(exp(log_values))), without overflow; -inf if every value is."""
    largest = float(log_values.max())
    if largest == -np.inf:
        return largest
    return largest + float(np.log(relative_weights(log_values).mean()))


def kish_size(weights: Floats) -> float:
    """Kish's effective sample size: (sum w)^2 / sum w^2."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def systematic_draws(weights: Floats, rng: "np.random.Generator") -> Any:
    """Resamples each row of weights to its own length, as flat indices with copies side by side."""
    totals = np.atleast_2d(weights).cumsum(axis=1)
    groups, size = totals.shape
    passed = np.ceil(totals / totals[:, -1:] * size - rng.random((groups, 1)))
    passed[totals == totals[:, -1:]] = size  # whatever the rounding
    copies = np.diff(passed.astype(np.intp), prepend=0)
    return np.repeat(np.arange(groups * size), copies.ravel())


def quantile_rows(weights: Floats, levels: Any) -> Any:
    """The first rows at which the running weight reaches these shares of the whole."""
    below = weights.cumsum()
    return below.searchsorted(levels * below[-1])


def weight_of_others(weights: Floats, total: float) -> Floats:
    """`total` less each weight, also where one is nearly all of it and the two would cancel."""
    others, heaviest = total - weights, weights.argmax()
    others[heaviest] = weights[:heaviest].sum() + weights[heaviest + 1 :].sum()
    return others
