"""The boundary rules of a single estimate, applied to the sums of many groups at once."""

import math

import numpy as np

from ..._support.types import Floats, Numbers
from ..shapes import times_power
from ..univariate.boundaries import Bounds, linear_log_factor
from ..univariate.mesh import legendre_rule
from .sums import GroupSums


def folded(sums: GroupSums, bounds: Bounds, points: Floats) -> Floats:
    """The estimates with the mass beyond the bounds mirrored back or wrapped round."""
    shape = sums.kernel.shape
    table = sums.at(shape, points)
    for sign, pivot, target in bounds.images(1.5 * shape.reach * np.nanmax(sums.h)):
        table += sums.at(shape, target + sign * (points - pivot))
    return table


def linear(sums: GroupSums, bounds: Bounds, points: Floats) -> Floats:
    """The estimates with a linear boundary, each scaled to unit mass."""
    shape, h = sums.kernel.shape, sums.h
    table, mass = sums.at(shape, points), np.ones(len(h))
    distance = np.minimum(points - bounds.low, bounds.high - points)
    owners, columns = np.nonzero((distance < shape.reach * h[:, None]) & (table > 0))
    if not (points[1:] >= points[:-1]).all():
        columns = columns[np.lexsort((points[columns], owners))]
    plain = table[owners, columns]
    table[owners, columns] = plain * _factors(sums, bounds, points[columns], owners, plain)
    for end, inward in ((bounds.low, 1), (bounds.high, -1)):
        if math.isfinite(end):
            mass += _gained_mass(sums, bounds, end, inward)
    table /= mass[:, None]
    return table


def _factors(
    sums: GroupSums, bounds: Bounds, points: Floats, owners: Numbers, plain: Floats
) -> Floats:
    """What multiplies the plain sums, at points inside the bounds."""
    if not len(points):
        return plain
    shape, h = sums.kernel.shape, sums.h[owners]
    first_moment = sums.at_own(times_power(shape, 1), points, owners)
    with np.errstate(over="ignore"):
        mean = (first_moment / plain).clip(-shape.reach, shape.reach)
        from_low, from_high = (points - bounds.low) / h, (points - bounds.high) / h
    return np.exp(linear_log_factor(shape, from_low, from_high, mean[None])[0])


def _gained_mass(sums: GroupSums, bounds: Bounds, end: float, inward: int) -> Floats:
    """What each group gains by the correction near one bound, less what spills over it."""
    owners, starts, widths = _panels(sums, bounds, end, inward)
    nodes, weights = legendre_rule(4 if sums.kernel.compact else 6)
    offsets = (starts[:, None] + widths[:, None] * nodes).ravel()
    owners = np.repeat(owners, len(nodes))
    points = end + offsets * sums.h[owners]
    gain = -sums.at_own(sums.kernel.shape, points, owners)
    (at,) = np.nonzero((inward * offsets > 0) & (gain < 0))
    gain[at] *= 1 - _factors(sums, bounds, points[at], owners[at], -gain[at])
    gains = gain.reshape(-1, len(nodes)) @ weights * widths
    return np.bincount(owners[:: len(nodes)], gains, len(sums.h)) * sums.h


def _panels(
    sums: GroupSums, bounds: Bounds, end: float, inward: int
) -> tuple[Numbers, Floats, Floats]:
    """Panels within reach of a bound, and nearer it than the other, on which a group is smooth.

    Returns each one's group, and its offset from the bound and width in units of that group's h.
    """
    shape, h, rows = sums.kernel.shape, sums.h, sums.rows
    reach, groups = shape.reach, np.flatnonzero(~np.isnan(h))
    even = np.linspace(-reach, reach, 33 if sums.kernel.compact else 17)
    owners, edges = np.repeat(groups, len(even)), np.tile(even, len(groups))
    with np.errstate(over="ignore"):
        middle = (bounds.high - bounds.low) / 2 / h
        if sums.kernel.compact:  # kinks lie at its breaks from each row and from the other bound
            every = np.arange(len(h))
            of = np.append(np.repeat(every, rows.sizes), every)
            values = rows.values[rows.starts[0] : rows.starts[-1]]
            centres = np.append((values - end) / h[of[: len(values)]], inward * 2 * middle)
            kinks = centres[:, None] + shape.packed.breaks
            near = abs(kinks) < reach
            owners, edges = np.append(owners, of[near.nonzero()[0]]), np.append(edges, kinks[near])
            order = np.argsort(owners + edges / (4 * reach))
            owners, edges = owners[order], edges[order]
    edges = inward * np.minimum(inward * edges, middle[owners])
    widths = np.diff(edges)
    (kept,) = np.nonzero(widths > 0)  # from one group to the next, the edges fall
    return owners[kept], edges[kept], widths[kept]
