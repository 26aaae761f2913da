"""Nodes for integrals over the unit cube."""

from functools import lru_cache

import numpy as np

from ..._support.types import Floats


@lru_cache(maxsize=16)
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def product_rule(side: int, dimensions: int) -> tuple[Floats, Floats]:
    """(dimension, node) places and their weights: Gauss-Legendre nodes, drawn towards the ends
    since a quantile function is steep there."""
    shares, weights = gauss_legendre(side)
    places, weights = shares**2 * (3 - 2 * shares), weights * shares * (1 - shares)
    index = np.indices((side,) * dimensions).reshape(dimensions, side**dimensions)
    return places[index], (weights / weights.sum())[index].prod(axis=0)


def lattice_rule(count: int, dimensions: int) -> Floats:
    """(dimension, node): a prime number of lattice points, folded to suit any smooth function.

    Each dimension takes the step that adds least to the worst-case error (Sloan and Reztsov 2002).
    """
    choices = np.outer(np.arange(1, count // 2 + 2), np.arange(count)) % count / count
    penalties = 1 + 2 * (choices**2 - choices + 1 / 6)
    places, held = np.empty((dimensions, count)), np.ones(count)
    for row in places:
        best = np.round(penalties @ held, 9).argmin()  # the first of equals, whatever the rounding
        row[:], held = choices[best], held * penalties[best] / penalties[best, 0]
    return 1 - np.abs(2 * places + 0.5 / count - 1)
