"""The mass of normal kernels in a box."""

import math

import numpy as np

from ..._support.types import Floats
from .radial import Radial
from .truncation import Truncation

#: Past this many standard deviations, a tail is below the rounding error of its complement.
_FAR = 8.5


def box_probabilities(low: Floats, high: Floats, centres: Floats, covariance: Floats) -> Floats:
    """For each column of the ``(d, n)`` centres: to 1e-15 for d = 2, and 1e-5 for 3 or 4."""
    widths = np.sqrt(covariance.diagonal())
    correlation = covariance / widths / widths[:, None]
    ends = (np.stack([low, high]).T[..., None] - centres[:, None]) / widths[:, None, None]
    if len(ends) > 2:
        cut = Truncation(Radial("gaussian", len(ends)), correlation).cut(ends[:, 0], ends[:, 1])
        return np.exp(cut.log_mass)
    x, y = np.broadcast_arrays(ends[0, :, None], ends[1, None])
    below = _below(x, y, correlation[0, 1])
    return (below[1, 1] - below[0, 1]) - (below[1, 0] - below[0, 0])


def _below(x: Floats, y: Floats, correlation: float) -> Floats:
    """The standard bivariate normal's distribution function, through Owen's T."""
    from scipy.special import ndtr, owens_t

    below = ndtr(np.minimum(x, y))  # which is all there is to it if either is far out
    near = np.maximum(np.abs(x), np.abs(y)) < _FAR
    x, y = (np.where(side[near] == 0, 1e-150, side[near]) for side in (x, y))
    spread = math.sqrt((1 - correlation) * (1 + correlation))
    below[near] = (ndtr(x) + ndtr(y) - (x * y < 0)) / 2 - sum(
        owens_t(a, (b / a - correlation) / spread) for a, b in ((x, y), (y, x))
    )
    return below
