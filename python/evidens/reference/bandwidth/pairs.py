"""Sums of a shape over pairs of observations."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._support.types import Floats
from ..kde import shape_values

#: Past this many pairs, distances that agree to 1 part in `_BINS_PER_OCTAVE` share their mean.
_MOST_PAIRS = 20_000
_BINS_PER_OCTAVE = 256


class Kernel(NamedTuple):
    shape: Any
    self_convolution: Any
    order: int
    canonical_scale: float


def normal_derivative(order: int) -> Any:
    """The standard normal density's derivative of an even order, as a packed shape."""
    return np.empty(0), np.eye(order + 1)[None, -1:], 0.0, 1.0


def odd_product(count: int) -> int:
    return math.prod(range(1, 2 * count, 2))


def normal_roughness(order: int, deviation: float) -> float:
    """The integral of a normal density's squared derivative."""
    wider = math.sqrt(2) * deviation
    return odd_product(order) / math.sqrt(2 * math.pi) / wider ** (2 * order + 1)


GAUSSIAN = Kernel(
    normal_derivative(0),
    (np.empty(0), np.full((1, 1, 1), math.sqrt(0.5)), 0.0, math.sqrt(2)),
    2,
    (4 * math.pi) ** -0.1,
)


def at_zero(shape: Any) -> float:
    return float(shape_values(shape, np.zeros(1))[0])


class Distances(NamedTuple):
    """The distances between weighted points, and each one's product of weights."""

    distance: Floats
    mass: Floats

    @classmethod
    def between(cls, x: Floats, first: Floats, images: Sequence[Floats], second: Floats) -> Self:
        x, first = x[first > 0], first[first > 0]
        others = np.concatenate([image[second > 0] for image in images])
        second = np.tile(second[second > 0], len(images))
        if len(x) * len(others) <= _MOST_PAIRS:
            masses = np.outer(first, second).astype(np.float64)
            return cls(abs(x[:, None] - others).ravel().astype(np.float64), masses.ravel())
        mass, moment = np.zeros((2, 200 * _BINS_PER_OCTAVE + 1))
        rows = max(1, 200_000 // len(others))
        for start in range(0, len(x), rows):
            distance = abs(x[start : start + rows, None] - others).ravel()
            product = np.outer(first[start : start + rows], second).ravel()
            octave = np.log2(np.clip(distance, 2.0**-100, 2.0**100)) + 100
            bins = (octave * _BINS_PER_OCTAVE).astype(np.intp)
            mass += np.bincount(bins, product, len(mass))
            moment += np.bincount(bins, product * distance, len(mass))
        return cls(moment[mass > 0] / mass[mass > 0], mass[mass > 0])

    def sum(self, shape: Any, h: float) -> float:
        """The sum of m_i m_j S((x_i - x_j) / h) / h."""
        near = self.distance < 16 * h
        return float(self.mass[near] @ shape_values(shape, self.distance[near] / h)) / h
