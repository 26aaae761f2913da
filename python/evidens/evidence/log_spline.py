"""Poisson regression of cell counts on a cubic spline, with knots placed where it misfits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.types import Floats

_MAX_KNOTS = 80
#: Deviance that each knot must remove, in the chosen fit and in the one that checks it. Both are
#: above Akaike's 2, since knots go wherever the noise looks most like a feature.
_KNOT_COST, _CHECK_KNOT_COST = 7.0, 4.0
#: Knots tried after the best fit so far, before giving up.
_PATIENCE = 6
#: Knots that the checking fit has beyond those that pay for themselves.
_SPARE_KNOTS = 2
#: Least count on either side of a knot; with less, the spline can swing wildly at its ends.
_END_COUNT = 25
#: A count spread over all cells, which keeps the spline finite across empty stretches.
_PSEUDO_COUNT = 0.05


@dataclass(frozen=True, eq=False)
class SplineFit:
    """A spline s for which exp(offset + s) is the expected count of each cell."""

    knots: Floats
    coefficients: Floats
    #: The log expected counts.
    predictor: Floats
    deviance: float

    def basis(self, x: Floats) -> Floats:
        """The B-splines at points between the end knots, one point a row."""
        return _basis(self.knots, x)

    def __call__(self, x: Floats) -> Floats:
        return _spline(self.knots, self.coefficients, x)

    def covariance(self, middles: Floats, variances: Floats) -> Floats:
        """The sandwich covariance of the coefficients, given the variances of the counts."""
        basis, expected = self.basis(middles), np.exp(self.predictor)
        influence = _solve(basis, expected, basis.T * np.sqrt(np.maximum(variances, expected)))
        return influence @ influence.T


def fit_log_spline(edges: Floats, counts: Floats, offsets: Floats) -> tuple[SplineFit, SplineFit]:
    """The best fit by penalised deviance, and a richer one whose difference shows its bias.

    Starts from one cubic, which is exact for a Gaussian shape, and each time halves the interval
    that fits worst.
    """
    counts, middles = counts + _PSEUDO_COUNT / counts.size, edges[:-1] / 2 + edges[1:] / 2
    ends = np.searchsorted(counts.cumsum(), [_END_COUNT, counts.sum() - _END_COUNT])
    breaks, predictor = [0, counts.size], np.log(counts + 0.5)
    fits: list[SplineFit] = []
    while True:
        knots = edges[breaks[:1] * 3 + breaks + breaks[-1:] * 3]
        fits.append(_regress(knots, middles, counts, offsets, predictor))
        predictor = fits[-1].predictor
        best = _cheapest(fits, _CHECK_KNOT_COST)
        split = _worst_interval_middle(np.array(breaks), counts, np.exp(predictor), *ends)
        if split is None or len(fits) > min(best + _PATIENCE, _MAX_KNOTS):
            return fits[_cheapest(fits, _KNOT_COST)], fits[min(best + _SPARE_KNOTS, len(fits) - 1)]
        breaks = sorted([*breaks, split])


def _cheapest(fits: list[SplineFit], knot_cost: float) -> int:
    return min(range(len(fits)), key=lambda knots: fits[knots].deviance + knot_cost * knots)


def _spline(knots: Floats, coefficients: Floats, x: Floats) -> Floats:
    from scipy.interpolate import BSpline

    return BSpline.construct_fast(knots, coefficients, 3)(x)


def _basis(knots: Floats, x: Floats) -> Floats:
    return _spline(knots, np.eye(knots.size - 4), x)


def _solve(basis: Floats, weights: Any, right: Floats) -> Floats:
    """The weighted normal equations, with a ridge for B-splines that no count holds in place."""
    matrix = (basis.T * weights) @ basis
    matrix.flat[:: len(matrix) + 1] += 1e-9
    return np.linalg.solve(matrix, right)


@np.errstate(over="ignore")
def _regress(
    knots: Floats, middles: Floats, counts: Floats, offsets: Floats, start: Floats
) -> SplineFit:
    """Newton's method with step halving, from the spline nearest to the predictor `start`."""
    basis, saturated = _basis(knots, middles), counts @ (np.log(counts) - 1)

    def deviance_at(predictor: Floats) -> float:
        return 2 * float(saturated - counts @ predictor + np.exp(predictor).sum())

    coefficients = _solve(basis, 1.0, (start - offsets) @ basis)
    predictor = offsets + basis @ coefficients
    deviance = deviance_at(predictor)
    for _ in range(200):
        expected = np.exp(predictor)
        slope = (counts - expected) @ basis
        step = _solve(basis, expected, slope)
        if slope @ step < 1e-3:
            break
        for _ in range(60):
            moved = offsets + basis @ (coefficients + step)
            if (trial := deviance_at(moved)) < deviance:
                break
            step = step / 2
        else:
            break
        coefficients, predictor, deviance = coefficients + step, moved, trial
    return SplineFit(knots, coefficients, predictor, deviance)


def _worst_interval_middle(
    breaks: Any, counts: Floats, expected: Floats, first: int, last: int
) -> int | None:
    """The middle cell of the interval whose quarters fit worst; None if all are too short.

    It is moved to lie after the cell `first` and no later than `last`.
    """
    starts, stops = breaks[:-1], breaks[1:]
    splits = np.minimum(np.maximum((starts + stops) // 2, first + 1), last)
    if not (is_long := (starts + 2 <= splits) & (splits <= stops - 2)).any():
        return None
    quarters = (starts[:, None] + np.arange(4) * (stops - starts)[:, None] // 4).ravel()
    seen, fitted = np.add.reduceat(counts, quarters), np.add.reduceat(expected, quarters) + 1e-300
    misfits = (seen * (np.log(seen) - np.log(fitted) - 1) + fitted).reshape(-1, 4).sum(axis=1)
    return int(splits[is_long][misfits[is_long].argmax()])
