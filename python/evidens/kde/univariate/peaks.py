"""Modes and highest-density regions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._support.types import Floats, Numbers
from .model import Model
from .roots import solve_one, solve_rising

#: A rise of less than this share of the highest peak is taken for rounding.
LEAST_PROMINENCE = 1e-9
_NINTHS = np.linspace(0, 1, 9)


class Peaks:
    """The local maxima of a density, and the sets where it exceeds a level."""

    def __init__(self, model: Model) -> None:
        self.model = model
        starts, widths = model.edges[:-1, None], np.diff(model.edges)[:, None]
        if model.kernel.compact:
            # Points just inside each panel show both sides of a kink or a jump.
            inset = np.maximum(
                widths * (1e-9 if model.kernel.jumps else 1e-3), 4 * np.abs(np.spacing(starts))
            )
            inset = np.minimum(inset, widths / 8)
            offsets = np.hstack([inset, widths * _NINTHS[2:-1:2], widths - inset])
        else:
            offsets = widths * _NINTHS[1:-1]
        self.mesh = np.unique(np.append(model.edges, starts + offsets))
        self.values = model.pdf(self.mesh)

    @cached_property
    def modes(self) -> tuple[Floats, Floats]:
        """The position and height of each local maximum, from left to right."""
        periodic, mesh = self.model.bounds.boundary == "periodic", self.mesh
        values, last = self.values, len(mesh) - 1
        # A period is cut at its lowest point; otherwise an end of the mesh can be a peak.
        order = np.roll(np.arange(last), -values[:-1].argmin()) if periodic else np.arange(last + 1)
        found = order[_summits(values[order], LEAST_PROMINENCE * values.max())]
        positions = self._climb(found)
        if periodic and found.min() == 0:  # the peak at the seam may lie on its other side
            seam = np.append(positions[found.argmin()], self._climb(np.array([last])))
            positions[found.argmin()] = seam[self.model.pdf(seam).argmax()]
        positions = np.sort(positions)
        return positions, self.model.pdf(positions)

    def highest_region(self, mass: float, cdf: Callable[[Floats], Floats]) -> tuple[float, Floats]:
        """The level above which the density holds `mass`, and the (low, high) rows of that set."""
        contours, level, ends = self._contours, 0.0, np.empty(0)

        def excess(share: float) -> tuple[float, float]:
            nonlocal level, ends
            level = share * contours.peak
            ends, speed = contours.at(level)
            error = mass - float(np.diff(cdf(ends))[::2].sum())
            return 0.0 if abs(error) < 1e-11 else error, share * contours.peak**2 * speed

        solve_one(excess, contours.rough_level(mass) / contours.peak, 0.0, 1.0, 2e-16)
        return level / self.model.h, ends.reshape(-1, 2)

    @cached_property
    def _contours(self) -> "Contours":
        positions, heights = self.modes
        mesh, firsts = np.unique(np.append(self.mesh, positions), return_index=True)
        return Contours(self.model, mesh, np.append(self.values, heights)[firsts] * self.model.h)

    def _climb(self, found: Numbers) -> Floats:
        """The maximum between the neighbours of each of some mesh points."""
        model, mesh = self.model, self.mesh
        low, high = mesh[np.maximum(found - 1, 0)], mesh[np.minimum(found + 1, len(mesh) - 1)]
        if not model.kernel.compact:

            def descent(x: Floats, _: Numbers) -> tuple[Floats, Floats]:
                series = model.series(x, 2)
                return -series[1], -2 * series[2] / model.h

            return solve_rising(descent, mesh[found], low, high, 1e-8 * model.h)
        # A peak may be a kink, so heights alone narrow each bracket, fourfold a round.
        rows = np.arange(len(low))
        for _ in range(14):
            trial = np.minimum(low[:, None] + (high - low)[:, None] * _NINTHS, high[:, None])
            values = model.pdf(trial.ravel()).reshape(trial.shape)
            # The middle of a flat top, or else the highest point.
            flat = values >= values.max(axis=1, keepdims=True) - 1e-14 * self.values.max()
            best = (flat.argmax(axis=1) + 8 - flat[:, ::-1].argmax(axis=1)) // 2
            best = np.where(flat[rows, best], best, values.argmax(axis=1))
            low, high = trial[rows, np.maximum(best - 1, 0)], trial[rows, np.minimum(best + 1, 8)]
        return trial[rows, best]


class Contours:
    """Where h times the density crosses a level, from its values on a mesh that holds its peaks."""

    def __init__(self, model: Model, mesh: Floats, values: Floats) -> None:
        self.model, self.mesh = model, mesh
        # A slight tilt away from the mode decides how much of a flat stretch is taken.
        self.tilt = 1 - 1e-7 * np.abs(np.arange(len(mesh)) - values.argmax()) / len(mesh)
        self.values = values * self.tilt
        self.peak = float(values.max())

    def rough_level(self, mass: float) -> float:
        """The level that holds `mass` if each mesh point stands for the stretch about it."""
        order = np.argsort(self.values)[::-1]
        # A longer stretch is a gap in the data.
        held = np.cumsum(
            (self.values * np.minimum(np.gradient(self.mesh), self.model.h * 16))[order]
        )
        return float(self.values[order[np.searchsorted(held, mass * held[-1])]])

    def at(self, level: float) -> tuple[Floats, float]:
        """The crossings, and the bandwidths by which the set shrinks per unit of level."""
        model, mesh, values = self.model, self.mesh, self.values
        above = np.concatenate([[False], values > level, [False]])
        changes = np.flatnonzero(above[1:] != above[:-1])
        before, after = np.maximum(changes - 1, 0), np.minimum(changes, len(mesh) - 1)
        low, high, signs = mesh[before], mesh[after], np.where(above[changes + 1], 1, -1)
        # At an end of the mesh, the set stays where it is.
        widths = np.where(low < high, high - low, np.inf)
        rises = np.where(low < high, values[after] - values[before], np.inf)
        ends = np.minimum(low + (level - values[before]) / rises * (high - low), high)
        with np.errstate(over="ignore", divide="ignore"):
            slopes = np.abs(rises) / ((high - low) / model.h)
        tilts = self.tilt[before]
        leans = (self.tilt[after] - tilts) / widths

        def excess(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            density, rise = model.series(x, 1)
            tilt = tilts[rows] + leans[rows] * (x - low[rows])
            slope = signs[rows] * (rise * tilt + density * (leans[rows] * model.h))
            slopes[rows] = np.where(np.isfinite(rises[rows]), np.abs(slope), np.inf)
            return signs[rows] * (density * tilt - level), slope / model.h

        if not model.kernel.jumps:  # for which the mesh itself shows the steps
            last_step = 0 if model.kernel.compact else 1e-6 * model.h
            ends = solve_rising(excess, ends, low, high, 1e-11 * model.h, last_step)
        return ends, float((1 / np.maximum(slopes, 1e-200)).sum())


def _summits(values: Floats, prominence: float) -> Numbers:
    """Where the values peak, with a fall of `prominence` on the way to any other peak.

    Importing `scipy.signal.find_peaks` would take a thousand times as long as this does.
    """
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    middles = (firsts + np.append(firsts[1:], len(values)) - 1) // 2  # of each flat stretch
    rises = np.diff(values[middles], prepend=-np.inf, append=-np.inf) > 0
    turns = middles[rises[1:] != rises[:-1]]
    summits, climbing, extreme = [0], True, -np.inf
    for index, value in zip(turns.tolist(), values[turns].tolist(), strict=True):
        gain = value - extreme if climbing else extreme - value
        if gain < -prominence:
            climbing = not climbing
            summits += [index] * climbing
        elif gain <= 0:
            continue
        elif climbing:
            summits[-1] = index
        extreme = value
    return np.array(summits)
