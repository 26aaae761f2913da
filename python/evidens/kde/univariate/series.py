"""Arithmetic on truncated Taylor series, so that one formula gives a density and its derivatives.

A series is an array with the coefficient of (dx / h)^k in row k, and a column for each point.
"""

import math
from fractions import Fraction
from functools import cache

import numpy as np

from ..._support.types import Floats
from ..shapes import Shape


@cache
def taylor_shapes(shape: Shape, order: int) -> tuple[Shape, ...]:
    """The shape's k-th derivative over k!, for k up to `order`."""
    shapes, derivative = [shape], shape
    for k in range(1, order + 1):
        derivative = derivative.derivative
        shapes.append(derivative.times((Fraction(1, math.factorial(k)),)))
    return tuple(shapes)


def product(a: Floats, b: Floats) -> Floats:
    result = a[0] * b
    for k in range(1, len(a)):
        result[k:] += a[k] * b[:-k]
    return result


def quotient(a: Floats, b: Floats) -> Floats:
    result = a / b[0]
    for k in range(1, len(a)):
        result[k] -= (result[:k] * b[k:0:-1]).sum(axis=0) / b[0]
    return result


def exponential(a: Floats) -> Floats:
    result = np.empty_like(a)
    result[0] = np.exp(a[0])
    for k in range(1, len(a)):
        result[k] = (np.arange(1, k + 1)[:, None] * a[1 : k + 1] * result[:k][::-1]).sum(axis=0) / k
    return result


def logarithm(a: Floats) -> Floats:
    result = np.empty_like(a)
    result[0] = np.log(a[0])
    if len(a) > 1:
        powers = np.arange(1, len(a))[:, None]
        result[1:] = quotient(powers * a[1:], a[:-1]) / powers
    return result
