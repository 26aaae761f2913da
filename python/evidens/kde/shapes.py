"""Functions of u that the core can sum, and the algebra that derives one from another.

A kernel is described once, as a shape. Its derivatives, distribution function, square and
self-convolution follow from that description and are shapes too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._support.types import Floats

#: Coefficients of 1, u, u^2, ...
Polynomial: TypeAlias = tuple[Any, ...]


class Packed(NamedTuple):
    """A shape as the backends take it: a function of v = u / scale."""

    #: The ends of the pieces; empty for a Gaussian shape.
    breaks: Floats
    #: (piece, 3, term): each piece expanded about its left end, middle and right end.
    #: For a Gaussian shape, (1, 1, term): the c_r of sum c_r He_r(v) phi(v).
    table: Floats
    #: The value far to the right. A Gaussian shape reaches it as Phi(v) does.
    step: float
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class PolynomialShape:
    """Exact polynomial pieces between `breaks`: 0 to their left and `step` to their right."""

    breaks: tuple[Fraction, ...]
    pieces: tuple[Polynomial, ...]
    step: Fraction = Fraction(0)

    @cached_property
    def reach(self) -> float:
        """Half the width of the support."""
        return float(self.breaks[-1])

    @cached_property
    def packed(self) -> Packed:
        table = np.zeros((len(self.pieces), 3, max(map(len, self.pieces))))
        for row, piece, (low, high) in zip(table, self.pieces, pairwise(self.breaks), strict=True):
            row[:, : len(piece)] = [_shifted(piece, at) for at in (low, (low + high) / 2, high)]
        return Packed(np.array(self.breaks, dtype=np.float64), table, float(self.step))

    def times(self, factor: Polynomial) -> "PolynomialShape":
        return PolynomialShape(self.breaks, tuple(_times(piece, factor) for piece in self.pieces))

    def moment(self, power: int) -> Fraction:
        """The integral of u^power times the shape."""
        return times_power(self, power).integral.step

    @cached_property
    def derivative(self) -> "PolynomialShape":
        return PolynomialShape(self.breaks, tuple(map(_derivative, self.pieces)))

    @cached_property
    def integral(self) -> "PolynomialShape":
        """The integral from the left up to u."""
        pieces, total = [], Fraction(0)
        for piece, (low, high) in zip(self.pieces, pairwise(self.breaks), strict=True):
            rising = _antiderivative(piece)
            pieces.append((total - _value(rising, low), *rising[1:]))
            total = _value(pieces[-1], high)
        return PolynomialShape(self.breaks, tuple(pieces), total)

    @cached_property
    def squared(self) -> "PolynomialShape":
        return PolynomialShape(self.breaks, tuple(_times(piece, piece) for piece in self.pieces))

    @cached_property
    def self_convolution(self) -> "PolynomialShape":
        # The shape is a sum of terms c (u - b)_+^j / j!, one for each jump of a derivative at a
        # break. Two such terms convolve to c c' (u - b - b')_+^(j + j' + 1) / (j + j' + 1)!.
        sides = zip(self.breaks, pairwise(((0,), *self.pieces, (0,))), strict=True)
        jumps = [
            (at, power, jump * math.factorial(power))
            for at, (left, right) in sides
            for power, jump in enumerate(_shifted(_plus(right, _times(left, (-1,))), at))
        ]
        starting: dict[Fraction, Polynomial] = {}
        for (at, power, jump), (other_at, other_power, other_jump) in product(jumps, jumps):
            degree, start = power + other_power + 1, at + other_at
            term = (0,) * degree + (Fraction(jump * other_jump, math.factorial(degree)),)
            starting[start] = _plus(starting.get(start, ()), term)
        breaks = tuple(sorted(starting))
        pieces: list[Polynomial] = [()]
        for start in breaks[:-1]:
            pieces.append(_plus(pieces[-1], _shifted(starting[start], -start)))
        return PolynomialShape(breaks, tuple(pieces[1:]))


@dataclass(frozen=True, eq=False)
class GaussianShape:
    """P(v) phi(v) + step Phi(v), with v = u / scale."""

    polynomial: Polynomial
    step: float = 0.0
    scale: float = 1.0

    @property
    def reach(self) -> float:
        """Beyond this, the shape is below 1e-15 of its peak."""
        return self.scale * (8.5 + 0.25 * (len(self.polynomial) - 1))

    @cached_property
    def hermite(self) -> Polynomial:
        """P as a series in the probabilists' Hermite polynomials."""
        series, rest = [], self.polynomial
        for order in reversed(range(len(rest))):
            series.append(rest[order])
            rest = _plus(rest, _times(_hermite(order), (-rest[order],)))
        return tuple(reversed(series))

    @cached_property
    def packed(self) -> Packed:
        table = np.array([[self.hermite]], dtype=np.float64)
        return Packed(np.empty(0), table, float(self.step), self.scale)

    def times(self, factor: Polynomial) -> "GaussianShape":
        in_v = tuple(c * self.scale**power for power, c in enumerate(factor))
        return GaussianShape(_times(self.polynomial, in_v), scale=self.scale)

    def moment(self, power: int) -> float:
        """The integral of u^power times the shape."""
        return times_power(self, power).integral.step

    @cached_property
    def derivative(self) -> "GaussianShape":
        # (He_r phi)' = -He_(r+1) phi
        series = [self.step, *(-c for c in self.hermite)]
        return self._of_hermite([c / self.scale for c in series], self.scale)

    @cached_property
    def integral(self) -> "GaussianShape":
        """The integral from the left up to u."""
        step, *rest = (c * self.scale for c in self.hermite)
        return self._of_hermite([-c for c in rest] or [0], self.scale, step)

    @cached_property
    def squared(self) -> "GaussianShape":
        # phi(v)^2 = phi(sqrt(2) v) / sqrt(2 pi)
        square = _times(self.polynomial, self.polynomial)
        terms = (c / math.sqrt(2 * math.pi * 2**power) for power, c in enumerate(square))
        return GaussianShape(tuple(terms), scale=self.scale / math.sqrt(2))

    @cached_property
    def self_convolution(self) -> "GaussianShape":
        # Derivatives of normal densities convolve to a derivative of a wider one.
        orders = enumerate(_times(self.hermite, self.hermite))
        series = [c * self.scale / math.sqrt(2 ** (order + 1)) for order, c in orders]
        return self._of_hermite(series, self.scale * math.sqrt(2))

    @staticmethod
    def _of_hermite(series: Sequence[Any], scale: float, step: float = 0.0) -> "GaussianShape":
        polynomial: Polynomial = ()
        for order, c in enumerate(series):
            polynomial = _plus(polynomial, _times(_hermite(order), (c,)))
        return GaussianShape(polynomial, step, scale)


Shape: TypeAlias = PolynomialShape | GaussianShape


@cache
def times_power(shape: Shape, power: int) -> Any:
    """u^power times the shape."""
    return shape.times((0,) * power + (1,)) if power else shape


def _plus(a: Polynomial, b: Polynomial) -> Polynomial:
    a, b = sorted((a, b), key=len)
    return (*(x + y for x, y in zip(a, b, strict=False)), *b[len(a) :])


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    terms = [0] * (len(a) + len(b) - 1)
    for (i, x), (j, y) in product(enumerate(a), enumerate(b)):
        terms[i + j] += x * y
    return tuple(terms)


def _value(polynomial: Polynomial, at: Any) -> Any:
    return sum(c * at**power for power, c in enumerate(polynomial))


def _derivative(polynomial: Polynomial) -> Polynomial:
    return tuple(power * c for power, c in enumerate(polynomial))[1:] or (0,)


def _antiderivative(polynomial: Polynomial) -> Polynomial:
    return (0, *(Fraction(c, power + 1) for power, c in enumerate(polynomial)))


def _shifted(polynomial: Polynomial, origin: Any) -> Polynomial:
    """The same polynomial in powers of u - origin."""
    terms = list(polynomial)
    for done in range(len(terms)):
        for power in reversed(range(done, len(terms) - 1)):
            terms[power] += origin * terms[power + 1]
    return tuple(terms)


@cache
def _hermite(order: int) -> Polynomial:
    if order == 0:
        return (1,)
    below = _hermite(order - 1)
    return _plus((0, *below), _times(_derivative(below), (-1,)))
