"""Priors on one positive number, and averages over them."""

from typing import Any

import numpy as np

from .._support.types import Floats
from ..evidence.marginal_prior import log_prior_masses, scalar_prior

#: Standard normal scores of the prior's tail quantiles that bound cells; they reach 1e-300.
_SCORES = np.r_[np.linspace(0, 6, 400), np.linspace(6, 37, 200)[1:]]


def positive_prior(prior: Any, name: str) -> Any:
    """A proper frozen SciPy distribution with no mass below 0."""
    distribution = scalar_prior(prior, name)
    if (low := distribution.support()[0]) < 0:
        raise ValueError(
            f"{name} must put no mass below 0, but its support starts at {low:g}; "
            "use a gamma, log-normal or uniform distribution, for example"
        )
    return distribution


def prior_cells(prior: Any, edges: Floats) -> tuple[Floats, Floats]:
    """Midpoints and log prior masses of cells, for averaging a function over the prior.

    The cells are cut at `edges`, which should resolve the function, and at the prior's quantiles.
    Masses come from the distribution function, so the density may jump or be unbounded.
    """
    from scipy.special import ndtr

    tails = ndtr(-_SCORES)
    low, high = prior.support()
    with np.errstate(all="ignore"):
        cuts = np.unique(np.r_[low, high, prior.ppf(tails), prior.isf(tails), edges])
        cuts = cuts[(cuts >= low) & (cuts <= high) & np.isfinite(cuts)]
    middles = cuts[:-1] + np.diff(cuts) / 2
    log_masses = log_prior_masses(prior, cuts[:-1], cuts[1:])
    kept = np.isfinite(log_masses) & (middles > 1e-150) & (middles < 1e150)
    return middles[kept], log_masses[kept]
