"""Nodes for integrals over the unit cube."""

from functools import lru_cache

import numpy as np

from ..._support.types import Floats, Numbers

_STEPS_TRIED = 128


@lru_cache(maxsize=16)
def gauss_legendre(count: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def lattice_rule(count: int, dimensions: int, shifts: Floats | float) -> Floats:
    """(dimension, node): a shifted lattice, folded to suit any smooth function. `count` is prime.

    The nodes' own order is as even as a further dimension.
    """
    places = np.outer(_steps(count, dimensions), np.arange(count)) % count / count + shifts
    return np.abs(2 * np.abs(places - 1) - 1)


@lru_cache(maxsize=16)
def _steps(count: int, dimensions: int) -> Numbers:
    """Each in turn is the one that adds least to the worst-case error (Sloan and Reztsov 2002)."""
    nodes, steps = np.arange(count), np.empty(dimensions, dtype=np.intp)
    choices = np.arange(1, _STEPS_TRIED + 1) * 7919 % count
    penalties = 1 + 2 * ((nodes / count - 0.5) ** 2 - 1 / 12)
    table, held = penalties[np.outer(choices, nodes) % count], penalties
    for axis in range(dimensions):
        errors = table @ held
        # The first of equals, whatever the rounding.
        best = (errors <= errors.min() * (1 + 1e-12)).argmax()
        steps[axis], held = choices[best], held * table[best] / penalties[0]
    return steps
