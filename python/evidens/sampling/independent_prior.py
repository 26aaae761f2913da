"""Independent SciPy distributions, reached through normal scores."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .._support.checks import check_count
from .._support.types import Floats
from .maps import Diagonal, Map
from .prior_base import MAX_DIM, Prior

#: Scores past this have tail probabilities that float64 cannot hold.
MAX_SCORE = 37.5
#: Scores past this have tail probabilities that vanish when subtracted from 1.
MAX_PLAIN_SCORE = 8.0
TERMS = 12
MAX_CELLS = 512


class IndependentPrior(Prior):
    """Parameter i is the quantile of distribution i at the normal probability of a score."""

    _kind = "independent"

    def __init__(self, distributions: Sequence[Any]) -> None:
        check_count(len(distributions), "the length of prior", maximum=MAX_DIM)
        self.distributions = tuple(distributions)
        unique: dict[Any, tuple[int, Any]] = {}
        which = []
        for index, distribution in enumerate(self.distributions):
            key = _describe(distribution, index) or id(distribution)
            if key not in unique:
                _check_proper(distribution, index)
            which.append(unique.setdefault(key, (len(unique), distribution))[0])
        kinds = [distribution for _, distribution in unique.values()]
        if all(map(_is_normal, kinds)):
            moments = np.array([(kind.mean(), kind.std()) for kind in kinds])[which]
            self.transform = Diagonal(moments[:, 0].copy(), moments[:, 1].copy())
        else:
            self.transform = Quantiles(kinds, which)

    def marginal(self, index: int) -> Any:
        """The prior of one parameter, as a frozen SciPy distribution."""
        return self.distributions[index]

    def support(self, index: int) -> tuple[float | None, float | None] | None:
        """The bounds of one parameter, with None for an open end; None if it has none."""
        low, high = (float(x) if np.isfinite(x) else None for x in self.marginal(index).support())
        return None if low is None and high is None else (low, high)

    def _whiten(self, points: Floats) -> Floats:
        from scipy.special import ndtri

        if isinstance(self.transform, Diagonal):
            return (points - self.transform.shift) / self.transform.scale
        white = np.empty_like(points)
        for i, distribution in enumerate(self.distributions):
            below, above = distribution.cdf(points[:, i]), distribution.sf(points[:, i])
            white[:, i] = np.where(below < above, ndtri(below), -ndtri(above))
            if not np.isfinite(white[:, i]).all():
                raise ValueError(
                    f"initial has {points[np.isinf(white[:, i]).argmax(), i]} for parameter {i}, "
                    "on the edge of its prior or beyond; move it inside"
                )
        return white

    def _state(self) -> dict[str, Any] | None:
        described = [_describe(kind, index) for index, kind in enumerate(self.distributions)]
        return {"distributions": described} if all(described) else None

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        from scipy import stats

        distributions = []
        for name, arguments, options in state["distributions"]:
            if not isinstance(family := getattr(stats, name, None), stats.rv_continuous):
                raise ValueError(f"scipy.stats has no distribution named {name!r}")
            distributions.append(family(*arguments, **dict(options)))
        return cls(distributions)

    def __repr__(self) -> str:
        names = [distribution.dist.name for distribution in self.distributions[:6]]
        return f"IndependentPrior({', '.join(names)}{', ...' * (self.dim > 6)})"


def _describe(distribution: Any, index: int) -> tuple[Any, ...] | None:
    """The name and arguments of a frozen distribution; None unless it is one of SciPy's own."""
    from scipy import stats

    if not isinstance(getattr(distribution, "dist", None), stats.rv_continuous):
        raise TypeError(
            f"prior[{index}] must be a frozen continuous distribution of one variable, such as "
            f"scipy.stats.gamma(2, scale=3); got {distribution!r:.80}"
        )
    if any(np.ndim(x) for x in (*distribution.args, *distribution.kwds.values())):
        raise ValueError(f"prior[{index}] has array parameters; list one distribution a parameter")
    family, name = type(distribution.dist), distribution.dist.name
    if type(getattr(stats, name, None)) is not family:
        return None
    options = tuple((key, float(value)) for key, value in distribution.kwds.items())
    return name, tuple(map(float, distribution.args)), options


def _is_normal(distribution: Any) -> bool:
    from scipy.stats import norm

    return type(distribution.dist) is type(norm)


def _check_proper(distribution: Any, index: int) -> None:
    with np.errstate(all="ignore"):
        quartiles = distribution.ppf([0.25, 0.75])
    if np.isnan(quartiles).any() or not np.isfinite(quartiles[0]):
        raise ValueError(
            f"prior[{index}] is improper or has invalid parameters: its quartiles are {quartiles}. "
            "Give it a finite, positive scale."
        )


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
        exact = partial(_quantile_of_kind, self._kinds, self._ends)
        return backend.table_map(self._tables, self._which, exact)

    def out_of_reach(self, white: Floats) -> bool:
        """Whether a point is so deep in a prior's tail that its quantile no longer moves."""
        for row, i in zip(*np.nonzero(np.abs(white) > MAX_PLAIN_SCORE), strict=True):
            scores = white[row, i] * np.array([1, 1.05])
            if np.ptp(_quantile_of_kind(self._kinds, self._ends, self._which[i], scores)) == 0:
                return True
        return False


def _quantile_of_kind(kinds: list[Any], ends: list[Floats], kind: int, scores: Any) -> Floats:
    return _quantile(kinds[kind], ends[kind], np.asarray(scores))


@np.errstate(all="ignore")
def _quantile(distribution: Any, ends: Floats, scores: Floats) -> Floats:
    from scipy.special import ndtr

    if _is_normal(distribution):
        return distribution.mean() + distribution.std() * scores
    values = np.full(scores.shape, np.nan)
    for limit in (MAX_SCORE, MAX_PLAIN_SCORE):
        tail, missing = ndtr(-np.minimum(np.abs(scores), limit)), ~np.isfinite(values)
        for side, inverse in ((scores <= 0, distribution.ppf), (scores > 0, distribution.isf)):
            if (wanted := side & missing).any():
                values[wanted] = inverse(tail[wanted])
    return np.clip(values, *ends)


def _tabulate(distribution: Any, ends: Floats) -> tuple[Floats, Floats]:
    """Cell edges and Chebyshev interpolants, halving cells until the last terms are negligible."""
    from numpy.polynomial import chebyshev

    if _is_normal(distribution):
        line = np.zeros((1, TERMS))
        line[0, :2] = distribution.mean(), distribution.std() * 2.0**40
        return np.array([-(2.0**40), 2.0**40]), line
    nodes = chebyshev.chebpts2(TERMS)
    to_chebyshev = np.linalg.inv(chebyshev.chebvander(nodes, TERMS - 1))
    to_powers = np.linalg.solve(np.vander(nodes, increasing=True), np.linalg.inv(to_chebyshev))
    width, lefts = 0.5, np.arange(-MAX_PLAIN_SCORE, MAX_PLAIN_SCORE, 0.5)
    starts, polynomials = [], []
    while lefts.size:
        values = _quantile(distribution, ends, lefts[:, None] + width * (nodes + 1) / 2)
        series = np.einsum("kn,cn->ck", to_chebyshev, values - values[:, :1])
        series[:, 0] += values[:, 0]
        slope = (np.diff(values) / np.diff(nodes)).min(axis=1) * 2 / width
        # Far out, the tolerance allows for the rounding of 1 - p in SciPy's default `isf`.
        tolerance = 1e-10 + np.minimum(1e-15 * np.exp(lefts**2 / 2), 1e-6)
        allowed = tolerance * slope + 8 * np.spacing(np.abs(values).min(axis=1))
        fits = np.abs(series[:, -2:]).sum(axis=1) <= allowed
        done = fits | (width < 1e-3 or 2 * np.count_nonzero(~fits) > MAX_CELLS)
        starts.append(lefts[done])
        polynomials.append(np.einsum("pk,ck->cp", to_powers, series)[done])
        polynomials[-1][~fits[done]] = np.nan
        width /= 2
        lefts = np.concatenate([lefts[~done], lefts[~done] + width])
    edges = np.concatenate(starts)
    order = edges.argsort()
    return np.append(edges[order], MAX_PLAIN_SCORE), np.concatenate(polynomials)[order]
