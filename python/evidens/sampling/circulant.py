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
CLIPPED, DROPPED = 5e-9, 1e-10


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
        largest = np.abs(axis).max()
        rounding = 4 * np.spacing(largest)
        offsets = axis - axis.min()
        gaps = np.diff(np.unique(offsets))
        if not (gaps := gaps[gaps > rounding]).size:
            continue
        intervals = np.rint(gaps / gaps.min()).sum()
        step = offsets.max() / intervals
        node = np.rint(offsets / step)
        if largest < 1e38 and np.array_equal(axis, axis.astype(np.float32)):
            rounding = min(2.0**-22 * largest, step / 20)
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
    from scipy.fft import dctn, next_fast_len

    spans = np.array(grid.shape) - 1
    reach = min(spans * grid.steps)
    while True:
        needed = np.maximum(spans, np.rint(reach / np.array(grid.steps)))
        if np.prod(2 * needed) > min(MAX_CELLS, MAX_CELLS_PER_POINT * len(mean)):
            return None
        halves = [next_fast_len(int(half), real=True) for half in needed]
        lags = np.ix_(*(np.arange(half + 1) for half in halves))
        squares = sum((lag * step) ** 2 for lag, step in zip(lags, grid.steps, strict=True))
        plain = correlation(np.sqrt(squares))
        for values in (plain, plain * math.prod(map(_taper, lags, spans))):
            # The correlation is even, so a cosine transform gives half the spectrum on each axis.
            spectrum = np.pad(dctn(values, type=1), [(0, half - 1) for half in halves], "reflect")
            if np.minimum(spectrum, 0).mean() > -CLIPPED:
                return Circulant(mean, std**2 * spectrum, grid.nodes)
        reach *= 1.3


def _taper(lags: Any, span: int) -> Any:
    """1 at the grid's own lags, then smoothly down to 0. For Matern fields it halves the period."""
    from scipy.special import erfc

    beyond = (lags - span) / max(lags.size - 1 - span, 1)
    return np.where(beyond > 0, erfc(9 * beyond - 4.5) / 2, 1.0)
