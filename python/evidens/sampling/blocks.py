"""When a regression's proposals are accepted block by block, and in how many blocks."""

import math

import numpy as np

from .._support.blas import one_blas_thread
from .maps import Dense
from .mixture import BLOCK_UNIT, Gaussian, Mixture
from .newton import MAX_FACTORED_DIM, Predictors
from .step import Sampler

MAX_RESPONSE_ENTRIES = 1 << 24
MIN_DIM = 3 * BLOCK_UNIT
#: Whole proposals that are accepted this often at beta = 1 are the faster choice.
ENOUGH_ACCEPTANCE = 0.4


def in_blocks(sampler: Sampler, acceptance: float) -> Mixture | None:
    """The mixture's one shape cut into blocks, if beta and `acceptance` are low."""
    target, mixture, beta = sampler.target, sampler.mixture, sampler.beta
    if target.regression is None or not MIN_DIM <= target.dim <= MAX_FACTORED_DIM:
        return None
    if len(mixture.shapes) != 1 or (beta == 1 and acceptance > ENOUGH_ACCEPTANCE):
        return None
    shape, predictors = mixture.shapes[0], Predictors(target.model)
    if predictors.rows * target.dim > MAX_RESPONSE_ENTRIES:
        return None
    with one_blas_thread():
        if not isinstance(shape.forward, Dense):
            shape = Gaussian.from_root(shape.mean, shape.forward.linear(np.eye(target.dim)).T)
        response = predictors.linear(shape.factor.T).T
    # The variance of the log weight is about 2 / beta^2; each block gets a third of a unit.
    size = BLOCK_UNIT * math.ceil(target.dim * beta**2 / 6 / BLOCK_UNIT)
    return Mixture([shape], heavy_tails=False, prior_share=0.0, sweep=(response, size))
