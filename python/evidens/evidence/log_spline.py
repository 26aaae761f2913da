"""Poisson regression of cell counts on a cubic spline, with knots placed where it misfits."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._support.backend import primitives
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


class SplineFit(NamedTuple):
    """A spline s for which exp(offset + s) is the expected count of each cell."""

    knots: Floats
    coefficients: Floats
    #: The log expected counts.
    predictor: Floats

    def basis(self, x: Floats) -> Floats:
        """The B-splines at points between the end knots, one point a row."""
        return primitives("evidence").spline_basis(self.knots, x)

    def __call__(self, x: Floats) -> Floats:
        return self.basis(x) @ self.coefficients

    def covariance(self, middles: Floats, variances: Floats) -> Floats:
        """The sandwich covariance of the coefficients, given the variances of the counts."""
        basis, expected = self.basis(middles), np.exp(self.predictor)
        inverse = np.linalg.inv(basis.T * expected @ basis + 1e-9 * np.eye(basis.shape[1]))
        influence = inverse @ basis.T * np.sqrt(np.maximum(variances, expected))
        return influence @ influence.T


def fit_log_spline(edges: Floats, counts: Floats, offsets: Floats) -> tuple[SplineFit, SplineFit]:
    """The best fit by penalised deviance, and a richer one whose difference shows its bias.

    Starts from one cubic, which is exact for a Gaussian shape, and each time halves the interval
    that fits worst.
    """
    counts, regress = counts + _PSEUDO_COUNT / counts.size, primitives("evidence").fit_log_spline
    first, last = counts.cumsum().searchsorted([_END_COUNT, counts.sum() - _END_COUNT]).tolist()
    breaks, predictor = [0, counts.size], np.log(counts + 0.5)
    fits, deviances = [], []
    while True:
        coefficients, predictor, misfits, deviance = regress(
            edges, breaks, counts, offsets, predictor
        )
        knots = edges.take(breaks[:1] * 3 + breaks + breaks[-1:] * 3)
        fits.append(SplineFit(knots, coefficients, predictor))
        deviances.append(deviance)
        best = _cheapest(deviances, _CHECK_KNOT_COST)
        splits = [
            (misfit, split)
            for misfit, (start, stop) in zip(misfits, pairwise(breaks), strict=True)
            if start + 2 <= (split := min(max((start + stop) // 2, first + 1), last)) <= stop - 2
        ]
        if not splits or len(fits) > min(best + _PATIENCE, _MAX_KNOTS):
            chosen = _cheapest(deviances, _KNOT_COST)
            return fits[chosen], fits[min(best + _SPARE_KNOTS, len(fits) - 1)]
        breaks = sorted([*breaks, max(splits)[1]])


def _cheapest(deviances: list[float], knot_cost: float) -> int:
    costs = [deviance + knot_cost * knots for knots, deviance in enumerate(deviances)]
    return costs.index(min(costs))
