"""Modes and highest-density regions."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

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
        return self._maxima(self.values)

    @cached_property
    def mode(self) -> float:
        """The highest of them. The mesh is fine enough to show which few it can be."""
        positions, heights = self._maxima(np.maximum(self.values, 0.9 * self.values.max()))
        return float(positions[heights.argmax()])

    def _maxima(self, values: Floats) -> tuple[Floats, Floats]:
        periodic, last = self.model.bounds.boundary == "periodic", len(self.mesh) - 1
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
        contours, peak = self._contours, self._contours.peak
        tried: list[Crossings] = []

        def excess(share: float) -> tuple[float, float]:
            tried.append(found := contours.at(share * peak, tried[-1] if tried else None))
            below = cdf(found.points)
            error = mass - float((below[1::2] - below[::2]).sum())
            shrinking = float((1 / abs(found.slopes)).sum())
            return 0.0 if abs(error) < 1e-11 else error, share * peak * peak * shrinking

        solve_one(excess, contours.rough_level(mass) / peak, 0.0, 1.0, 2e-16)
        return tried[-1].level / self.model.h, tried[-1].points.reshape(-1, 2)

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

            return solve_rising(descent, mesh[found], low, high, 1e-10 * model.h, 1e-5 * model.h)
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


class Crossings(NamedTuple):
    """Where h times the density passes a level, from left to right."""

    level: float
    points: Floats
    #: Per bandwidth; infinite at an end of the mesh, where the crossing stays put.
    slopes: Floats
    #: The mesh point after each.
    steps: Numbers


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

    def at(self, level: float, earlier: Crossings | None) -> Crossings:
        """The crossings, sought from the `earlier` ones if those are near."""
        model, mesh, values = self.model, self.mesh, self.values
        above = np.concatenate([[False], values > level, [False]])
        (steps,) = (above[1:] != above[:-1]).nonzero()
        before, after = np.maximum(steps - 1, 0), np.minimum(steps, len(mesh) - 1)
        low, high, signs = mesh[before], mesh[after], np.where(above[steps + 1], 1.0, -1.0)
        inner = low < high
        widths = np.where(inner, high - low, model.h)
        rises = np.where(inner, values[after] - values[before], np.inf)
        slopes = signs * np.maximum(abs(rises) * (model.h / widths), 1e-200)
        points = np.minimum(low + (level - values[before]) / rises * widths, high)
        if model.kernel.jumps:  # the mesh itself shows the steps
            return Crossings(level, points, slopes, steps)
        if earlier and np.array_equal(steps, earlier.steps):
            with np.errstate(over="ignore"):
                moved = earlier.points + (level - earlier.level) / earlier.slopes * model.h
            points = np.minimum(np.maximum(moved, low), high)
        tilts = self.tilt[before]
        leans = (self.tilt[after] - tilts) / widths

        def excess(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            (density, rise), sign, lean = model.series(x, 1), signs[rows], leans[rows]
            tilt = tilts[rows] + lean * (x - low[rows])
            slope = sign * (rise * tilt + density * (lean * model.h))
            slopes[rows] = np.where(inner[rows], sign * np.maximum(slope, 1e-200), np.inf)
            return sign * (density * tilt - level), slope / model.h

        last_step = 0 if model.kernel.compact else 3e-6 * model.h
        points = solve_rising(excess, points, low, high, 1e-11 * model.h, last_step)
        return Crossings(level, points, slopes, steps)


def _summits(values: Floats, prominence: float) -> Numbers:
    """Where the values peak, with a fall of `prominence` on the way to any other peak.

    Importing `scipy.signal.find_peaks` would take a thousand times as long as this does.
    """
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    (changes,) = (padded[1:] != padded[:-1]).nonzero()
    middles = (changes[:-1] + changes[1:] - 1) // 2  # of each flat stretch
    rises = padded[changes + 1] > padded[changes]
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
