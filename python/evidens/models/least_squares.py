"""The linear model y = X b + e with standard normal b and e, to which the others reduce."""

import math
from dataclasses import dataclass

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .triangles import divided, triangle


@dataclass(frozen=True)
class WhiteFit:
    """The posterior of b.

    Attributes:
        factor: Upper triangle R, where R'R = I + X'X is the posterior precision.
        projection: R times the posterior mean.
        squares: y' (I + XX')^-1 y.
    """

    factor: Floats
    projection: Floats
    squares: float

    @classmethod
    def of(cls, design: Floats, y: Floats) -> "WhiteFit":
        found = triangle(design, y, unit_prior=True)
        misfit = float(found[-1, -1])
        return cls(found[:-1, :-1], found[:-1, -1], misfit * misfit)

    def image(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The posterior mean of `matrix` @ b, and a factor F of its covariance FF'."""
        spread = divided(matrix, self.factor)
        return spread @ self.projection, spread


def one_step(design: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each y's standard deviation given those before it, and its error in units of that."""
    if not 0 < len(design) < design.shape[1]:
        return primitives("models").innovations(np.column_stack([design, y]))
    factor = triangle(design.T, unit_prior=True)  # of I + XX', the covariance of y
    return np.abs(factor.diagonal()), divided(y, factor)


def evidence_terms(design: Floats, y: Floats) -> tuple[float, float]:
    """y' (I + XX')^-1 y, and half the log determinant of that matrix."""
    if len(design) < design.shape[1]:
        pivots, errors = one_step(design, y)
        squares = float(errors @ errors)
    else:
        fit = WhiteFit.of(design, y)
        pivots, squares = fit.factor.diagonal(), fit.squares
    return squares, sum(math.log(abs(pivot)) for pivot in pivots.tolist())
