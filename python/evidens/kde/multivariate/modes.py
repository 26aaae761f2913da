"""The highest point of a density."""

import numpy as np

from ..._support.types import Floats, Numbers
from .box import Box
from .factors import inverse
from .rows import Rows
from .sums import Estimator

_STARTS = 12
#: Up to this dimension the compass also has a diagonal for each pair of axes.
_MAX_PAIRED = 4


def highest_point(estimator: Estimator, rows: Rows, factor: Floats, box: Box | None) -> Floats:
    """Climbs from the highest `rows` that lie apart, by a compass search in whitened coordinates.

    It needs no derivative, so it serves kernels with corners and modes on a bound.
    """
    d = rows.dimensions
    points = _starts(estimator, rows, factor)
    heights, steps = estimator.log_density(points), np.full(len(points), 0.5)
    pairs = np.transpose(np.triu_indices(d if d <= _MAX_PAIRED else 0, 1))
    ahead = np.vstack([factor.T, factor.T[pairs].sum(axis=1)])
    directions = np.vstack([ahead, -ahead])

    def heights_at(trials: Floats) -> tuple[Floats, Floats]:
        flat = trials.reshape(-1, d)
        if box is not None:
            flat = box.fold(flat) if box.periodic else flat.clip(box.low, box.high)
        return flat.reshape(trials.shape), estimator.log_density(flat).reshape(len(trials), -1)

    for _ in range(500):
        # A climb is dropped once what it can still gain is less than what it lacks.
        hopeful = (steps > 1e-7) & (heights + 4 * d * steps >= heights.max())
        if not len(active := np.flatnonzero(hopeful)):
            break
        here, step = points[active, None], steps[active, None, None]
        compass, found = heights_at(here + step * directions)
        moves = _moves(found - heights[active, None], pairs)
        longer, higher = heights_at(here + step * moves @ factor.T)
        trials, found = np.concatenate([compass, longer], 1), np.concatenate([found, higher], 1)
        best = np.arange(len(active)), found.argmax(axis=1)
        better = found[best] > heights[active] + 1e-14
        points[active[better]], heights[active[better]] = trials[best][better], found[best][better]
        # Where the quadratic foretold the best point, the step shrinks to that move's length.
        foretold = np.abs(moves[:, -1]).max(axis=1).clip(np.minimum(steps[active], 1 / 32), 1)
        foretold[best[1] < found.shape[1] - 1] = 1
        steps[active] *= np.where(better, foretold, np.minimum(foretold, 0.25))
    return points[heights.argmax()]


def _moves(gains: Floats, pairs: Numbers) -> Floats:
    """(climb, 3, axis), in steps: two moves up the slope that the compass shows, which save going
    one axis at a time, and one to the top of the quadratic through its points."""
    ahead, behind = np.fmax(gains, -50).reshape(len(gains), 2, -1).transpose(1, 0, 2)
    d, bends = ahead.shape[1] - len(pairs), -ahead - behind
    slopes, directions = (ahead - behind)[:, :d] / 2, np.eye(d)
    if len(pairs):
        matrices = bends[:, :d, None] * directions
        matrices[:, pairs[:, 1], pairs[:, 0]] = (bends[:, d:] - bends[:, pairs].sum(axis=2)) / 2
        bends, directions = np.linalg.eigh(matrices)
    uphill = slopes / (np.hypot.reduce(slopes, axis=1, keepdims=True) + 1e-300)
    slopes = (slopes[:, None] @ directions)[:, 0]
    tops = directions @ (slopes / np.maximum(bends, np.abs(slopes) / 16 + 1e-300))[..., None]
    return np.array([uphill, 4 * uphill, tops[..., 0]]).transpose(1, 0, 2)


@np.errstate(over="ignore", invalid="ignore")  # from outliers near the limit of float64
def _starts(estimator: Estimator, rows: Rows, factor: Floats) -> Floats:
    values = rows.thinned(4096).values.astype(np.float64)
    columns = values[np.argsort(-estimator.log_density(values, True))].T.copy()
    starts: list[Floats] = []
    whitening = inverse(factor)
    while columns.size and len(starts) < _STARTS:
        starts.append(columns[:, 0])
        apart = np.abs(whitening @ (columns - columns[:, :1])).max(axis=0) > 1
        columns = columns.compress(apart, axis=1)
    return np.array(starts)
