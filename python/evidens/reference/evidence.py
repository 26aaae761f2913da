"""Sums over cells, and Poisson regression on a spline, as their definitions."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._support.types import Floats, Numbers


def cell_sums(values: Numbers, weights: Numbers | None, edges: Floats) -> Floats:
    cells = np.searchsorted(edges, values, "right")
    shares = np.ones(len(values)) if weights is None else weights.astype(float)
    return np.transpose([np.bincount(cells, shares**k, edges.size + 1)[1:-1] for k in (1, 2)])


def spline_basis(knots: Floats, points: Floats) -> Floats:
    from scipy.interpolate import BSpline

    return BSpline(knots, np.eye(knots.size - 4), 3)(points)


@np.errstate(over="ignore")
def fit_log_spline(
    edges: Floats, breaks: list[int], counts: Floats, offsets: Floats, start: Floats
) -> tuple[Floats, Floats, list[float], float]:
    basis = spline_basis(edges[np.pad(breaks, 3, "edge")], edges[:-1] / 2 + edges[1:] / 2)
    ridge = 1e-9 * np.eye(basis.shape[1])

    def deviance(coefficients: Floats) -> float:
        predictor = offsets + basis @ coefficients
        return 2 * float(np.exp(predictor).sum() - counts @ predictor)

    best: Any = np.linalg.solve(basis.T @ basis + ridge, (start - offsets) @ basis)
    for _ in range(200):
        expected = np.exp(offsets + basis @ best)
        slope = (counts - expected) @ basis
        step = np.linalg.solve(basis.T * expected @ basis + ridge, slope)
        if slope @ step < 1e-3:
            break
        trials = (best + step / 2**halvings for halvings in range(60))
        best = next((trial for trial in trials if deviance(trial) < deviance(best)), best)
    cuts = [a + (b - a) * k // 4 for a, b in pairwise(breaks) for k in (1, 2, 3, 4)]
    seen, fitted = (
        np.array([*map(np.sum, np.split(x, cuts[:-1]))]) + 1e-300 for x in (counts, expected)
    )
    misfits = (seen * (np.log(seen) - np.log(fitted) - 1) + fitted).reshape(-1, 4).sum(axis=1)
    return best, offsets + basis @ best, misfits.tolist(), deviance(best)
