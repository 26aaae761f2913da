"""The map from normal scores to the quantiles of SciPy distributions."""

import warnings
from typing import Any

import numpy as np

from .._support.types import Floats
from .maps import Map

#: Scores past this have tail probabilities that float64 cannot hold.
MAX_SCORE = 37.5
#: Scores past this have tail probabilities that vanish when subtracted from 1.
MAX_PLAIN_SCORE = 8.0
NOISY_SCORE = 6.0
TERMS = 12
MAX_CELLS = 512
FAR_WIDTH = 1 / 16


def is_normal(distribution: Any) -> bool:
    """Whether a frozen distribution's quantiles are linear in the score."""
    from scipy.stats import norm

    return type(distribution.dist) is type(norm)


class Quantiles(Map):
    """Quantiles at normal scores: from tables good to 1e-10 of a score, and else from SciPy."""

    def __init__(self, kinds: list[Any], which: list[int]) -> None:
        self._kinds, self._which = kinds, which
        # Bounds are moved in by one float, since log(0) would be the caller's next step.
        self._ends = [np.nextafter(kind.support(), kind.support()[::-1]) for kind in kinds]
        with warnings.catch_warnings(action="ignore"):
            self._tables = [(*_tabulate(k, e), *e) for k, e in zip(kinds, self._ends, strict=True)]
        self.inputs = self.outputs = len(which)

    def _build(self, backend: Any) -> Any:
        return backend.table_map(self._tables, self._which, _Fallback(self._kinds, self._ends))

    def out_of_reach(self, white: Floats) -> bool:
        """Whether a point is so deep in a prior's tail that its quantile moves no further out."""
        for row, i in zip(*np.nonzero(np.abs(white) > MAX_PLAIN_SCORE), strict=True):
            scores, kind = white[row, i] * np.array([1, 1.05]), self._which[i]
            here, beyond = _quantile(self._kinds[kind], self._ends[kind], scores)
            if beyond <= here if scores[0] > 0 else beyond >= here:
                return True
        return False


class _Fallback:
    """Quantiles that the main tables lack. The far tails are tabulated as chains reach them."""

    def __init__(self, kinds: list[Any], ends: list[Floats]) -> None:
        self._kinds, self._ends = kinds, ends
        self._cells: dict[tuple[int, float], list[float]] = {}

    def __call__(self, kind: int, score: Any) -> Any:
        if isinstance(score, float) and MAX_PLAIN_SCORE <= abs(score) < MAX_SCORE:
            cell, place = divmod(score / FAR_WIDTH, 1)
            if (kind, cell) not in self._cells:
                lefts = np.array([cell * FAR_WIDTH])
                powers, _ = _interpolate(self._kinds[kind], self._ends[kind], lefts, FAR_WIDTH)
                self._cells[kind, cell] = powers[0, ::-1].tolist()
            value, (low, high) = 0.0, self._ends[kind].tolist()
            for coefficient in self._cells[kind, cell]:
                value = value * (2 * place - 1) + coefficient
            if low <= value <= high:
                return value
        return _quantile(self._kinds[kind], self._ends[kind], np.asarray(score))


@np.errstate(all="ignore")
def _quantile(distribution: Any, ends: Floats, scores: Floats) -> Floats:
    from scipy.special import ndtr

    if is_normal(distribution):
        return distribution.mean() + distribution.std() * scores
    values = np.full(scores.shape, np.nan)
    for limit in (MAX_SCORE, MAX_PLAIN_SCORE):
        tail, missing = ndtr(-np.minimum(np.abs(scores), limit)), ~np.isfinite(values)
        for side, inverse in ((scores <= 0, distribution.ppf), (scores > 0, distribution.isf)):
            if (wanted := side & missing).any():
                values[wanted] = inverse(tail[wanted])
    return np.clip(values, *ends)


def _tabulate(distribution: Any, ends: Floats) -> tuple[Floats, Floats]:
    """Cell edges and a polynomial for each, halving the cells in which none fits."""
    if is_normal(distribution):
        line = np.zeros((1, TERMS))
        line[0, :2] = distribution.mean(), distribution.std() * 2.0**40
        return np.array([-(2.0**40), 2.0**40]), line
    width, lefts = 0.5, np.arange(-MAX_PLAIN_SCORE, MAX_PLAIN_SCORE, 0.5)
    starts, polynomials, before = [], [], np.full(len(lefts) // 2, np.inf)
    while lefts.size:
        powers, misfit = _interpolate(distribution, ends, lefts, width)
        # If halving helped neither half, the misfit is noise in SciPy's values and will stay.
        done = (misfit <= 0) | np.tile((misfit.reshape(2, -1) > before - 2).all(axis=0), 2)
        done |= width < 1e-3 or 2 * np.count_nonzero(~done) > MAX_CELLS
        starts.append(lefts[done])
        polynomials.append(powers[done])
        width, before = width / 2, misfit[~done]
        lefts = np.concatenate([lefts[~done], lefts[~done] + width])
    edges = np.concatenate(starts)
    order = edges.argsort()
    return np.append(edges[order], MAX_PLAIN_SCORE), np.concatenate(polynomials)[order]


@np.errstate(all="ignore")
def _interpolate(
    distribution: Any, ends: Floats, lefts: Floats, width: float
) -> tuple[Floats, Floats]:
    """Each cell's Chebyshev interpolant in powers, and the log of its error over the tolerance.

    The powers are NaN where that is above 0.
    """
    from numpy.polynomial import chebyshev

    nodes = chebyshev.chebpts2(TERMS)
    to_chebyshev = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
    to_powers = np.linalg.solve(np.vander(nodes, increasing=True), np.linalg.inv(to_chebyshev))
    values = _quantile(distribution, ends, lefts[:, None] + width * (nodes + 1) / 2)
    series = np.einsum("kn,cn->ck", to_chebyshev, values - values[:, :1])
    series[:, 0] += values[:, 0]
    slope = (np.diff(values) / np.diff(nodes)).min(axis=1) * 2 / width
    # Far out, the tolerance allows for the rounding of 1 - p in SciPy's default `isf`.
    tolerance = 1e-10 + np.minimum(1e-15 * np.exp(lefts**2 / 2), 1e-6)
    allowed = tolerance * np.maximum(slope, 0) + 8 * np.spacing(np.abs(values).min(axis=1))
    misfit = np.nan_to_num(np.log(np.abs(series[:, -2:]).sum(axis=1)) - np.log(allowed), nan=1e9)
    # Out there a misfit in a short, nearly level cell is that rounding, and SciPy is no better.
    is_level = np.ptp(values, axis=1) < 0.1 * np.abs(values).min(axis=1)
    misfit[is_level & (np.abs(lefts) > NOISY_SCORE) & (width < 0.5)] = 0
    return np.where(misfit[:, None] <= 0, np.einsum("pk,ck->cp", to_powers, series), np.nan), misfit
