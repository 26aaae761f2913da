"""Poisson regression of cell counts on a cubic spline, with knots placed where it misfits."""

from dataclasses import dataclass
from itertools import pairwise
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
    covariance: Floats
    #: The log expected counts.
    predictor: Floats
    deviance: float

    def basis(self, x: Floats) -> Any:
        """The B-splines at points between the end knots, as a sparse matrix."""
        return _basis(self.knots, x)

    def __call__(self, x: Floats) -> Floats:
        return self.basis(x) @ self.coefficients


def fit_log_spline(
    edges: Floats, counts: Floats, variances: Floats, offsets: Floats
) -> tuple[SplineFit, SplineFit]:
    """The best fit by penalised deviance, and a richer one whose difference shows its bias.

    Starts from one cubic, which is exact for a Gaussian shape, and each time halves the interval
    that fits worst. `variances` are those of the counts, for the sandwich covariance.
    """
    counts = counts + _PSEUDO_COUNT / counts.size
    breaks, predictor = [0, counts.size], np.log(counts + 0.5)
    fits: list[SplineFit] = []
    while True:
        knots = edges[breaks[:1] * 3 + breaks + breaks[-1:] * 3]
        fits.append(_regress(knots, edges, counts, variances, offsets, predictor))
        predictor = fits[-1].predictor
        best = _cheapest(fits, _CHECK_KNOT_COST)
        split = _worst_interval_middle(breaks, counts, np.exp(predictor))
        if split is None or len(fits) > min(best + _PATIENCE, _MAX_KNOTS):
            return fits[_cheapest(fits, _KNOT_COST)], fits[min(best + _SPARE_KNOTS, len(fits) - 1)]
        breaks = sorted([*breaks, split])


def _cheapest(fits: list[SplineFit], knot_cost: float) -> int:
    return int(np.argmin([fit.deviance + knot_cost * knots for knots, fit in enumerate(fits)]))


def _basis(knots: Floats, x: Floats) -> Any:
    from scipy.interpolate import BSpline

    return BSpline.design_matrix(x, knots, 3)


def _regress(
    knots: Floats, edges: Floats, counts: Floats, variances: Floats, offsets: Floats, start: Floats
) -> SplineFit:
    """Newton's method with step halving, from the spline nearest to the predictor `start`."""
    basis = _basis(knots, edges[:-1] / 2 + edges[1:] / 2).toarray()
    coefficients = np.linalg.lstsq(basis, start - offsets)[0]
    predictor = offsets + basis @ coefficients
    deviance = _deviance(counts, predictor)
    for _ in range(200):
        expected = np.exp(predictor)
        inverse = np.linalg.inv((basis.T * expected) @ basis + 1e-9 * np.eye(basis.shape[1]))
        step = inverse @ ((counts - expected) @ basis)
        change = basis @ step
        if (counts - expected) @ change < 1e-3:
            break
        for fraction in 0.5 ** np.arange(60):
            if (trial := _deviance(counts, predictor + fraction * change)) < deviance:
                break
        else:
            break
        coefficients, predictor = coefficients + fraction * step, predictor + fraction * change
        deviance = trial
    influence = (basis @ inverse) * np.sqrt(np.maximum(variances, expected))[:, None]
    return SplineFit(knots, coefficients, influence.T @ influence, predictor, deviance)


def _deviance(counts: Floats, predictor: Floats) -> float:
    with np.errstate(over="ignore"):
        return 2 * float((counts * (np.log(counts) - predictor - 1) + np.exp(predictor)).sum())


def _worst_interval_middle(breaks: list[int], counts: Floats, expected: Floats) -> int | None:
    """The middle cell of the interval whose quarters fit worst; None if all are too short."""
    worst, middle = -1.0, None
    first, last = np.searchsorted(counts.cumsum(), [_END_COUNT, counts.sum() - _END_COUNT])
    for start, stop in pairwise(breaks):
        split = min(max((start + stop) // 2, int(first) + 1), int(last))
        if start + 2 <= split <= stop - 2:
            quarters = np.arange(4) * (stop - start) // 4
            seen, fitted = (
                np.add.reduceat(row[start:stop], quarters) for row in (counts, expected)
            )
            if (misfit := _deviance(seen, np.log(fitted + 1e-300))) > worst:
                worst, middle = misfit, split
    return middle
