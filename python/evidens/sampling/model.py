"""A likelihood as a function of white coordinates, in the form that the core runs."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from .._support.arrays import as_floats
from .._support.backend import primitives
from .._support.blas import one_blas_thread
from .._support.types import Floats
from .maps import Affine, Backed, Dense, Diagonal, Map, identity
from .mixture import Mixture
from .rotation import Rotated, is_wide
from .walkers import Move, Trace, Walkers

#: Most entries of a design matrix widened by a prior with more inputs than outputs.
MAX_FOLDED_ENTRIES = 1 << 26


class Likelihood:
    """A log likelihood that the core can evaluate."""

    #: The number of parameters, if the likelihood fixes it.
    dim: int | None = None
    #: From parameters to the likelihood's own inputs, if those differ.
    _design: Diagonal | Dense | None = None

    def _build(self, backend: Any, dim: int) -> Any:
        raise NotImplementedError

    def __call__(self, parameters: Any) -> Any:
        """The log likelihood of a ``(dim,)`` vector, or of each row of a ``(batch, dim)`` array."""
        points = as_floats(parameters, "parameters")
        rows = points[None] if points.ndim == 1 else np.atleast_2d(points)
        if rows.ndim > 2 or rows.shape[1] != (self.dim or max(rows.shape[1], 1)):
            dim = self.dim or "dim"
            raise ValueError(
                f"parameters must have shape ({dim},) or (batch, {dim}); got {points.shape}"
            )
        if 0 in np.isfinite(points).tobytes():  # a False is a zero byte; faster than `all`
            raise ValueError("parameters contains NaN, missing or infinite values")
        key, built = (primitives("sampling"), rows.shape[1]), vars(self).setdefault("_built", {})
        if key not in built:
            built[key] = Model(self, identity(rows.shape[1]), fold=False).core
        values = built[key](rows)
        return values if points.ndim == 2 else values.item()

    __getstate__ = Backed.__getstate__


class PythonLikelihood(Likelihood):
    """A user's callable. If `vectorized`, it gets `batch` rows a call, or all if that is None."""

    def __init__(self, function: Callable[..., Any], vectorized: bool, batch: int | None) -> None:
        self._function, self._vectorized, self._batch = function, vectorized, batch

    def _build(self, backend: Any, dim: int) -> Any:
        if not self._vectorized:
            return backend.python_likelihood(partial(_call_on_each, self._function), dim, 64)
        call = partial(_call_on_all, self._function, self._batch or 0)
        return backend.python_likelihood(call, dim, self._batch or 1 << 40)


def _call_on_each(function: Callable[..., Any], points: Floats) -> Floats:
    values = [function(point) for point in points]
    if not {*map(type, values)} <= {float, np.float64}:
        values = [_checked(v, p, 1, "one number")[0] for v, p in zip(values, points, strict=True)]
    return np.array(values, float)


def _call_on_all(function: Callable[..., Any], batch: int, points: Floats) -> Floats:
    if (count := len(points)) < batch:  # one shape throughout spares JAX from compiling again
        return _call_on_all(function, batch, points[np.arange(batch) % count])[:count]
    values = function(points)
    if type(values) is np.ndarray and values.dtype is points.dtype and values.shape == (count,):
        return values
    return _checked(values, points, count, "one number a row with vectorized=True")


def _checked(value: Any, points: Floats, size: int, expected: str) -> Floats:
    if value is None:
        raise TypeError(f"the log likelihood returned None at {show(points)}; return {expected}")
    array = as_floats(value, "the log likelihood's result")
    if array.size != size or array.squeeze().ndim > 1:
        raise ValueError(
            f"the log likelihood must return {expected}, but gave shape {array.shape} for an "
            f"input of shape {points.shape}: {show(points)}. Sum over the observations."
        )
    return array.reshape(size)


def show(point: Floats) -> str:
    """A point for an error message, in full precision unless it is long."""
    return np.array2string(point, separator=", ", floatmode="unique", threshold=50)


def _refuse(point: Floats, value: float) -> None:
    raise ValueError(
        f"the log likelihood is {'NaN' if np.isnan(value) else '+inf'} at {show(point)}. "
        "Return -inf where the parameters are impossible, or give a prior that excludes them."
    )


class Model(Backed):
    """likelihood(design(transform(white))), with the two maps multiplied out where that pays.

    With `rotate`, the white coordinates of a wide design are `Rotated` ones.
    """

    def __init__(
        self, likelihood: Likelihood, transform: Map, *, fold: bool = True, rotate: bool = False
    ) -> None:
        self.likelihood, self.transform = likelihood, transform
        self.design, self.folded = likelihood._design, False
        if fold and isinstance(design := self.design, Dense) and isinstance(transform, Affine):
            entries = design.outputs * transform.inputs
            if entries <= max(MAX_FOLDED_ENTRIES, design.matrix.size):
                shift = design.shift + np.einsum("ij,j->i", design.matrix, transform.shift)
                with one_blas_thread() if isinstance(transform, Dense) else nullcontext():
                    self.design = Dense(shift, transform.adjoint(design.matrix))
                self.folded = True
                if rotate and is_wide(self.design):
                    self.transform = rotated = Rotated(transform, self.design)
                    self.design = rotated.design

    def _build(self, backend: Any) -> Any:
        likelihood = self.likelihood._build(backend, self.transform.outputs)
        design = self.design.core if self.design else None
        return backend.Model(self.transform.core, design, self.folded, likelihood, _refuse)

    def log_likelihood(self, white: Floats) -> Floats:
        """The value at each row."""
        return self.core(white)

    def advance(
        self, mixture: Mixture, move: Move, walkers: Walkers, steps: int, trace: Trace | None
    ) -> Walkers:
        """The walkers after `steps` steps. Those passed in are left as they were."""
        frames, values = walkers.frames.copy(), walkers.log_likelihood.copy()
        accepted = np.zeros(len(values), np.int64)
        state = (frames, values, accepted, walkers.keys, walkers.step)
        primitives("sampling").advance(self.core, mixture.core, move, *state, steps, trace)
        return Walkers(frames, values, accepted, walkers.keys, walkers.step + steps)
