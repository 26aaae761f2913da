"""The moments of a radial kernel cut to a box, by confining one coordinate after another."""

from collections.abc import Sequence

import numpy as np

from .._support.large_arrays import slices
from .._support.types import Floats

_NUMBERS_AT_ONCE = 2**20


def truncate(
    tables: Floats,
    shrinks: bool,
    rules: Sequence[Floats],
    correlation: Floats,
    below: Floats,
    above: Floats,
) -> Floats:
    """log a, m^T V^-1 m and V^-1 m, for the mass a, mean m and covariance V between the ends."""
    depths = np.minimum(-below, above).T
    counts, found = np.isfinite(depths).sum(axis=1), np.zeros((len(below) + 2, len(depths)))
    for count in np.unique(counts[counts > 0]):
        rule, every = rules[min(count, len(rules)) - 1].T, np.flatnonzero(counts == count)
        for part in slices(len(every), _NUMBERS_AT_ONCE // (len(rule) * count) + 1):
            at = every[part]
            axes = np.argsort(depths[at], axis=1, kind="stable")[:, :count]
            factor = _factor(correlation[axes[:, :, None], axes[:, None]], 1e-14)
            ends = np.array([below[axes, at[:, None]], above[axes, at[:, None]]])
            mass, mean, covariance = _moments(tables, shrinks, rule, factor, ends)
            root = _factor(covariance, 1e-3)
            scaled = np.linalg.solve(root, mean[..., None])
            found[:2, at] = np.log(mass), (scaled**2).sum(axis=(1, 2))
            found[axes + 2, at[:, None]] = np.linalg.solve((factor @ root).mT, scaled)[..., 0]
    return found


def _moments(
    tables: Floats, shrinks: bool, rule: Floats, factor: Floats, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    """Of the whitened coordinates. Arrays run over points, then nodes, then coordinates."""
    size, count = factor.shape[:2]
    weights, radii = np.tile(rule.T[:2, None], (1, size, 1))
    values = np.zeros((size, len(rule), count))
    mean_errors, product_errors = np.zeros((size, count)), np.zeros((size, count, count))
    for j in range(count):
        table = tables[min(j, len(tables) - 1)].T
        places = np.linspace(-1, 1, table.shape[1])
        low, high = _range(factor, ends[:, :, None] - values @ factor.mT, j, radii)
        start, stop = (np.array([np.interp(x, places, f) for f in table[:3]]) for x in (low, high))
        mass, first, second = stop - start
        shares = first / np.maximum(mass, 1e-300)
        if j + 1 < count:
            drawn = start[0] + mass * rule[:, j + 2]
            warped = np.sign(drawn - 0.5) * (1 - np.sqrt(np.abs(1 - np.abs(2 * drawn - 1))))
            shares = np.interp(warped, places, table[3])
        shares, scaled, weights = shares.clip(low, high), weights * radii, weights * mass
        values[..., j] = radii * shares
        # The rule's error in what is known exactly is taken off its answer.
        scaled /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        excess = scaled * (mass * shares - first)
        mean_errors[:, j] = excess.sum(axis=1)
        product_errors[:, j] = (excess[:, None] @ values)[:, 0]
        product_errors[:, j, j] = (scaled * radii * (mass * shares**2 - second)).sum(axis=1)
        if shrinks:
            radii = radii * np.sqrt(np.maximum(1 - shares**2, 1e-30))
    mass = np.maximum(weights.sum(axis=1), 1e-300)
    moments = values * (weights / mass[:, None])[..., None]
    raw, axis = moments.sum(axis=1), np.arange(count)
    means = (raw - mean_errors) * (mass > 1e-300)[:, None]
    covariance = moments.mT @ values - product_errors - means[..., None] * raw[:, None]
    covariance[:, axis, axis] += means * (raw - means)
    return mass, means, covariance


def _range(factor: Floats, ends: Floats, j: int, radii: Floats) -> tuple[Floats, Floats]:
    """The shares of the radius for coordinate j that its own and like axes' ends allow."""
    slopes, play = factor[:, None, j:, j], np.linalg.norm(factor[:, None, j:, j + 1 :], axis=-1)
    binding = np.abs(slopes) > play
    shares = ends[..., j:] / radii[..., None] + np.array([-play, play])
    first, last = np.sort(shares / np.where(binding, slopes, 1), axis=0)
    low = np.where(binding, first, -1).max(axis=-1).clip(-1, 1)
    return low, np.where(binding, last, 1).min(axis=-1).clip(low, 1)


def _factor(matrices: Floats, least: float) -> Floats:
    """Cholesky factors, in which a pivot below `least` is raised to it and made independent."""
    factor = np.zeros_like(matrices)
    for j in range(matrices.shape[1]):
        column = matrices[:, j:, j] - (factor[:, j:] * factor[:, j, None]).sum(axis=2)
        pivot = np.sqrt(np.maximum(column[:, :1], least))
        factor[:, j:, j] = np.where(column[:, :1] > least, column / pivot, 0)
        factor[:, j, j] = pivot[:, 0]
    return factor
