"""Modes and highest-density regions."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._support.log_weights import quantile_rows
from ..._support.types import Floats, Numbers
from .mesh import EVEN_PANELS, merged
from .model import Model
from .roots import solve_one, solve_rising

#: A rise of less than this share of the highest peak is taken for rounding.
LEAST_PROMINENCE = 1e-9
#: A peak or a trough passes the nearest mesh point by less than this share of its height.
HIDDEN = 0.1
_NINTHS = np.linspace(0, 1, 9)


class Peaks:
    """The local maxima of a density, and the sets where it exceeds a level."""

    def __init__(self, model: Model) -> None:
        self.model = model
        #: Whether to look inside only those panels whose edges come near the height sought.
        self._is_long = len(model.edges) > EVEN_PANELS and not model.kernel.compact

    @cached_property
    def modes(self) -> Floats:
        """Each local maximum, from left to right."""
        return self._maxima(*self._whole)

    @cached_property
    def mode(self) -> float:
        """The highest of them. The mesh is fine enough to show which few it can be."""
        mesh, values = self._near(self._first_look[1].max())
        positions = self._maxima(mesh, np.maximum(values, (1 - HIDDEN) * values.max()))
        return float(positions[self.model.pdf(positions).argmax() if len(positions) > 1 else 0])

    def highest_region(self, mass: float, cdf: Callable[[Floats], Floats]) -> tuple[float, Floats]:
        """The level above which the density holds `mass`, and the (low, high) rows of that set."""
        h = self.model.h
        rough = _rough_level(*self._first_look, mass, h)
        contours = Contours(self.model, *self._near(rough))
        tried: list[Crossings] = []
        top = contours.values.max() * (1 + HIDDEN)

        def excess(share: float) -> tuple[float, float]:
            tried.append(found := contours.at(share * top, tried[-1] if tried else None))
            below = cdf(found.points)
            error = mass - float((below[1::2] - below[::2]).sum())
            # Far from zero, float64 cannot place the ends any better.
            if abs(error) < 1e-11 + share * top * float(abs(np.spacing(found.points)).sum()) / h:
                return 0.0, 1.0
            slope = share * top * top * float((1 / abs(found.slopes)).sum())
            # A level that touches a peak or a trough gives no usable slope.
            return error, slope if abs(error) > 1e-15 * slope else 0.0

        # A level that equals a mesh value would leave its crossing to rounding.
        solve_one(excess, rough * h / top * (1 - 1e-6), 0.0, 1.0, 2e-16)
        found = next(found for found in reversed(tried) if len(found.points))
        return found.level / h, found.points.reshape(-1, 2)

    @cached_property
    def _first_look(self) -> tuple[Floats, Floats]:
        """Points that show roughly how high the density is, and its values there."""
        edges = self.model.edges
        return (edges, self.model.pdf(edges)) if self._is_long else self._whole

    @cached_property
    def _whole(self) -> tuple[Floats, Floats]:
        return self._meshed(slice(None))

    def _near(self, height: float) -> tuple[Floats, Floats]:
        """A mesh that is fine wherever the density comes near this height, and its values."""
        if not self._is_long:
            return self._whole
        _, at_edges = self._first_look
        # Within one bandwidth, a sum of Gaussians rises at most 14% above both ends.
        return self._meshed(np.maximum(at_edges[:-1], at_edges[1:]) > height / 4)

    def _meshed(self, panels: Numbers | slice) -> tuple[Floats, Floats]:
        """The edges with points inside these panels, and the density there."""
        model, edges = self.model, self.model.edges
        starts, widths = edges[:-1][panels, None], (edges[1:] - edges[:-1])[panels, None]
        if model.kernel.compact:
            # Points just inside each panel show both sides of a kink or a jump.
            inset = np.maximum(
                widths * (1e-9 if model.kernel.jumps else 1e-3), 4 * np.abs(np.spacing(starts))
            )
            inset = np.minimum(inset, widths / 8)
            offsets = np.hstack([inset, widths * _NINTHS[2:-1:2], widths - inset])
        else:
            offsets = widths * _NINTHS[1:-1]
        mesh = merged([edges, (starts + offsets).ravel()])
        if not model.kernel.jumps:  # rounding would decide which of two near twins is a summit
            mesh = mesh[np.append(mesh[1:] - mesh[:-1] > 1e-6 * model.h, True)]
        return mesh, model.pdf(mesh)

    def _maxima(self, mesh: Floats, values: Floats) -> Floats:
        model, last, prominence = self.model, len(mesh) - 1, LEAST_PROMINENCE * values.max()
        if model.bounds.boundary != "periodic":
            return np.sort(_climb(model, mesh, _summits(values, prominence)))
        # A period is cut at its lowest point, since its ends are no peaks in themselves.
        order = np.roll(np.arange(last), -values[:-1].argmin())
        found = order[_summits(values[order], prominence)]
        positions = _climb(model, mesh, found)
        if found.min() == 0:  # the peak at the seam may lie on its other side
            seam = np.append(positions[found.argmin()], _climb(model, mesh, np.array([last])))
            positions[found.argmin()] = seam[model.pdf(seam).argmax()]
        return np.sort(positions)


class Crossings(NamedTuple):
    """Where h times the density passes a level, from left to right."""

    level: float
    points: Floats
    #: Per bandwidth; infinite at an end of the mesh, where the crossing stays put.
    slopes: Floats
    #: The mesh point after each.
    steps: Numbers


class Contours:
    """Where h times the density crosses a level, from its values on a mesh."""

    def __init__(self, model: Model, mesh: Floats, density: Floats) -> None:
        self.model, self.mesh = model, mesh
        # A slight tilt away from the mode decides how much of a flat stretch is taken.
        self.tilt = 1 - np.abs(np.arange(len(mesh)) - density.argmax()) * (1e-7 / len(mesh))
        self.values = values = density * model.h * self.tilt
        rises = values[1:] > values[:-1]
        (rows,) = np.concatenate([[True], rises[1:] != rises[:-1], [True]]).nonzero()
        #: The mesh as it came, its turns, their heights, and 1 for a peak or -1 for a trough.
        self._turns = mesh, rows, values[rows], np.where(np.append(rises, ~rises[-1])[rows], -1, 1)

    def _show_turns(self, level: float) -> None:
        """Adds to the mesh each peak and trough that may pass the level unseen."""
        mesh, rows, heights, signs = self._turns
        near = (signs * (level - heights) >= 0) & (abs(level - heights) < HIDDEN * level)
        if near.any():
            self._turns = mesh, rows[~near], heights[~near], signs[~near]
            found = np.sort(_climb(self.model, mesh, rows[near], signs[near]))
            places, tilt = self.mesh.searchsorted(found), np.interp(found, self.mesh, self.tilt)
            self.mesh = np.insert(self.mesh, places, found)
            self.tilt = np.insert(self.tilt, places, tilt)
            self.values = np.insert(self.values, places, self.model.series(found, 0)[0] * tilt)

    def at(self, level: float, earlier: Crossings | None) -> Crossings:
        """The crossings, sought from the `earlier` ones if those are near."""
        self._show_turns(level)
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


def _rough_level(mesh: Floats, values: Floats, mass: float, h: float) -> float:
    """The level that holds `mass` if each mesh point stands for the stretch after it."""
    order = values[:-1].argsort()[::-1]
    # A longer stretch is a gap in the data.
    held = values[:-1] * np.minimum(mesh[1:] - mesh[:-1], 16 * h)
    return float(values[order[quantile_rows(held[order], mass)]])


def _climb(model: Model, mesh: Floats, found: Numbers, signs: Numbers | int = 1) -> Floats:
    """The maximum of sign times the density between the neighbours of each of some mesh points."""
    low, high = mesh[np.maximum(found - 1, 0)], mesh[np.minimum(found + 1, len(mesh) - 1)]
    sign = signs * np.ones(len(found))
    if not model.kernel.compact:

        def descent(x: Floats, rows: Numbers) -> tuple[Floats, Floats]:
            series = model.series(x, 2) * sign[rows]
            return -series[1], -2 * series[2] / model.h

        return solve_rising(descent, mesh[found], low, high, 1e-10 * model.h, 1e-5 * model.h)
    # A peak may be a kink, so heights alone narrow each bracket, fourfold a round.
    rows = np.arange(len(low))
    for _ in range(14):
        trial = np.minimum(low[:, None] + (high - low)[:, None] * _NINTHS, high[:, None])
        values = model.pdf(trial.ravel()).reshape(trial.shape) * sign[:, None]
        # The middle of a flat top, or else the highest point.
        flat = values >= values.max(axis=1, keepdims=True) - 1e-14 * abs(values).max()
        best = (flat.argmax(axis=1) + 8 - flat[:, ::-1].argmax(axis=1)) // 2
        best = np.where(flat[rows, best], best, values.argmax(axis=1))
        low, high = trial[rows, np.maximum(best - 1, 0)], trial[rows, np.minimum(best + 1, 8)]
    return trial[rows, best]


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
            if climbing:
                summits.append(index)
        elif gain <= 0:
            continue
        elif climbing:
            summits[-1] = index
        extreme = value
    return np.array(summits)
