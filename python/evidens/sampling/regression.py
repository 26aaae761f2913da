"""What the built-in likelihoods share: a sum of one function over affine predictors."""

import math
from typing import Any, ClassVar

import numpy as np

from .._support.arrays import as_floats, finite_floats
from .._support.checks import check_count
from .._support.types import Floats
from .maps import Dense, Diagonal
from .model import Likelihood

#: Most entries, zeros included, of a design that is given as a sparse matrix (2 GiB).
MAX_SPARSE_ENTRIES = 1 << 28


class Regression(Likelihood):
    """constant + factor * sum(term(predictors)), where the core knows each term by its name."""

    _term: ClassVar[str]
    _concave: ClassVar[bool] = True
    _design: Diagonal | Dense
    _counts: Floats | None = None
    _factor = 1.0
    _constant = 0.0
    #: Predictors above this are far up an exponential wall.
    _ceiling = np.inf

    def _set_predictors(self, design: Any, name: str, shift: Floats, scale: Floats) -> None:
        """Predictors are shift + scale * (design @ parameters); design None is the identity."""
        self._observations = len(shift)
        if design is None:
            self._design = Diagonal(shift, scale)
        else:
            if hasattr(design, "toarray"):
                entries = f"the size of {name}, which is stored densely,"
                check_count(math.prod(design.shape), entries, maximum=MAX_SPARSE_ENTRIES)
                design = design.toarray()
            matrix = as_floats(design, name)
            matrix = matrix[:, None] if matrix.ndim == 1 else matrix
            if matrix.ndim != 2 or len(matrix) != len(shift) or matrix.size == 0:
                raise ValueError(
                    f"{name} must have a row for each of the {len(shift)} observations and a "
                    f"column for each parameter; got shape {matrix.shape}"
                )
            self._design = Dense(shift, finite_floats(matrix, name) * scale[:, None])
        self.dim = self._design.inputs

    def _build(self, backend: Any, dim: int) -> Any:
        return backend.regression_likelihood(
            self._term, self._design.outputs, self._counts, self._factor, self._constant
        )

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        """The slope in each predictor, and minus the curvature or a positive stand-in for it."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(observations={self._observations}, dim={self.dim})"


def observations(values: Any, name: str) -> Floats:
    """A finite vector with at least one entry, which may come as a table of one column."""
    array = np.atleast_1d(finite_floats(values, name))
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or array.size == 0:
        raise ValueError(
            f"{name} must be a vector with at least one entry; got shape {array.shape}"
        )
    return array
