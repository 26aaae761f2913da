"""The boundary rules of a single estimate, applied to the sums of many groups at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..._support.types import Floats
from ..kernels import Kernel
from ..shapes import Shape, times_power
from ..univariate.boundaries import Bounds, Linear
from ..univariate.mesh import boundary_rule
from ..univariate.smooth import Smooth
from ..univariate.sums import Sums

#: Each group's weighted mean of a shape over its h, at shared points or at a row of its own.
GroupSums = Callable[[Shape, Floats], Floats]
_POSITIVE = Bounds(0, math.inf, "linear")


def folded(sums: GroupSums, kernel: Kernel, h: Floats, bounds: Bounds, points: Floats) -> Floats:
    """The estimates with the mass beyond the bounds mirrored back or wrapped round."""
    table = sums(kernel.shape, points)
    for sign, pivot, target in bounds.images(1.5 * kernel.shape.reach * np.nanmax(h, initial=0)):
        table += sums(kernel.shape, target + sign * (points - pivot))
    return table


def linear(sums: GroupSums, kernel: Kernel, h: Floats, bounds: Bounds, points: Floats) -> Floats:
    """The estimates with a linear boundary, for groups whose kernels never reach both bounds.

    In units of h from a bound, every group's correction is the same function of its two sums.
    """
    shapes = kernel.shape, times_power(kernel.shape, 1)
    table, mass, h = sums(kernel.shape, points), np.ones(len(h)), h[:, None]
    offsets, weights = boundary_rule(_unit_smooth(kernel, None), _POSITIVE, 6)

    def gain(distance: Floats, plain: Floats, first_moment: Floats) -> Floats:
        rule = Linear(
            _unit_smooth(kernel, np.stack([plain.ravel(), first_moment.ravel()])), _POSITIVE
        )
        return rule.series_and_gain(distance.ravel(), 0)[1].reshape(plain.shape)

    for end, inward in ((bounds.low, 1), (bounds.high, -1)):
        if math.isinf(end):
            continue
        plain, moment = (sums(shape, end + h * offsets) * h for shape in shapes)
        mass += (
            gain(np.broadcast_to(inward * offsets, plain.shape), plain, inward * moment) @ weights
        )
        (near,) = np.nonzero(abs(points - end) < kernel.shape.reach * np.nanmax(h, initial=0))
        distance, moment = abs(points[near] - end) / h, sums(shapes[1], points[near])
        table[:, near] += gain(distance, table[:, near] * h, inward * moment * h) / h
    table /= mass[:, None]
    return table


@dataclass(frozen=True, eq=False)
class _Known:
    """Sums that have been found already."""

    rows: Any

    def at(self, *_: Any) -> Floats:
        return self.rows


def _unit_smooth(kernel: Kernel, rows: Floats | None) -> Smooth:
    return Smooth(cast(Sums, _Known(rows)), kernel, 1.0, 1.0)
