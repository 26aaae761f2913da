"""The highest point of a density."""

import numpy as np

from ..._support.types import Floats
from .box import Box
from .factors import inverse
from .rows import Rows
from .sums import Estimator

_STARTS = 12


def highest_point(estimator: Estimator, rows: Rows, factor: Floats, box: Box | None) -> Floats:
    """Climbs from the highest `rows` that lie apart, by a compass search in whitened coordinates.

    It needs no derivative, so it serves kernels with corners and modes on a bound.
    """
    d = rows.dimensions
    points = _starts(estimator, rows, factor)
    heights, steps = estimator.log_density(points), np.full(len(points), 0.5)
    directions = np.vstack([factor.T, -factor.T])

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
        moves = _moves(found - heights[active, None])
        longer, higher = heights_at(here + step * moves @ factor.T)
        trials, found = np.hstack([compass, longer]), np.hstack([found, higher])
        best = np.arange(len(active)), found.argmax(axis=1)
        better = found[best] > heights[active] + 1e-14
        points[active[better]], heights[active[better]] = trials[best][better], found[best][better]
        # Where the parabolas foretold the best point, the step shrinks to that move's length.
        foretold = np.abs(moves[:, -1]).max(axis=1).clip(1 / 32, 1)
        foretold[best[1] < found.shape[1] - 1] = 1
        steps[active] *= np.where(better, foretold, np.minimum(foretold, 0.25))
    return points[heights.argmax()]


def _moves(gains: Floats) -> Floats:
    """(climb, 3, axis), in steps: two moves up the slope that the compass shows, which save going
    one axis at a time, and one to the top of the parabola along each axis."""
    ahead, behind = np.fmax(gains, -50).reshape(len(gains), 2, -1).transpose(1, 0, 2)
    slopes = (ahead - behind) / 2
    uphill = slopes / (np.hypot.reduce(slopes, axis=1, keepdims=True) + 1e-300)
    tops = slopes / np.maximum(-ahead - behind, np.abs(slopes) / 16 + 1e-300)
    return np.stack([uphill, 4 * uphill, tops], axis=1)


@np.errstate(over="ignore", invalid="ignore")  # from outliers near the limit of float64
def _starts(estimator: Estimator, rows: Rows, factor: Floats) -> Floats:
    values = rows.thinned(4096).values.astype(np.float64)
    values = values[np.argsort(-estimator.log_density(values, True))]
    starts: list[Floats] = []
    whitening = inverse(factor)
    while len(values) and len(starts) < _STARTS:
        starts.append(values[0])
        values = values[np.abs((values - values[0]) @ whitening.T).max(axis=1) > 1]
    return np.array(starts)
