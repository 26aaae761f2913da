"""Densities confined to a box, by folding the kernels back into it."""

import math

import numpy as np

from ..._support.types import Floats, Numbers
from .box import Box
from .factors import axis_scales, slice_scales, triangular
from .rows import Rows
from .sums import KernelSum, grid_by_points

MAX_IMAGES = 10**5
#: A Gaussian this many periods wide folds to a constant, within 1e-12.
_LEVEL_PERIODS = 1.2
#: A rough sum leaves out images of a Gaussian beyond this whitened distance.
_ROUGH_REACH = 5.5
#: The most points in a grid with its images, unless the grid itself has more.
_MAX_UNFOLDED = 2**24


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
            budgets = np.full(len(points), _ROUGH_REACH**2)
        else:
            budgets = 2 * (26 + np.where(np.isfinite(logs), plain.log_height - logs, 0))
        for images, sources in self._box.images(points, plain.rows, self._factor, budgets):
            terms = plain.log_density(images, rough, None if skip is None else skip[sources])
            np.logaddexp.at(logs, sources, terms)
        return logs

    def grid_sums(self, axes: tuple[Floats, ...]) -> Floats:
        """The images of a grid form a larger grid, which is folded one axis at a time."""
        images = [self._axis_images(k, axis) for k, axis in enumerate(axes)]
        size = math.prod(len(places) for places, _ in images)
        if size > max(_MAX_UNFOLDED, 2 * math.prod(map(len, axes))):
            return grid_by_points(self, axes)
        sums = self._plain.grid_sums(tuple(places for places, _ in images))
        for k, (_, (first, *others)) in enumerate(images):
            unfolded = np.moveaxis(sums, k, 0)
            sums = unfolded[first[1]]
            for sources, found in others:
                sums[sources] += unfolded[found]
            sums = np.moveaxis(sums, 0, k)
        return np.ascontiguousarray(sums)

    def scatter(self, index: Numbers, offsets: Floats) -> tuple[Floats, None]:
        return self._bounds.fold(self._whole.scatter(index, offsets)[0]), None

    def _axis_images(self, k: int, axis: Floats) -> tuple[Floats, list[tuple[Numbers, Numbers]]]:
        """The sorted places that fold onto an axis's points, and for each copy of the axis which
        points it has and where among the places."""
        copies = [(np.arange(len(axis)), np.zeros_like(axis) if self._level[k] else axis)]
        if k in self._box.axes:
            rows, gaussian = self._plain.rows, self._plain.profile.gaussian
            reach = axis_scales(self._factor)[k] * (_ROUGH_REACH if gaussian else 1 + 1e-9)
            for x in list(self._box.places(axis, k, reach))[1:]:
                near = np.flatnonzero((x >= rows.low[k] - reach) & (x <= rows.high[k] + reach))
                copies.append((near, x[near]))
        places = np.unique(np.concatenate([x for _, x in copies]))
        return places, [(sources, places.searchsorted(x)) for sources, x in copies]


def _without_level_axes(plain: KernelSum, box: Box) -> tuple[KernelSum, Box, Numbers]:
    """Marks the axes along which a wide Gaussian folds to a constant, and so needs no images.

    The sum returned has that constant at 0 on those axes, and the box is open there.
    """
    widths, factor = box.high - box.low, plain.factor
    needed = widths * (_LEVEL_PERIODS * (1 if box.periodic else 2))
    level = np.zeros(len(factor), bool)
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
