"""Modes and highest-density regions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._support.types import Floats, Numbers
from .model import Model
from .roots import solve_rising

#: A rise of less than this share of the highest peak is taken for rounding.
LEAST_PROMINENCE = 1e-9
_NINTHS = np.linspace(0, 1, 9)


class Peaks:
    """The local maxima of a density, and the sets where it exceeds a level."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Points just inside each panel show the slope on both sides of a kink.
        fractions = (
            np.array([1e-3, 0.25, 0.5, 0.75, 0.999]) if model.kernel.compact else _NINTHS[1:-1]
        )
        inner = model.edges[:-1, None] + np.diff(model.edges)[:, None] * fractions
        self.mesh = np.unique(np.append(model.edges, inner))
        self.values = model.pdf(self.mesh)

    @cached_property
    def modes(self) -> tuple[Floats, Floats]:
        """The position and height of each local maximum, from left to right."""
        from scipy.signal import find_peaks

        periodic = self.model.bounds.boundary == "periodic"
        values, last = self.values, len(self.mesh) - 1
        # A period is cut at its lowest point; otherwise an end of the mesh can be a peak.
        order = np.roll(np.arange(last), -values[:-1].argmin()) if periodic else np.arange(last + 1)
        padded = np.pad(values[order], 1, constant_values=min(values.min(), 0) - values.max())
        found = order[find_peaks(padded, prominence=LEAST_PROMINENCE * values.max())[0] - 1]
        low, high = self.mesh[np.maximum(found - 1, 0)], self.mesh[np.minimum(found + 1, last)]
        positions = self._climb(low, high)
        if periodic and found.min() == 0:  # the peak at the seam may lie on its other side
            seam = np.append(
                positions[found.argmin()], self._climb(self.mesh[-2:-1], self.mesh[-1:])
            )
            positions[found.argmin()] = seam[self.model.pdf(seam).argmax()]
        positions = np.sort(positions)
        return positions, self.model.pdf(positions)

    def highest_region(self, mass: float, cdf: Callable[[Floats], Floats]) -> tuple[float, Floats]:
        """The level above which the density holds `mass`, and the (low, high) rows of that set."""
        from scipy.optimize import brentq

        positions, heights = self.modes
        top, width = positions[heights.argmax()], self.model.h

        mesh, firsts = np.unique(np.append(self.mesh, positions), return_index=True)
        # A slight slope away from the mode decides how much of a flat stretch is taken.
        slope = 1 - 1e-7 * np.abs(np.arange(len(mesh)) - np.searchsorted(mesh, top)) / len(mesh)
        values = np.append(self.values, heights)[firsts] * slope
        scaled_mesh = mesh / width

        def region(level: float) -> Floats:
            above = np.pad(values > level, 1)
            changes = np.flatnonzero(above[1:] != above[:-1])
            before, after = np.maximum(changes - 1, 0), np.minimum(changes, len(mesh) - 1)
            low, high, signs = mesh[before], mesh[after], np.where(above[changes + 1], 1, -1)

            def excess(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
                density, rise = self.model.series(x, 1) * np.interp(x / width, scaled_mesh, slope)
                return signs[rows] * (density - level * width), signs[rows] * rise / width

            share = (level - values[before]) / np.where(
                low < high, values[after] - values[before], 1
            )
            start = np.clip(low + share * (high - low), low, high)
            return solve_rising(excess, start, low, high, 1e-11 * width).reshape(-1, 2)

        def surplus(share: float) -> float:
            if share in (0, 1):
                return 1 - share - mass
            held = float(np.diff(cdf(region(share * values.max()).ravel()))[::2].sum())
            return 0.0 if abs(held - mass) < 1e-11 else held - mass

        share = brentq(surplus, 0, 1, xtol=1e-15, rtol=1e-14, disp=False)
        return share * values.max(), region(share * values.max())

    def _climb(self, low: Floats, high: Floats) -> Floats:
        """The maximum in each bracket, narrowed fourfold a round."""
        rows = np.arange(len(low))
        for _ in range(7 if not self.model.kernel.compact else 14):
            trial = np.minimum(low[:, None] + (high - low)[:, None] * _NINTHS, high[:, None])
            values = self.model.pdf(trial.ravel()).reshape(trial.shape)
            # The middle of a flat top, or else the highest point.
            flat = values >= values.max(axis=1, keepdims=True) - 1e-14 * self.values.max()
            best = (flat.argmax(axis=1) + 8 - flat[:, ::-1].argmax(axis=1)) // 2
            best = np.where(flat[rows, best], best, values.argmax(axis=1))
            low, high = trial[rows, np.maximum(best - 1, 0)], trial[rows, np.minimum(best + 1, 8)]
        positions = trial[rows, best]
        if self.model.kernel.compact:
            return positions
        # Heights settle a smooth peak to half the digits, and a Newton step supplies the rest.
        series = self.model.series(positions, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            polished = positions - self.model.h * series[1] / (2 * series[2])
        return np.where((low <= polished) & (polished <= high), polished, positions)
