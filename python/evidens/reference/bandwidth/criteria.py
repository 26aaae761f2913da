"""The selectors' criteria, and plain searches of them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ..._support.types import Floats
from ..kde import binned_sums, shape_values
from .nodes import Nodes, quantile
from .pairs import (
    GAUSSIAN,
    Distances,
    Kernel,
    at_zero,
    normal_derivative,
    normal_roughness,
    odd_product,
)

Limits: TypeAlias = tuple[float, float]
#: The bandwidth, and the criterion's bandwidths and scores.
Found: TypeAlias = tuple[float, Floats, Floats]
Criterion: TypeAlias = Callable[[float], float]
_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


class Problem:
    """A sample, a kernel and the sample's stated size."""

    def __init__(self, nodes: Nodes, kernel: Kernel, stated_size: float) -> None:
        self.nodes, self.kernel, self.size = nodes, kernel, min(stated_size, nodes.size)
        self.width = 1 / nodes.peakedness

    @cached_property
    def pairs(self) -> Distances:
        return self.nodes.distances(self.nodes.mass, self.nodes.mass)

    @cached_property
    def within_blocks(self) -> list[Distances]:
        return [self.nodes.distances(mass, mass) for mass in self.nodes.blocks if mass.any()]

    def mean(self, shape: Any, h: float) -> float:
        """Of S((x_i - x_j) / h) / h over pairs of independent observations."""
        if self.within_blocks:
            dependent = sum(block.sum(shape, h) for block in self.within_blocks)
            share = (self.nodes.blocks.sum(axis=1) ** 2).sum()
        else:
            share = 1 / self.nodes.size
            dependent = share * at_zero(shape) / h
            heavy = self.nodes.heavy
            for end in self.nodes.mirrors if heavy.any() else ():
                images = shape_values(shape, 2 * (self.nodes.x[heavy] - end) / h)
                dependent += float(self.nodes.own[heavy] @ images) / h
        return (self.pairs.sum(shape, h) - dependent) / (1 - share)

    def variance(self, overlap: Any, h: float) -> float:
        if self.within_blocks:
            return self.pairs.sum(overlap, h) - self.mean(overlap, h)
        return (at_zero(overlap) / h - self.mean(overlap, h)) / self.size

    def risk(self, h: float) -> float:
        """The integrated squared error, less the integral of the squared density."""
        shape, overlap = self.kernel[:2]
        risk = self.variance(overlap, h) + self.mean(overlap, h) - 2 * self.mean(shape, h)
        g = h * GAUSSIAN.canonical_scale / self.kernel.canonical_scale
        for depth, slope in self.nodes.kinks(6 * g):
            cross = math.sqrt(2) * _excess(depth / g / math.sqrt(2)) - 2 * _excess(depth / g)
            risk += 4 * (math.sqrt(2) - 1) / 3 * _NORMAL_PEAK * slope**2 * g**3
            risk -= 4 * slope * g * float(self.nodes.mass @ cross)
        return risk

    def size_at(self, h: float) -> float:
        """The number of independent observations with the same variance near this bandwidth."""
        if not self.within_blocks:
            return self.size
        overlap, wide = GAUSSIAN.self_convolution, min(h * math.sqrt(2), self.nodes.span)
        rise = self.variance(overlap, wide / 2) - self.variance(overlap, wide)
        return 1 / min(max(rise * wide / at_zero(overlap), 1 / self.nodes.size), 1 / self.size)

    def roughness(self, order: int, pilot: float, size: float) -> float:
        g = min(pilot, self.nodes.span, 1e15)
        alone = odd_product(order) * _NORMAL_PEAK / (g * size)
        pairs = self.mean(normal_derivative(2 * order), g)
        for depth, slope in self.nodes.kinks(3.5 * g):
            cross = shape_values(normal_derivative(2 * order - 2), depth / g)
            pairs += 2 * slope**2 * g**3 * at_zero(normal_derivative(2 * order - 4))
            pairs -= 4 * slope * g * float(self.nodes.mass @ cross)
        return max((-1) ** order * pairs + alone, 1e-6 * alone) / g ** (2 * order)

    def automatic(self, limits: Limits) -> Found:
        low, high = self._without_finest_detail(limits)
        grid, scores = _scan(self.risk, low, max(low, min(high, 16 * self.width)), 4)
        noise = np.sqrt(max(-scores.min(), 1e-9) / grid) / self.size_at(grid[scores.argmin()])
        raised = scores + 2.5 * noise
        weights = np.exp((raised.min() - raised) / (0.4 * noise[raised.argmin()]))
        start = math.exp(np.average(np.log(grid), weights=weights))
        size = self.size_at(start)
        roughness = normal_roughness(4, start / _optimal(normal_roughness(2, 1), size))
        for order in (3, 2):
            roughness = self.roughness(order, _pilot(order, roughness, size), size)
        ceiling = 1.25 * min(start, 1.144 * self.nodes.deviation_with_images() * self.size**-0.2)
        return max(low, min(_optimal(roughness, size), ceiling, high)), grid, scores

    def sheather_jones(self, limits: Limits, spread: float) -> Found:
        size = self.size_at(spread * self.size**-0.2)
        divisor = max(size - 1, size / 2)
        ratio = self.roughness(2, 1.24 * spread * size ** (-1 / 7), divisor)
        ratio /= self.roughness(3, 1.23 * spread * size ** (-1 / 9), divisor)

        def excess(h: float) -> float:
            pilot = 1.357 * ratio ** (1 / 7) * h ** (5 / 7)
            return math.log(h / _optimal(self.roughness(2, pilot, divisor), size))

        low = high = min(max(1.144 * spread * size**-0.2, limits[0]), limits[1])
        while low > limits[0] and excess(low) >= 0:
            low = max(low / 2**0.25, limits[0])
        while high < limits[1] and excess(high) < 0:
            high = min(high * 2**0.25, limits[1])
        grid, scores = _scan(excess, low, high, 4)
        return _first_zero(excess, grid, scores) or high, grid, scores

    def improved_sheather_jones(self, limits: Limits) -> Found | None:
        def excess(h: float) -> float:
            size = self.size_at(h)
            roughness = self.roughness(7, math.sqrt(2) * h, size)
            for order in range(6, 1, -1):
                pilot = _pilot(order, 3 * roughness / (1 + 0.5 ** (order + 0.5)), size)
                roughness = self.roughness(order, math.sqrt(2) * pilot, size)
            return math.log(h / _optimal(roughness, size))

        low, high = self._without_finest_detail(limits)
        grid, scores = _scan(excess, low, max(low, min(high, self.width)), 4)
        h = _first_zero(excess, grid, scores)
        return None if h is None else (h, grid, scores)

    def least_squares(self, limits: Limits) -> Found:
        nodes, (shape, overlap) = self.nodes, self.kernel[:2]
        score: Criterion = self.risk
        if len(nodes.images) == 1 and not len(nodes.blocks) and self.size > 0.999999 * nodes.size:
            rescale = 1 / (1 - nodes.own / (nodes.mass + 1e-300))
            left_out = nodes.distances(nodes.mass * rescale, nodes.mass)

            def score(h: float) -> float:
                others = left_out.sum(shape, h) - float(nodes.own @ rescale) * at_zero(shape) / h
                return self.pairs.sum(overlap, h) - 2 * others

        gaps = np.diff(nodes.x)
        low = max(limits[0], gaps[gaps > 0].min() / 4)
        return _minimum(score, low, max(low, min(limits[1], 64 * self.width)), 16)

    def likelihood(self, limits: Limits) -> Found:
        nodes, shape = self.nodes, self.kernel.shape
        x, weight = nodes.x, nodes.own / (nodes.mass + 1e-300)
        lower, median, upper = (quantile(x, nodes.mass, nodes.size, p) for p in (0.25, 0.5, 0.75))
        scale = (upper - lower) / 2 or self.width / 4
        cushion = 1 / (math.pi * scale * (1 + ((x - median) / scale) ** 2) * nodes.size)
        mirrors = nodes.mirrors

        def sums(mass: Floats, h: float) -> Any:
            return sum(binned_sums(at, mass, 0, 0, [shape], h, x)[0] for at in nodes.images) / h

        def loss(density: Floats) -> Any:
            return -np.log(np.where(density * nodes.size * scale > 1e-9, density, 0) + cushion)

        def score(h: float) -> float:
            if len(nodes.blocks):
                rests = ((mass, nodes.mass - mass) for mass in nodes.blocks)
                return sum(mass @ loss(sums(rest, h) / rest.sum()) for mass, rest in rests)
            itself = at_zero(shape) + sum(shape_values(shape, 2 * (x - end) / h) for end in mirrors)
            return nodes.mass @ loss((sums(nodes.mass, h) - weight * itself / h) / (1 - weight))

        low = max(limits[0], self.width / max(nodes.size, 64))
        return _minimum(score, low, max(low, min(limits[1], 64 * self.width)), 2)

    def _without_finest_detail(self, limits: Limits) -> Limits:
        """Raises the lower limit until the kernel spans a least share of the pairs."""
        low, high = limits

        def excess(h: float) -> float:
            return h * self.mean(GAUSSIAN.shape, h) - self.nodes.least_share

        low = min(max(low, self.nodes.fine_width / 64), high)
        grid, scores = _scan(excess, low, max(low, min(high, 16 * self.width)), 1)
        return _first_zero(excess, grid, scores) or grid[-1], high


def _excess(u: Floats) -> Floats:
    """The mean of max(Z - u, 0) for a standard normal Z."""
    from scipy.special import ndtr

    return shape_values(GAUSSIAN.shape, u) - u * ndtr(-u)


def _optimal(curvature: float, size: float) -> float:
    return GAUSSIAN.canonical_scale * (size * curvature) ** -0.2


def _pilot(order: int, next_roughness: float, size: float) -> float:
    return (2 * odd_product(order) * _NORMAL_PEAK / (size * next_roughness)) ** (
        1 / (2 * order + 3)
    )


def _scan(criterion: Criterion, low: float, high: float, per_octave: int) -> tuple[Floats, Floats]:
    """At both limits, and at each power of 2^(1 / per_octave) between them."""
    first, last = (per_octave * math.log2(end) for end in (low, high))
    rungs = np.arange(math.floor(first + 1e-6) + 1, math.ceil(last - 1e-6))
    grid = np.unique(np.r_[low, 2.0 ** (rungs / per_octave), high])
    return grid, np.array([criterion(h) for h in grid])


def _first_zero(excess: Criterion, grid: Floats, scores: Floats) -> float | None:
    """The least bandwidth at which the excess is not negative."""
    from scipy.optimize import brentq

    if (scores < 0).all():
        return None
    i = int((scores >= 0).argmax())
    return grid[0] if i == 0 else brentq(excess, grid[i - 1], grid[i], xtol=1e-300, rtol=1e-10)


def _minimum(criterion: Criterion, low: float, high: float, per_octave: int) -> Found:
    """Scans, then narrows in on the best point."""
    grid, scores = finer, values = _scan(criterion, low, high, per_octave)
    for _ in range(3 + per_octave // 8):
        best = int(values.argmin())
        ends = finer[max(best - 1, 0)], finer[min(best + 1, len(finer) - 1)]
        finer = np.union1d(np.geomspace(*ends, 8 + per_octave), finer[best])
        values = np.array([criterion(h) for h in finer])
    return finer[values.argmin()], grid, scores
