"""Nodes for integrals over the unit cube."""

import math

import numpy as np

from ..._support.types import Floats
from ..univariate.mesh import legendre_rule


def side_rule(count: int, smooth: bool) -> tuple[Floats, Floats]:
    """Nodes and weights on [0, 1] for a function of a quantile, which is steep at the ends.

    If that is smooth and the quantile nearly normal, they are Gauss-Hermite nodes as probabilities.
    """
    if smooth:
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        return np.array([math.erfc(-x / 2**0.5) / 2 for x in nodes]), weights / weights.sum()
    shares, weights = legendre_rule(count)
    weights = weights * shares * (1 - shares)
    return shares**2 * (3 - 2 * shares), weights / weights.sum()


def sobol_points(count: int, dimensions: int) -> Floats:
    """(dimension, node), for a power of two. Each axis has the middles of `count` equal parts."""
    from scipy.stats.qmc import Sobol

    digits = (Sobol(dimensions, scramble=False).random(count).T * count).astype(np.intp)
    # Unshifted, every axis would be at its extreme at the same node.
    return ((digits ^ np.random.default_rng(0).integers(count, size=(dimensions, 1))) + 0.5) / count
