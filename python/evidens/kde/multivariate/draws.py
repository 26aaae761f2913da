"""Random draws from an estimator, and evenly spread ones to integrate with."""

import itertools
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ..._support.arrays import read_only
from ..._support.backend import primitives
from ..._support.types import Floats, Numbers
from .box import Box
from .radial import Radial
from .rows import Rows
from .sums import Estimator

_NUMBERS_AT_ONCE = 2**21


def even_draws(
    estimator: Estimator, rows: Rows, kernel: Radial, box: Box | None, scales: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Endless batches of quasi-random points, with weights that sum to the estimator's mass."""
    order = None if box is None else _boundary_order(rows, box, 1.5 * kernel.reach * scales)
    for batch in itertools.count():
        count = len(offsets := even_offsets(kernel, batch))
        index = rows.at_shares(even_places(count, batch), order)
        points, weights = estimator.scatter(index, offsets)
        yield points, np.full(count, 1 / count) if weights is None else weights / count


def random_draws(
    estimator: Estimator,
    rows: Rows,
    kernel: Radial,
    size: int,
    generator: "np.random.Generator",
    ceiling: float,
) -> Floats:
    """Independent draws. Weighted ones pass by rejection, under a guess at the greatest weight."""
    d = rows.dimensions
    draws, filled = np.empty((size, d)), 0
    # Few enough to stay in the cache, but picking rows by weight takes a pass over them all.
    most = max(2**16 // d, 0 if rows.weights is None else min(len(rows), _NUMBERS_AT_ONCE // d))
    while filled < size:
        count = min(int((size - filled) * ceiling), most)
        offsets = generator.standard_normal((count, d))
        if not kernel.gaussian:
            offsets = kernel.offsets(offsets, generator.random(count))
        points, weights = estimator.scatter(rows.at_shares(generator.random(count)), offsets)
        if weights is not None:
            if weights.max() > ceiling:
                # Thinning what has passed so far gives what the higher ceiling would have.
                higher = 1.2 * float(weights.max())
                filled, ceiling = generator.binomial(filled, ceiling / higher), higher
            points = points[generator.random(count) * ceiling < weights][: size - filled]
        draws[filled : filled + len(points)] = points
        filled += len(points)
    return draws


def even_places(count: int, batch: int = 0) -> Floats:
    """One place in each of `count` equal parts of [0, 1)."""
    return (np.arange(count) + 0.4142135623730951 * (batch + 1) % 1) / count


@lru_cache(maxsize=4)
def even_offsets(kernel: Radial, batch: int = 0) -> Floats:
    """From the Kronecker sequence whose steps are the square roots of the primes."""
    from scipy.special import ndtri

    d = kernel.dimensions
    count = min(2**14 if kernel.gaussian else 2**15, 2 * _NUMBERS_AT_ONCE // d)
    sieve = np.ones(12 * d + 12, dtype=bool)
    for divisor in range(2, int(len(sieve) ** 0.5) + 1):
        sieve[divisor * divisor :: divisor] = False
    steps = np.sqrt(np.flatnonzero(sieve)[2 : d + 3])
    places = (np.arange(1.0, count + 1) + batch * count)[:, None] * steps
    places -= np.floor(places)
    normals = ndtri(places[:, :d])
    return read_only(normals if kernel.gaussian else kernel.offsets(normals, places[:, d]))


def _boundary_order(rows: Rows, box: Box, reach: Floats) -> Numbers:
    """The rows near a bound by which bound and how near, then the rest.

    Neighbours in this order have like weights, which makes evenly spaced picks a close sum.
    """
    nearest, keys = np.ones(len(rows)), np.full(len(rows), np.inf)
    for axis in box.axes:
        for side, bound in enumerate((box.low[axis], box.high[axis])):
            if np.isfinite(bound):
                depths = np.abs(rows.values[:, axis] - bound) / reach[axis]
                closer = depths < nearest
                np.copyto(nearest, depths, where=closer)
                np.copyto(keys, depths + (2 * axis + side), where=closer)
    near = np.flatnonzero(nearest < 1)
    return np.concatenate(
        [near[primitives("support").sort_with_order(keys[near])[1]], np.flatnonzero(nearest == 1)]
    )
