"""Sums over pairs of rows of a Gaussian's derivatives, which estimate a density's curvature.

With u the whitened difference of two rows and g(u) = exp(-|u|^2 / 2), each sum is over
w_i w_j D g(u) for i != j. Rows far apart are first wrapped onto a torus: that keeps time, memory
and rounding bounded, and only overlays distant parts of the data.
"""

import math
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Protocol

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from .lattices import Lattice
from .rows import Rows
from .windows import ROUGH

#: The most rows to take pair by pair, and to spread on a lattice.
_MAX_PAIR_ROWS = 1200
_MAX_LATTICE_ROWS = 2**21
_WINDOW = replace(ROUGH[0], spacing=0.5)
_MAX_CELLS = {2: 256, 3: 64}


class Curvature(Protocol):
    #: The sum of g itself.
    closeness: float

    def fourth(self, matrix: Floats) -> Floats:
        """The fourth derivatives, contracted on two indices with a symmetric `matrix`."""

    def sixth(self) -> float:
        """Minus the Laplacian, taken three times."""


def row_limit(dimensions: int) -> int:
    return _MAX_LATTICE_ROWS if dimensions <= 3 else _MAX_PAIR_ROWS


def curvature(rows: Rows, images: Rows | None, whitening: Floats) -> Curvature:
    """Over pairs of `rows`, and pairs of a row with one of `images`."""
    on_lattice = rows.dimensions == 2 or (rows.dimensions == 3 and len(rows) > 400)
    return (_Spectrum if on_lattice else _Pairs)(rows, images, whitening)


class _Spectrum:
    """From the power spectrum of the binned rows, in O(n)."""

    def __init__(self, rows: Rows, images: Rows | None, whitening: Floats) -> None:
        d, origin = rows.dimensions, rows.middle()
        few = whitening @ (rows.values[:: len(rows) // 256 | 1].T - origin[:, None])
        spans = np.fmin((1.1 * np.ptp(few, axis=1) + 10) / _WINDOW.spacing, _MAX_CELLS[d])
        cells = [16 * math.ceil(span / 16) for span in spans]
        shape = tuple(count + 3 for count in cells)
        lattice = Lattice(
            origin, whitening / _WINDOW.spacing, np.zeros(d), shape, _WINDOW.terms, True
        )
        own = _transform(lattice, rows)
        both = own if images is None else own + _transform(lattice, images)
        moments = (own.real * both.real + own.imag * both.imag) / rows.total**2
        for axis, count in enumerate(cells):
            table = _moment_table(count, axis == d - 1)
            moments = moments.reshape(len(table), -1).T @ table
        # Entry (a, b, ...) is the spectrum's moment with those powers, less the part from i = j.
        self._moments = moments.reshape((7,) * d) - _normal_moments(d) / rows.kish_size()
        self._axes = np.eye(d, dtype=np.intp)
        self.closeness = float(self._moments.flat[0])

    def fourth(self, matrix: Floats) -> Floats:
        unit = self._axes
        pairs = unit[:, :, None] + unit[:, None]
        powers = pairs[..., None, None] + pairs[:, None, None]
        return (self._moments[tuple(powers)] * matrix).sum(axis=(2, 3))

    def sixth(self) -> float:
        triples = product(2 * self._axes, repeat=3)
        return float(sum(self._moments[tuple(a + b + c)] for a, b, c in triples))


@cache
def _moment_table(count: int, half: bool) -> Floats:
    """(frequency, power): each power times the Gaussian's transform, over that of two windows."""
    angles = 2 * np.pi * (np.fft.rfftfreq(count) if half else np.fft.fftfreq(count))
    weights = _WINDOW.spectrum(angles) / count
    weights[1:] *= 2 if half else 1
    return np.vander(angles / _WINDOW.spacing, 7, increasing=True) * weights[:, None]


@cache
def _normal_moments(dimensions: int) -> Floats:
    return np.array(math.prod(np.ix_(*[[1.0, 0, 1, 0, 3, 0, 15]] * dimensions)))


def _transform(lattice: Lattice, rows: Rows) -> np.ndarray:
    nodes, _ = primitives("multivariate").spread(lattice, rows.values, rows.weights)
    for _ in range(nodes.ndim):
        nodes[:3] += nodes[-3:]
        nodes = nodes[:-3].transpose(*range(1, nodes.ndim), 0)
    return np.fft.rfftn(nodes)


class _Pairs:
    """From matrix products over every pair, in O(n^2 d)."""

    def __init__(self, rows: Rows, images: Rows | None, whitening: Floats) -> None:
        parts = [rows] if images is None else [rows, images]
        places = (np.vstack([part.values for part in parts]) - rows.middle()) @ whitening.T
        self._others = np.nan_to_num((places + 512) % 1024 - 512)
        self._own = self._others[: len(rows)]
        weights = np.concatenate([part.shares() * (part.total / rows.total) for part in parts])
        self._squares = self._quadratic(np.eye(rows.dimensions))
        # Single precision is ample for a bandwidth, and its exponential is several times faster.
        self._terms = np.exp(np.minimum(self._squares, 100) * np.float32(-0.5))
        self._terms *= weights.astype(np.float32)
        self._terms *= weights[: len(rows), None].astype(np.float32)
        np.fill_diagonal(self._terms, 0)
        self.closeness = float(self._terms.sum())

    def fourth(self, matrix: Floats) -> Floats:
        unit = np.eye(len(matrix))
        if np.array_equal(matrix, unit):
            terms = self._terms * (self._squares - (len(matrix) + 4))
            return self._outer(terms) - unit * (float(terms.sum()) + 2 * self.closeness)
        terms = self._terms * (self._quadratic(matrix) - float(matrix.trace()))
        mixed = matrix @ self._outer(self._terms)
        constant = 2 * self.closeness * matrix - unit * float(terms.sum())
        return self._outer(terms) - 2 * (mixed + mixed.T) + constant

    def sixth(self) -> float:
        d, s = self._own.shape[1], self._squares
        cubic = ((3 * (d + 4) - s) * s - 3 * (d + 2) * (d + 4)) * s + d * (d + 2) * (d + 4)
        return float((self._terms * cubic).sum())

    def _quadratic(self, matrix: Floats) -> np.ndarray:
        """u^T matrix u for each pair."""
        mapped, count = self._others @ matrix, len(self._own)
        lengths, ones = (mapped * self._others).sum(axis=1), np.ones(len(mapped))
        left = np.column_stack([-2 * mapped, lengths, ones])[:count]
        return (left @ np.column_stack([self._others, ones, lengths]).T).astype(np.float32)

    def _outer(self, terms: np.ndarray) -> Floats:
        """The sum of terms u u^T."""
        own, others, terms = self._own, self._others, terms.astype(np.float64)
        mixed = own.T @ (terms @ others)
        plain = own.T * terms.sum(axis=1) @ own + others.T * terms.sum(axis=0) @ others
        return plain - mixed - mixed.T
