"""Stationary fields on a regular grid, as part of a periodic field on a larger one.

The periodic field's covariance is circulant, so the Hartley transform diagonalises it (circulant
embedding: Dietrich and Newsam 1997).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .maps import Affine

MAX_CELLS = 1 << 25
#: Most cells for each point. Fields that need more are smooth enough for a factor of low rank.
MAX_CELLS_PER_POINT = 256
#: The share of the variance that may be clipped (negative eigenvalues) or dropped (tiny ones).
CLIPPED, DROPPED = 5e-9, 1e-13


@dataclass(frozen=True)
class Grid:
    """Nodes on each axis, their spacing in length scales, and each point's node."""

    shape: tuple[int, ...]
    steps: tuple[float, ...]
    nodes: tuple[Any, ...]


def regular_grid(points: Floats, length_scale: Floats) -> Grid | None:
    """The grid on which the points lie, in any order and with any gaps; None if there is none."""
    steps, nodes = [], []
    for axis, scale in zip(points.T, length_scale, strict=True):
        rounding = 4 * np.spacing(np.abs(axis).max())
        offsets = axis - axis.min()
        gaps = np.diff(np.unique(offsets))
        if not (gaps := gaps[gaps > rounding]).size:
            continue
        intervals = np.rint(gaps / gaps.min()).sum()
        step = offsets.max() / intervals
        node = np.rint(offsets / step)
        if intervals > MAX_CELLS or np.abs(node * step - offsets).max() > rounding + 1e-9 * scale:
            return None
        steps.append(step / scale)
        nodes.append(node.astype(np.intp))
    shape = tuple(int(node.max()) + 1 for node in nodes)
    return Grid(shape, tuple(steps), tuple(nodes)) if nodes else None


class Circulant(Affine):
    """Scales white noise by the root of the spectrum, transforms it, and reads off the points."""

    def __init__(self, shift: Floats, spectrum: Floats, nodes: tuple[Any, ...]) -> None:
        self.shift, self._shape = shift, spectrum.shape
        self._active = np.flatnonzero(spectrum > DROPPED * spectrum.mean())
        self._roots = np.sqrt(spectrum.flat[self._active] / spectrum.size)
        self._cells = np.ravel_multi_index(nodes, self._shape)
        self._half_cells = np.ravel_multi_index(
            nodes, (*self._shape[:-1], self._shape[-1] // 2 + 1)
        )
        self.inputs, self.outputs = len(self._active), len(shift)

    @property
    def core(self) -> Any:
        """Not cached: the collector could not free a cycle that passes through the extension."""
        return primitives("sampling").python_map(self._apply, self.inputs, self.outputs)

    def _apply(self, rows: Floats) -> Floats:
        return self.shift + self.linear(rows)

    def linear(self, rows: Floats) -> Floats:
        from scipy.fft import rfftn

        cells, out = np.zeros(self._shape), np.empty((len(rows), self.outputs))
        active = slice(None) if self.inputs == cells.size else self._active
        for row, to in zip(rows, out, strict=True):
            cells.reshape(-1)[active] = row * self._roots
            # The points lie in the first half of each axis, which is all a real FFT returns.
            waves = rfftn(cells).take(self._half_cells)
            np.subtract(waves.real, waves.imag, out=to)
        return out

    def adjoint(self, rows: Floats) -> Floats:
        from scipy.fft import fftn

        out = np.empty((len(rows), self.inputs))
        for row, to in zip(rows, out, strict=True):
            cells = np.bincount(self._cells, row, math.prod(self._shape)).reshape(self._shape)
            waves = fftn(cells).take(self._active)
            np.multiply(waves.real - waves.imag, self._roots, out=to)
        return out


def embed(
    grid: Grid, correlation: Callable[[Floats], Floats], mean: Floats, std: float
) -> Circulant | None:
    """The field on the first period whose spectrum is nonnegative; None past the limits."""
    from scipy.fft import fftn, next_fast_len

    reach = min((count - 1) * step for count, step in zip(grid.shape, grid.steps, strict=True))
    while True:
        halves = [
            max(count - 1, round(reach / step))
            for count, step in zip(grid.shape, grid.steps, strict=True)
        ]
        if math.prod(2 * half for half in halves) > min(MAX_CELLS, MAX_CELLS_PER_POINT * len(mean)):
            return None
        periods = [2 * next_fast_len(half, real=True) for half in halves]
        lags = [
            np.minimum(np.arange(period), period - np.arange(period)) * step
            for period, step in zip(periods, grid.steps, strict=True)
        ]
        squares = sum(np.meshgrid(*(lag**2 for lag in lags), indexing="ij", sparse=True))
        spectrum = fftn(correlation(np.sqrt(squares))).real
        if np.minimum(spectrum, 0).mean() > -CLIPPED:
            return Circulant(mean, std**2 * spectrum, grid.nodes)
        reach *= 1.4
