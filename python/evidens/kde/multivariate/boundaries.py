"""Densities confined to a box, by folding the kernels back into it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._support.types import Floats, Numbers
from ..options import Options
from .factors import axis_scales, slice_scales, triangular
from .rows import Rows
from .sums import KernelSum, grid_by_points

MAX_IMAGES = 10**5
_IMAGES_AT_ONCE = 2**20
#: A Gaussian this many periods wide folds to a constant, within 1e-12.
_LEVEL_PERIODS = 1.2


@dataclass(frozen=True, eq=False)
class Box:
    """The bounds of each axis, infinite at an open end."""

    low: Floats
    high: Floats
    periodic: bool

    @classmethod
    def of(cls, options: Options) -> Self | None:
        if options.bounds is None:
            return None
        low, high = np.array(options.bounds).T
        return cls(low, high, options.boundary == "periodic")

    @property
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
            x, found = batch[:, axis], []
            for place in self._places(x, axis, min(reach, 40 * scales[axis])):
                gaps = np.maximum(np.maximum(rows.low[axis] - place, place - rows.high[axis]), 0)
                with np.errstate(over="ignore"):
                    squares = (gaps / scales[axis]) ** 2
                near = np.flatnonzero(squares <= np.minimum(left, budgets[sources]))
                image = batch.take(near, axis=0)
                image[:, axis] = place[near]
                found.append((image, sources[near], left[near] - squares[near]))
            if not moved:
                pending.append((done + 1, *found.pop(0), False))
            joined = [np.concatenate(parts) for parts in zip(*found, strict=True)]
            step = max(_IMAGES_AT_ONCE // batch.shape[1] // len(found), 1)
            for start in range(0, len(joined[0]), step):
                image, origins, rest = (array[start : start + step] for array in joined)
                pending.append((done + 1, image, origins, rest, True))

    def _places(self, x: Floats, axis: int, reach: float) -> Iterator[Floats]:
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


class Folded:
    """The plain sum added up over every image of a point. No mass is lost, whatever the kernel."""

    normalised, widths = True, (1.0, 1.0)

    def __init__(self, plain: KernelSum, box: Box) -> None:
        self._whole, self._bounds = plain, box
        plain, box, self._level = _without_level_axes(plain, box)
        self._plain, self._box, self.log_height = plain, box, plain.log_height
        self._factor = plain.factor * plain.profile.radius
        spans = 2 * (7.5 if plain.profile.gaussian else 1) * axis_scales(self._factor)
        widths = (box.high - box.low)[box.axes]
        extents = (plain.rows.high - plain.rows.low)[box.axes]
        counts = np.where(
            np.isinf(widths), 1 + (spans[box.axes] > extents), spans[box.axes] / widths
        )
        if np.log(np.maximum(counts, 1)).sum() > math.log(MAX_IMAGES):
            raise ValueError(
                f"the kernel is so wide beside the bounds that each point has over {MAX_IMAGES:,} "
                "images, which is the limit; use a smaller bandwidth, fewer bounded axes or "
                "boundary='linear'"
            )

    def log_density(
        self, points: Numbers, rough: bool = False, skip: Numbers | None = None
    ) -> Floats:
        plain = self._plain
        if self._level.any():
            points = np.where(self._level, 0.0, points)
        logs = plain.log_density(points, rough, skip)
        if not self._box.axes:
            return logs
        if not plain.profile.gaussian:
            budgets = np.full(len(points), 1 + 1e-9)
        elif rough:
            budgets = np.full(len(points), 30.0)
        else:
            budgets = 2 * (26 + np.where(np.isfinite(logs), plain.log_height - logs, 0))
        for images, sources in self._box.images(points, plain.rows, self._factor, budgets):
            terms = plain.log_density(images, rough, None if skip is None else skip[sources])
            np.logaddexp.at(logs, sources, terms)
        return logs

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        return grid_by_points(self, axes)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, None]:
        return self._bounds.fold(self._whole.scatter(index, offsets)[0]), None


def _without_level_axes(plain: KernelSum, box: Box) -> tuple[KernelSum, Box, Numbers]:
    """Marks the axes along which a wide Gaussian folds to a constant, and so needs no images.

    The sum returned has that constant at 0 on those axes, and the box is open there.
    """
    widths, factor = box.high - box.low, plain.factor
    needed, level = (
        widths * (_LEVEL_PERIODS * (1 if box.periodic else 2)),
        np.zeros(len(factor), bool),
    )
    if not (plain.profile.gaussian and (axis_scales(factor) > needed).any()):
        return plain, box, level
    # Taking one axis out widens the slices along the others.
    while (found := slice_scales(factor) > needed).any():
        level |= found
        root = np.hstack([factor, np.diag(np.where(found, widths / math.sqrt(2 * np.pi), 0))])
        root[found, : len(factor)] = 0
        factor = triangular(root)
    rows = Rows.of(np.where(level, 0.0, plain.rows.values), plain.rows.weights)
    rest = Box(np.where(level, -np.inf, box.low), np.where(level, np.inf, box.high), box.periodic)
    return KernelSum(rows, factor, plain.profile), rest, level
