"""Definitions of the one-dimensional sums, at O(n m) each."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermeval
from numpy.polynomial.polynomial import polyval

from .._support.large_arrays import slices
from .._support.types import Floats, Numbers


def shape_values(shape: Any, u: Floats, scaled_by: Any = 0.0) -> Floats:
    """The shape at each u; a Gaussian one times exp(scaled_by^2 / 2)."""
    breaks, table, step, scale = shape
    v = u / scale
    with np.errstate(over="ignore", invalid="ignore"):
        if len(breaks) == 0:
            density = np.exp((scaled_by - abs(v)) * (scaled_by + abs(v)) / 2) / np.sqrt(2 * np.pi)
            values = np.where(density == 0, 0, hermeval(v, table[0, 0]) * density)
            if step:
                from scipy.special import ndtr

                values += step * ndtr(v)
            return values
        values = np.where(v > breaks[-1], step, np.where(np.isnan(v), v, 0.0))
        for low, high, (left, _, right) in zip(breaks, breaks[1:], table, strict=False):
            inside = (low <= v) & (v <= high)
            at = v[inside]
            nearer_left = at - low < high - at
            values[inside] = np.where(
                nearer_left, polyval(at - low, left), polyval(at - high, right)
            )
        return values


def is_increasing(points: Floats) -> bool:
    """Whether the points are finite and in order."""
    return bool(np.isfinite(points).all() and (points.flat[:-1] <= points.flat[1:]).all())


def binned_sums(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    shapes: Sequence[Any],
    bandwidth: float,
    points: Floats,
) -> Floats:
    """sum_i w_i S((point - x_i) / bandwidth) for each shape and point."""
    sums = np.empty((len(shapes), len(points)))
    for block, u in _scaled_differences(points, values, bandwidth):
        sums[:, block] = [shape_values(shape, u) @ _or_ones(weights, values) for shape in shapes]
    return sums


def binned_density(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    is_checked: bool,
    total_weight: float,
    shape: Any,
    is_signed: bool,
    bandwidth: float,
    points: Floats,
) -> Floats | None:
    """The kernel's sums as a density; None if the points or values need a closer look."""
    if not (is_increasing(points) and (is_checked or np.isfinite(values).all())):
        return None
    (sums,) = binned_sums(values, weights, low, high, [shape], bandwidth, points)
    return (sums if is_signed else abs(sums)) / total_weight / bandwidth


def sorted_sums(
    values: Floats,
    weights: Floats | None,
    shape: Any,
    bandwidth: float,
    points: Floats,
    with_errors: bool,
) -> tuple[Floats, Floats]:
    """The same sums for one shape, with bounds on their errors."""
    (sums,) = binned_sums(values, weights, values[0], values[-1], [shape], bandwidth, points)
    return sums, 1e-14 * abs(sums) + 1e-300


class Tree:
    """The same sums as mantissas and exponents, each leaving out one observation if asked."""

    def __init__(self, values: Floats, weights: Floats | None) -> None:
        self.values, self.weights = values, _or_ones(weights, values)

    def sum(self, shape: Any, bandwidth: float, point: float) -> tuple[float, float]:
        mantissas, exponents = self.sums(shape, bandwidth, np.array([point]), None)
        return mantissas.item(), exponents.item()

    def sums(
        self, shape: Any, bandwidth: float, points: Floats, skipped: Numbers | None
    ) -> tuple[Floats, Floats]:
        breaks, _, step, scale = shape
        mantissas, nearest = np.empty(len(points)), np.zeros(len(points))
        for block, u in _scaled_differences(points, self.values, bandwidth):
            if skipped is not None:
                u[skipped[block, None] == np.arange(len(self.values))] = -np.inf
            if len(breaks) == 0 and not step:
                distance = abs(u).min(axis=1) / scale
                nearest[block] = np.where(distance < 1.3e154, distance, 0)
            mantissas[block] = shape_values(shape, u, nearest[block, None]) @ self.weights
        return mantissas, -0.5 * nearest**2


def panel_tails(panels: Sequence[Floats], points: Floats, upper: bool) -> Floats:
    """The mass below or above each point, from a polynomial on each panel."""
    edges, rising, below, above = panels
    i = np.searchsorted(edges[1:-1], points)
    t = 2 * ((np.clip(points, edges[0], edges[-1]) - edges[i]) / (edges[i + 1] - edges[i])) - 1
    mass = np.select([t == -1, t == 1], [0, 2], polyval(t, rising[i].T, tensor=False))
    if upper:
        return np.clip(above[i] - mass, above[i + 1], above[i])
    return np.clip(below[i] + mass, below[i], below[i + 1])


def panel_quantiles(panels: Sequence[Floats], masses: Floats) -> Floats:
    """The least point with each mass below it, by bisection."""
    edges, _, below, _ = panels
    i = np.searchsorted(below[1:-1], masses)
    low, high = edges[i], edges[i + 1]
    for _ in range(52):
        middle = low / 2 + high / 2
        short = panel_tails(panels, middle, False) < masses
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


def _or_ones(weights: Numbers | None, values: Numbers) -> Floats:
    return np.ones(len(values)) if weights is None else weights.astype(np.float64)


def _scaled_differences(
    points: Floats, values: Numbers, bandwidth: float
) -> Iterator[tuple[slice, Floats]]:
    """(point - value) / bandwidth, a block of points at a time."""
    for block in slices(len(points), max(1, 100_000 // len(values))):
        with np.errstate(over="ignore"):
            u = (points[block, None] - values.astype(np.float64)) / bandwidth
        yield block, u
