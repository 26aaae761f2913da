"""Functions between vectors that the core applies inside a step. All take one point a row."""

from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.blas import product
from .._support.types import Floats


class Backed:
    """An object with a counterpart in each backend, built on first use and left out of pickles."""

    def _build(self, backend: Any) -> Any:
        raise NotImplementedError

    @property
    def core(self) -> Any:
        """The counterpart in the backend now in use."""
        backend, built = primitives("sampling"), self.__dict__.setdefault("_built", {})
        if backend not in built:
            built[backend] = self._build(backend)
        return built[backend]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.copy().items() if name != "_built"}


class Map(Backed):
    """A function from `inputs` numbers to `outputs` numbers."""

    inputs: int
    outputs: int

    def __call__(self, rows: Floats) -> Floats:
        return self.core(rows)


class Affine(Map):
    """shift + A x."""

    shift: Floats

    def linear(self, rows: Floats) -> Floats:
        """A x."""
        raise NotImplementedError

    def adjoint(self, rows: Floats) -> Floats:
        """The transpose of A, times x."""
        raise NotImplementedError


class Diagonal(Affine):
    """shift + scale * x."""

    def __init__(self, shift: Floats, scale: Floats) -> None:
        self.shift, self.scale = shift, scale
        self.inputs = self.outputs = len(shift)

    def _build(self, backend: Any) -> Any:
        return backend.diagonal_map(self.shift, self.scale)

    def linear(self, rows: Floats) -> Floats:
        return rows * self.scale

    adjoint = linear


class Dense(Affine):
    """shift + matrix x. A lower triangle costs half."""

    def __init__(self, shift: Floats, matrix: Floats) -> None:
        self.shift, self.matrix = shift, np.ascontiguousarray(matrix)
        self.outputs, self.inputs = matrix.shape

    def _build(self, backend: Any) -> Any:
        return backend.dense_map(self.shift, self.matrix)

    def linear(self, rows: Floats) -> Floats:
        return product(rows, self.matrix.T)

    def adjoint(self, rows: Floats) -> Floats:
        return product(rows, self.matrix)


class Stretch(Affine):
    """Stretches x - centre by `scales` along the orthonormal rows of `axes`, and adds `to`."""

    def __init__(self, axes: Floats, scales: Floats, centre: Floats, to: Floats) -> None:
        self._inner = Dense(-axes @ centre, axes)
        self._outer = Dense(to - centre, axes.T * (scales - 1))
        self.shift = to - self.linear(centre)
        self.inputs = self.outputs = len(to)

    def _build(self, backend: Any) -> Any:
        return backend.low_rank_map(self._inner.core, self._outer.core)

    def linear(self, rows: Floats) -> Floats:
        return rows + self._outer.linear(self._inner.linear(rows))

    adjoint = linear


def affine(shift: Floats, factor: Floats) -> Diagonal | Dense:
    """The map with a matrix, or with a vector for its diagonal."""
    return Diagonal(shift, factor) if factor.ndim == 1 else Dense(shift, factor)


def identity(dim: int) -> Diagonal:
    """The map that changes nothing."""
    return Diagonal(np.zeros(dim), np.ones(dim))
