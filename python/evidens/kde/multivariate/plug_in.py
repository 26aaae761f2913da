"""Gaussian bandwidths that minimise an estimate of the asymptotic error."""

import math

import numpy as np

from ..._support.types import Floats
from . import factors
from .box import Box
from .curvature import Curvature, curvature
from .rows import Rows

#: Past this, pairs close enough to show curvature are too rare to learn from.
_MAX_DIMENSIONS = 32
#: Images multiply with each bounded axis.
_MAX_MIRRORED_AXES = 5
#: No density needs much more smoothing than the normal one with its covariance.
_OVERSMOOTHING = 1.15
#: The search for a pilot ends with a step that changes it by less than this share.
_LAST_STEP, _MAX_STEPS = 0.03, 60
#: On normal data the last pilot of R's ks 1.14 is about this much wider than theory's.
_PILOT_WIDENING = 1.1


def normal_scale(size: float, dimensions: int) -> float:
    """The best bandwidth for standard normal data."""
    return (4 / (size * (dimensions + 2))) ** (1 / (dimensions + 4))


def two_stage(rows: Rows, spread: Floats, box: Box | None) -> Floats:
    """The two-stage plug-in rule on sphered data (Wand and Jones 1994; Duong and Hazelton 2003)."""
    d, size = rows.dimensions, rows.kish_size()
    if d > _MAX_DIMENSIONS:
        return spread * normal_scale(size, d)
    wide = _normal_pilot(size, d, 6)
    images = _images(rows, box, spread * wide)
    # Each pilot makes the pairs i = j cancel the leading bias of its estimate.
    alone = d * (d + 2) * (d + 4) / size
    sixth = max(curvature(rows, images, factors.inverse(spread * wide)).sixth(), 0) + alone
    pilot = wide * (2 * d * (d + 2) / (size * sixth)) ** (1 / (d + 6))
    root = spread * (pilot * _PILOT_WIDENING)
    whitening = factors.inverse(root)
    shape = _balanced(curvature(rows, None, whitening), size, np.eye(d))
    if images is not None:  # see `_widened`
        shape = _balanced(
            curvature(rows, images, whitening), size, factors.triangular(shape), False
        )
    return factors.at_most(root @ shape, spread * (2 * normal_scale(size, d)))


def _balanced(pairs: Curvature, size: float, shape: Floats, turn: bool = True) -> Floats:
    """From `shape`, the root in units of the pilot at which bias and variance balance."""
    unit, d = np.eye(len(shape)), len(shape)
    for _ in range(50):
        matrix = shape @ shape.T
        fourth = pairs.fourth(matrix) + (unit * matrix.trace() + 2 * matrix) / size
        # At the optimum this is the identity.
        balance = shape.T @ fourth @ shape * (size * 2 ** (d / 2) * abs(np.linalg.det(shape)))
        ratios, directions = np.linalg.eigh(balance) if turn else (balance.diagonal(), unit)
        logs = np.log(np.maximum(ratios, 1e-2))
        shape = shape @ directions * np.exp(-_newton_step(logs))
        if np.abs(logs).max() < 2e-3:
            break
    return shape


def self_consistent(rows: Rows, spread: Floats, box: Box | None) -> Floats:
    """A plug-in rule whose pilot has the shape of the answer, so it follows clusters and ridges.

    Seen through the right pilot, the rows' curvature is in every direction what a normal sample
    shows through its own. The pilot is adjusted until that holds, within sampling noise.
    """
    d, size = rows.dimensions, rows.kish_size()
    scale, pilot_scale = normal_scale(size, d), _normal_pilot(size, d, 4)
    if d > _MAX_DIMENSIONS:
        return spread * scale
    sphering = factors.inverse(spread)
    # The pilot is spread @ shape, for a symmetric shape whose inverse is `shrink`.
    shape, shrink = np.eye(d) * pilot_scale, np.eye(d) / pilot_scale
    for _ in range(_MAX_STEPS):
        change = _adjustment(curvature(rows, None, shrink @ sphering), size, d)
        directions, widths, _ = np.linalg.svd(shape @ change)
        widths = np.minimum(widths, pilot_scale * _OVERSMOOTHING)
        before, shrink = shape, directions / widths @ directions.T
        shape, ratio = directions * widths @ directions.T, shrink @ before
        if np.abs(ratio @ ratio.T - np.eye(d)).max() < 2 * _LAST_STEP:
            break
    pilot = factors.triangular(spread @ shape)
    if (images := _images(rows, box, spread * pilot_scale)) is not None:
        pilot = _widened(rows, images, pilot, spread * (pilot_scale * _OVERSMOOTHING))
    return pilot * (scale / pilot_scale)


def _widened(rows: Rows, images: Rows, pilot: Floats, ceiling: Floats) -> Floats:
    """The pilot once images hide the edges, which it took for detail.

    It is stretched but not turned. Images cancel an edge only in the even derivatives, and what is
    left in the odd ones would turn the pilot into a needle.
    """
    d, size = rows.dimensions, rows.kish_size()
    for _ in range(_MAX_STEPS):
        pairs = curvature(rows, images, whitening := factors.inverse(pilot))
        pilot = factors.at_most(pilot @ _adjustment(pairs, size, d, turn=False), ceiling)
        if np.abs(np.log((whitening @ pilot).diagonal())).max() < _LAST_STEP:
            break
    return pilot


def _adjustment(pairs: Curvature, size: float, d: int, turn: bool = True) -> Floats:
    """The change of pilot that the curvature seen through it asks for."""
    # Curvatures are counted in units of what the pairs i = j would add.
    square = _normal_pilot(size, d, 4) ** 2
    wanted = size * (square / (square + 2)) ** (d / 2 + 2)
    fourth = pairs.fourth(np.eye(d)) * (size / (d + 2))
    found, directions = np.linalg.eigh(fourth) if turn else (fourth.diagonal(), np.eye(d))
    mean = float(found.sum()) / d
    variance = 2 ** (-d / 2) * (d + 4) * (d + 6) / (8 * d * (d + 2)) * max(pairs.closeness, 0)
    noise = math.sqrt(variance + 4 * mean**2 / size)
    # The shape changes only by as much as the directions differ beyond that noise.
    uneven, widest = found - mean, np.abs(found - mean).max()
    uneven *= max(1 - 2 * d * noise**2 / (widest**2 + 1e-300), 0)
    cushion = min(wanted, 1) + noise
    level = max(mean, 0) + cushion
    logs = np.log(np.maximum(1 + uneven / level, 0.1))
    logs += math.log(level / (wanted + cushion)) - logs.sum() / d
    return directions * np.exp(-_newton_step(logs))


def _newton_step(logs: Floats) -> Floats:
    """The change of log bandwidths that would cancel these log ratios of bias to variance."""
    mean = logs.sum() / len(logs)
    return mean / (len(logs) + 3) + (logs - mean) / 3


def _normal_pilot(size: float, dimensions: int, order: int) -> float:
    """The best pilot for derivatives of this order, for standard normal data."""
    return math.sqrt(2) * (2 / (size * (dimensions + order))) ** (1 / (dimensions + order + 2))


def _images(rows: Rows, box: Box | None, pilot: Floats) -> Rows | None:
    """The rows mirrored or wrapped across nearby bounds, lest an edge be taken for detail."""
    if box is None or len(box.axes) > _MAX_MIRRORED_AXES:
        return None
    batches = list(box.images(rows.values, rows, pilot, np.full(len(rows), 16.0)))
    if not batches:
        return None
    values, sources = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    images = Rows.of(values, None if rows.weights is None else rows.weights[sources])
    few = images.thinned(3 * len(rows)) if rows.dimensions > 2 else images
    return few if few is images else Rows.of(few.values, few.shares() * images.total)
