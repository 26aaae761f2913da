"""A sample's distinct values and its spread."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._support.types import Floats, Numbers
from .pairs import Distances

BLOCKS = 8
LINEAR, PERIODIC = 0, 2
#: Past this many distinct values, all their pairs would take minutes, so near ones are pooled.
_MOST_NODES = 4000


def quantile(x: Floats, shares: Floats, size: float, probability: float) -> float:
    """The mean of the quantile function over one observation's share of the weight."""
    order = np.argsort(x)
    width = 1 / min(size, 1e12)
    start = probability * (1 - width)
    overlaps = np.diff(np.clip(np.cumsum(shares[order]), start, start + width), prepend=start)
    held = x[order][overlaps > 0]
    return held[0] + np.average(held - held[0], weights=overlaps[overlaps > 0])


def deviation(x: Floats, shares: Floats, size: float, divisor: float) -> float:
    """The lesser of the standard deviation and the interquartile range / divisor, if not zero."""
    lower, upper = (quantile(x, shares, size, p) for p in (0.25, 0.75))
    offsets = (x - lower) / np.ptp(x)
    variance = shares @ (offsets - shares @ offsets) ** 2 * size / (size - 1)
    return min(np.ptp(x) * math.sqrt(variance), (upper - lower) / divisor or math.inf)


@dataclass(frozen=True)
class Nodes:
    """Distinct values, in a unit in which the data fills a width of about 1."""

    x: Floats
    mass: Floats
    #: The part of each squared mass that pairs an observation with itself or with a copy.
    own: Floats
    #: (block, node): the masses from each run of a chain's rows.
    blocks: Floats
    unit: float
    low: float
    high: float
    boundary: int
    peakedness: float
    #: `auto` and `isj` take no h for which the mean of phi((x_i - x_j) / h) is below this.
    least_share: float
    fine_width: float
    tied: bool
    #: The width of the cells that were pooled, or 0.
    resolution: float = 0.0

    @classmethod
    def of(
        cls,
        values: Floats,
        shares: Floats,
        size: float,
        blocks: int,
        domain: tuple[float, float],
        boundary: int,
    ) -> Self:
        x, node = _distinct(values)

        def pooled(amounts: Floats) -> Floats:
            return np.bincount(node, amounts).astype(np.float64)

        mass, own = pooled(shares), pooled(shares**2)
        run = np.arange(len(values)) * blocks // len(values)
        parts = np.reshape([pooled(shares * (run == b)) for b in range(blocks)], (-1, len(x)))
        span = float(np.ptp(values))
        peakedness = min(max(_peakedness(x, mass * atom_shares(mass, own)), 1 / span), 1e280)
        unit = math.ldexp(span, -math.floor(math.log2(span) + math.log2(peakedness) + 0.4817))
        peakedness *= unit
        share = 1 / (16 * max(len(values), min(size, 1e12)) ** (1 / 3))
        fine_width = 2.0 ** math.floor(math.log2(1.4321 * share / (3.75 * peakedness)))
        if own.sum() * size > 1.001:
            own = mass / size
        with np.errstate(over="ignore"):
            low, high = (np.array(domain) - np.median(x)) / unit
            x = np.clip((x - np.median(x)) / unit, -1e100, 1e100)
        if (parts.sum(axis=1) > 0.9).any():
            parts = parts[:0]
        tied = has_ties(mass, own)
        nodes = cls(
            x, mass, own, parts, unit, low, high, boundary, peakedness, share, fine_width, tied
        )
        return nodes if len(x) <= _MOST_NODES else nodes._pooled(fine_width)

    def _pooled(self, width: float) -> Self:
        starts = np.unique(np.floor(self.x / width), return_index=True)[1]
        moment, mass, own, blocks = (
            np.add.reduceat(each, starts, axis=-1)
            for each in (self.mass * self.x, self.mass, self.own, self.blocks)
        )
        x = np.divide(moment, mass, out=self.x[starts], where=mass > 0)
        return replace(self, x=x, mass=mass, own=own, blocks=blocks, resolution=width)

    @property
    def size(self) -> float:
        return 1 / self.own.sum()

    @property
    def span(self) -> float:
        return self.high - self.low

    @cached_property
    def heavy(self) -> Numbers:
        """Which nodes hold so much of the self-pairs' mass that their own images matter."""
        return (self.own * self.size >= 0.117) & (len(self.blocks) == 0)

    @property
    def mirrors(self) -> list[float]:
        """The bounds that reflect."""
        ends = () if self.boundary == PERIODIC else (self.low, self.high)
        return [end for end in ends if math.isfinite(end)]

    @cached_property
    def images(self) -> list[Floats]:
        """The values, and their mirrored or shifted copies beyond the bounds."""
        mirrors = [2 * end - self.x for end in self.mirrors]
        if math.isinf(self.span):
            return [self.x, *mirrors]
        if self.boundary == PERIODIC:
            return [self.x + k * self.span for k in sorted(range(-6, 7), key=abs)]
        turns = [2 * k * self.span for k in (0, -1, 1, -2, 2, -3, 3)]
        return [each + turn for turn in turns for each in (self.x, mirrors[0])]

    def kinks(self, width: float) -> Iterator[tuple[Floats, float]]:
        """For each linear bound, the distances from it and the density's fitted slope there."""
        if self.boundary == LINEAR and not self.heavy.any():
            for end in self.mirrors:
                depth, span = abs(self.x - end), min(width, self.span)
                t = np.minimum(depth / span, 1)
                slope = float(self.mass @ ((1 - t) ** 2 * (-90 + t * (780 - 1050 * t)))) / span**2
                yield depth, slope * min(self.span / (2 * width), 1)

    def deviation_with_images(self) -> float:
        if math.isfinite(self.span):
            return math.inf
        x, mass = np.concatenate(self.images), np.tile(self.mass, len(self.images))
        return math.sqrt(np.cov(x, aweights=mass, bias=True))

    def distances(self, first: Floats, second: Floats) -> Distances:
        return Distances.between(self.x, first, self.images, second)

    def rounding_step(self) -> float:
        """The geometric mean, over tied pairs, of the least of the 16 nearest gaps."""
        gaps = np.pad(np.diff(self.x), 8, constant_values=np.inf)
        least = sliding_window_view(np.where(gaps > 0, gaps, np.inf), 16).min(axis=1)
        tied = self.mass**2 - self.own
        some = (tied > 1e-9 * self.own) & np.isfinite(least)
        return math.exp(np.average(np.log(least[some]), weights=tied[some])) if some.any() else 0.0


def _distinct(values: Floats) -> tuple[Floats, Floats]:
    """The values that differ by more than floating-point noise, and each row's index among them."""
    x, node = np.unique(values, return_inverse=True)
    deciles = np.quantile(values, np.arange(1, 10) / 10, method="midpoint")
    spread = 8 * np.sort(np.diff(deciles))[5]
    starts = np.r_[True, np.diff(x) > 2.0**-36 * np.clip(abs(x[1:]), 2.0**-14 * spread, spread)]
    return x[starts], (np.cumsum(starts) - 1)[node]


def has_ties(mass: Floats, own: Floats) -> bool:
    """Whether equal pairs number more than a fortieth of the rows."""
    return mass @ mass > 1.0503 * own.sum()


def counts(mass: Floats, own: Floats) -> Floats:
    """The number of independent observations at each value."""
    return np.divide(mass**2, own, out=np.ones(len(mass)), where=own > 0)


def atom_shares(mass: Floats, own: Floats) -> Floats:
    """The share of each value's rows that counts.

    A count is at most four times the fifth highest, and a lone spike is cut to its neighbours.
    """
    if len(mass) < 16 or not has_ties(mass, own):
        return np.ones(len(mass))
    held = counts(mass, own)
    padded = np.pad(held, 1, "reflect")
    beside = np.maximum(padded[:-2], padded[2:])
    most, rises = 4 * max(np.sort(held)[-5], 1), np.maximum(held - beside, 1)
    spike = rises > np.maximum(3.001 * np.sort(rises)[-2], 0.501 * beside)
    cap = np.where(spike, np.clip(beside, 1, most), most)
    return np.minimum(cap / np.maximum(held, 1), 1)


def _peakedness(x: Floats, mass: Floats) -> float:
    """A rough integral of the squared density, from the gaps to three neighbours each way."""
    gap = np.arange(len(x) - 1)
    first, last = np.maximum(gap - 3, 0), np.minimum(gap + 4, len(x) - 1)
    lighter = np.minimum(mass[:-1], mass[1:]) / mass.sum()
    with np.errstate(over="ignore"):
        return float((lighter / lighter.sum()) ** 2 @ ((last - first) / (x[last] - x[first])))
