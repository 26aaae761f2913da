"""The bounds of a density, and the points that fold onto one another within them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..._support.large_arrays import slices
from ..._support.types import Floats, Numbers
from ..options import Options
from .factors import axis_scales
from .rows import Rows

_IMAGES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Box:
    """The bounds of each axis, infinite at an open end."""

    low: Floats
    high: Floats
    periodic: bool = False

    @classmethod
    def of(cls, options: Options) -> Self | None:
        if options.bounds is None:
            return None
        low, high = np.array(options.bounds).T
        return cls(low, high, options.boundary == "periodic")

    @cached_property
    def axes(self) -> list[int]:
        """Those with a bound."""
        return np.flatnonzero(np.isfinite(self.low) | np.isfinite(self.high)).tolist()

    def contains(self, points: Floats) -> Numbers:
        inside = np.ones(len(points), dtype=bool)
        for axis in self.axes:
            inside &= (points[:, axis] >= self.low[axis]) & (points[:, axis] <= self.high[axis])
        return inside

    def near(self, points: Numbers, reach: Floats) -> Numbers:
        """Which points are within reach of a bound, given a reach for each axis."""
        near = np.zeros(len(points), dtype=bool)
        for axis in self.axes:
            if self.low[axis] > -np.inf:
                near |= points[:, axis] <= self.low[axis] + reach[axis]
            if self.high[axis] < np.inf:
                near |= points[:, axis] >= self.high[axis] - reach[axis]
        return near

    def fold(self, points: Floats) -> Floats:
        """The points, mirrored or wrapped into the box."""
        points = points.copy()
        for axis in self.axes:
            x, low, high = points[:, axis], self.low[axis], self.high[axis]
            if self.periodic:
                folded = low + (x - low) % (high - low)
            elif math.isinf(high - low):
                folded = 2 * (high if math.isinf(low) else low) - x
            else:
                folded = high - np.abs((x - low) % (2 * (high - low)) - (high - low))
            points[:, axis] = np.where((x < low) | (x > high), folded.clip(low, high), x)
        return points

    def images(
        self, points: Numbers, rows: Rows, factor: Floats, budgets: Floats
    ) -> Iterator[tuple[Floats, Numbers]]:
        """Batches of the other points that fold onto `points`, with the index of each one's source.

        Images are left out if their squared whitened distance from the rows' box must exceed their
        source's budget.
        """
        scales, axes = axis_scales(factor), self.axes
        # A squared distance is at least that along any axis, and at least their sum over this.
        stretch = np.linalg.norm(factor[axes] / scales[axes, None], 2) ** 2
        sources = np.flatnonzero(self.near(points, math.sqrt(budgets.max(initial=0)) * scales))
        batch = points.take(sources, axis=0).astype(np.float64, copy=False)
        pending = [(0, batch, sources, budgets[sources] * stretch, False)]
        while pending:
            done, batch, sources, left, moved = pending.pop()
            if done == len(axes):
                if moved:
                    yield batch, sources
                continue
            axis = axes[done]
            reach = math.sqrt(budgets[sources].max(initial=0)) * scales[axis]
            allowed, found = np.minimum(left, budgets[sources]), []
            places = list(self.places(batch[:, axis], axis, min(reach, 40 * scales[axis])))
            if not moved:
                pending.append((done + 1, batch, sources, left, False))
            for place in places if moved else places[1:]:
                with np.errstate(over="ignore"):
                    squares = np.square(
                        (place - place.clip(rows.low[axis], rows.high[axis])) / scales[axis]
                    )
                near = np.flatnonzero(squares <= allowed)
                image = batch.take(near, axis=0)
                image[:, axis] = place[near]
                found.append((image, sources[near], (left - squares)[near]))
            joined = [np.concatenate(parts) for parts in zip(*found, strict=True)]
            size = _IMAGES_AT_ONCE // batch.shape[1] // len(places) + 1
            for part in slices(len(joined[0]), size):
                pending.append((done + 1, joined[0][part], joined[1][part], joined[2][part], True))

    def places(self, x: Floats, axis: int, reach: float) -> Iterator[Floats]:
        """x, then the coordinates that fold onto it from up to `reach` outside the box."""
        low, high = self.low[axis], self.high[axis]
        yield x
        if math.isinf(width := high - low):
            end = high if math.isinf(low) else low
            yield end - (x - end)
            return
        for turn in range(int(reach / width) + 1):
            mirrored = not self.periodic and turn % 2 == 0
            yield low - turn * width - (x - low if mirrored else high - x)
            yield high + turn * width + (high - x if mirrored else x - low)
