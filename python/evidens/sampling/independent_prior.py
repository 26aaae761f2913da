"""Independent SciPy distributions, reached through normal scores."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._support.checks import check_count
from .._support.distributions import Frozen, as_frozen
from .._support.types import Floats
from .maps import Diagonal
from .prior_base import MAX_DIM, Prior
from .quantiles import Quantiles, is_normal


class IndependentPrior(Prior):
    """Parameter i is the quantile of distribution i at the normal probability of a score."""

    _kind = "independent"

    def __init__(self, distributions: Sequence[Any]) -> None:
        check_count(len(distributions), "the length of prior", maximum=MAX_DIM)
        distinct = {id(given): given for given in distributions}
        frozen = {key: as_frozen(given) for key, given in distinct.items()}
        self.distributions = tuple(frozen[id(given)] for given in distributions)
        unique: dict[Any, tuple[int, Any]] = {}
        which = []
        for index, distribution in enumerate(self.distributions):
            key = _describe(distribution, index) or id(distribution)
            if key not in unique:
                _check_proper(distribution, index)
            which.append(unique.setdefault(key, (len(unique), distribution))[0])
        kinds = [distribution for _, distribution in unique.values()]
        if all(map(is_normal, kinds)):
            moments = np.array([(kind.mean(), kind.std()) for kind in kinds])[which]
            self.transform = Diagonal(moments[:, 0].copy(), moments[:, 1].copy())
        else:
            self.transform = Quantiles(kinds, which)

    def marginal(self, index: int) -> Any:
        """The prior of one parameter, with the methods of a frozen SciPy distribution."""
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

    if not isinstance(getattr(distribution, "dist", None), stats.rv_continuous | Frozen):
        raise TypeError(
            f"prior[{index}] must be a continuous distribution of one variable, such as "
            f"scipy.stats.gamma(2, scale=3) or scipy.stats.Normal(); got {distribution!r:.80}"
        )
    if any(np.ndim(x) for x in (*distribution.args, *distribution.kwds.values())):
        raise ValueError(f"prior[{index}] has array parameters; list one distribution a parameter")
    family, name = type(distribution.dist), distribution.dist.name
    if type(getattr(stats, name, None)) is not family:
        return None
    options = tuple((key, float(value)) for key, value in distribution.kwds.items())
    return name, tuple(map(float, distribution.args)), options


def _check_proper(distribution: Any, index: int) -> None:
    with np.errstate(all="ignore"):
        quartiles = distribution.ppf([0.25, 0.75])
    if np.isnan(quartiles).any() or not np.isfinite(quartiles[0]):
        raise ValueError(
            f"prior[{index}] is improper or has invalid parameters: its quartiles are {quartiles}. "
            "Give it a finite, positive scale."
        )
