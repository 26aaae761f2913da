"""Pieces of log-gamma expressions whose large terms cancel on paper instead of in float64."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .types import Floats

#: From here up, four terms of Stirling's series are exact to rounding.
_SERIES_FROM = 25.0


def gamma_remainder(x: ArrayLike) -> Floats:
    """log Gamma(x) - (x log x - x), for x > 0."""
    from scipy.special import gammaln

    small, large = np.minimum(x, _SERIES_FROM), np.maximum(x, _SERIES_FROM)
    square = large**-2.0
    series = (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680))) / large
    direct = gammaln(small) - small * (np.log(small) - 1)
    return np.where(small < _SERIES_FROM, direct, np.log(2 * np.pi / large) / 2 + series)


def factorial_remainder(count: ArrayLike) -> Floats:
    """log(count!) - (count log count - count), which is 0 at 0."""
    positive = np.maximum(count, 1.0)
    return np.where(np.greater(count, 0), gamma_remainder(positive) + np.log(positive), 0.0)


def deviance(count: ArrayLike, expected: ArrayLike) -> Floats:
    """count log(count / expected) + expected - count, accurate where the two are close."""
    from scipy.special import xlog1py, xlogy

    gap = np.subtract(expected, count)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        near = gap - xlog1py(count, gap / count)
        far = gap + xlogy(count, count) - xlogy(count, expected)
    return np.where(np.abs(gap) < np.multiply(0.9, count), near, far)


def log_poisson(count: ArrayLike, mean: ArrayLike) -> Floats:
    """The Poisson log probability."""
    return -deviance(count, mean) - factorial_remainder(count)


def log_gamma_ratio(x: ArrayLike, step: ArrayLike) -> Floats | float:
    """log Gamma(x + step) - log Gamma(x), without loss when x is much the larger."""
    if isinstance(x, float) and isinstance(step, float) and x < 100:
        return math.lgamma(x + step) - math.lgamma(x)
    top = np.add(x, step)
    leading = np.multiply(x, np.log1p(np.divide(step, x))) + np.multiply(step, np.log(top) - 1)
    return leading + gamma_remainder(top) - gamma_remainder(x)
