"""The linear model y = X b + e with standard normal b and e, to which the others reduce."""

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .triangles import check_coefficients, divided, triangle


def white_fit(design: Floats, y: Floats | None = None) -> Floats:
    """The `triangle` of the rows under that prior. Without `y`, R'R = I + X'X."""
    check_coefficients(size := design.shape[1])
    width = size if y is None else size + 1
    prior = np.zeros((width, width))
    prior.ravel()[: size * width : width + 1] = 1  # the diagonal, but for y
    return triangle(design, y, prior)


def one_step(design: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Each y's standard deviation given those before it, and its error in units of that."""
    if not 0 < len(design) < design.shape[1]:
        return primitives("models").innovations(np.column_stack([design, y]))
    factor = white_fit(design.T)  # of I + XX', the covariance of y
    return factor.diagonal(), divided(y, factor)


def evidence_terms(design: Floats, y: Floats) -> tuple[float, float]:
    """y' (I + XX')^-1 y, and half the log determinant of that matrix."""
    if len(design) >= design.shape[1]:
        return fit_terms(white_fit(design, y))
    pivots, errors = one_step(design, y)
    return float(errors @ errors), float(np.log(pivots).sum())


def fit_terms(found: Floats) -> tuple[float, float]:
    """A fit's sum of squares, and half the log determinant of its posterior precision."""
    misfit = float(found[-1, -1])
    return misfit * misfit, float(np.log(found.diagonal()[:-1]).sum())
