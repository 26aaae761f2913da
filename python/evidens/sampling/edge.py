"""The edge of a fit: where chains have found far more posterior mass than the mixture has.

Such a region is entered only by short moves, and what lies beyond it not at all, as in the neck of
a funnel. Maximum likelihood neglects it, since it holds few points.
"""

import numpy as np

from .._support.blas import one_blas_thread
from .._support.types import Floats
from .fitting import MAX_DENSE_DIM, fit_shapes
from .mixture import Mixture
from .prior_base import Prior

#: Above the first, warm-up goes on refitting; above the second, a run has not converged.
MAX_THINNESS, MAX_FINAL_THINNESS = 4.0, 5.0
MAX_CHECKED_DRAWS, MAX_CHECKED_DIM = 4000, 64
#: Log weights this far above their median make an edge.
MIN_EDGE_HEIGHT = 4.0
#: The share of the points that form the edge, and the weight that their shape gets.
EDGE_POINTS, EDGE_WEIGHT = 0.025, 0.05


def thinness(mixture: Mixture, white: Floats, log_likelihood: Floats) -> float:
    """How far the top log weights of posterior draws pass a normal tail fitted to the bulk."""
    middle, high, top = np.quantile(mixture.log_weights(white, log_likelihood), [0.5, 0.9, 0.995])
    return float(top - middle - 2 * (high - middle))


def ends_at_edge(mixture: Mixture, prior: Prior, draws: Floats, log_likelihood: Floats) -> bool:
    """Whether draws of all the parameters press against the edge."""
    if mixture.dim > MAX_CHECKED_DIM:
        return False
    every = -(-log_likelihood.size // MAX_CHECKED_DRAWS)
    try:
        white = prior._whiten(draws[:, ::every].reshape(-1, prior.dim))
    except ValueError:  # some were rounded onto a bound of the prior
        return False
    return thinness(mixture, white, log_likelihood[:, ::every].ravel()) > MAX_FINAL_THINNESS


@one_blas_thread()
def cover_edge(mixture: Mixture, white: Floats, log_likelihood: Floats) -> Mixture:
    """The mixture with a further shape at the draws of highest weight, if it is thin there."""
    count = max(int(EDGE_POINTS * len(white)), 8 * mixture.dim)
    if mixture.dim > MAX_DENSE_DIM or count > len(white) / 8:
        return mixture
    weights = mixture.log_weights(white, log_likelihood)
    if np.ptp(np.quantile(weights, [0.5, 0.995])) < MIN_EDGE_HEIGHT:
        return mixture
    shape = fit_shapes(white[weights.argsort()[-count:]], np.ones((1, count)))
    return mixture.blend(shape, EDGE_WEIGHT) if shape else mixture
