"""Priors on one parameter, as frozen SciPy distributions."""

from typing import Any

import numpy as np

from .._support.distributions import as_frozen
from .._support.types import Floats


def is_distribution(value: Any) -> bool:
    """Whether this is a frozen continuous SciPy distribution."""
    return hasattr(getattr(as_frozen(value), "dist", None), "pdf")


def scalar_prior(prior: Any, name: str) -> Any:
    """A proper frozen distribution of one number, also from a prior with one coordinate."""
    if isinstance(prior, list | tuple) and len(prior) == 1:
        prior = prior[0]
    elif getattr(prior, "dim", None) == 1 and hasattr(prior, "marginal"):
        prior = prior.marginal(0)
    if not is_distribution(prior := as_frozen(prior)):
        raise TypeError(
            f"{name} must be a frozen continuous scipy.stats distribution of this one parameter, "
            f"such as scipy.stats.gamma(2, scale=5) or prior.marginal(0); got {prior!r:.80}"
        )
    arrays = any(map(np.ndim, (*prior.args, *prior.kwds.values())))
    with np.errstate(all="ignore"):
        low, high = (0, 0) if arrays else prior.ppf([0.25, 0.75])
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"{name} must be a proper distribution of one number; check its arguments")
    return prior


def log_prior_masses(prior: Any, lows: Floats, highs: Floats) -> Floats:
    """Log probability of each interval, also far in a tail and where it is very narrow."""
    with np.errstate(all="ignore"):
        smaller, larger = ends = prior.logcdf([lows, highs])
        if (upper := ~(larger < -0.01)).any():
            above = prior.logsf([highs[upper], lows[upper]])
            ends[:, upper] = np.where(smaller[upper] < above[1], ends[:, upper], above)
        masses = larger + np.log(-np.expm1(smaller - larger))
        if (narrow := ~(larger - smaller > 1e-6)).any():
            rectangle = prior.logpdf(lows / 2 + highs / 2) + np.log(highs - lows)
            masses = np.where(narrow, rectangle, masses)
        return masses
