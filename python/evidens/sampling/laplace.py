"""Laplace approximations of a posterior."""

import numpy as np

from .._support.types import Floats
from .mixture import Mixture
from .modes import find_modes
from .newton import fit_regression
from .target import Target

#: A Hessian by finite differences costs dim^2 evaluations.
MAX_DIFFERENCED_DIM = 160


def laplace(
    target: Target, rng: np.random.Generator, hints: Floats | None = None
) -> Mixture | None:
    """A Gaussian at each mode found. None if there is no possible start, or too many dimensions.

    `hints` are white points to climb from, besides draws from the prior.
    """
    regression = target.regression
    if regression is not None and (target.log_concave or target.dim > MAX_DIFFERENCED_DIM):
        shape = fit_regression(target.model, regression, rng)
        if regression._term == "square":  # a Gaussian posterior has no tails to guard against
            return Mixture([shape], heavy_tails=False, prior_share=0.0)
        return Mixture([shape])
    return find_modes(target, rng, hints) if target.dim <= MAX_DIFFERENCED_DIM else None
