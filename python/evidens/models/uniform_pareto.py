"""Uniform observations below an unknown limit, and empirical Bayes for groups of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import check_positive
from .._support.types import Floats
from .inputs import as_vector
from .positive_prior import positive_prior, prior_cells


@dataclass(frozen=True)
class UniformPareto:
    """Observations uniform on (0, theta), with a Pareto prior on theta.

    The prior density is ``alpha * beta**alpha / theta**(alpha + 1)`` for ``theta >= beta``.

    Args:
        alpha: Shape of the prior, above 0. Infinity fixes theta at `beta`.
        beta: Least possible value of theta, above 0.
    """

    alpha: float
    beta: float

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, float) and self.alpha == math.inf):
            object.__setattr__(self, "alpha", check_positive(self.alpha, "alpha"))
        object.__setattr__(self, "beta", check_positive(self.beta, "beta"))

    def log_evidence(self, observations: ArrayLike) -> float:
        """Log joint density of the observations, with theta integrated out."""
        values = _observations(observations, "observations")
        return float(_log_density(self.alpha, self.beta, values.size, self._floor(values)))

    def prequential(self, observations: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        values = _observations(observations, "observations")
        floors = np.maximum.accumulate(np.r_[self.beta, values])
        return _log_density(self.alpha + np.arange(values.size), floors[:-1], 1, floors[1:])

    def posterior(self, observations: ArrayLike) -> Any:
        """Theta given the data: a frozen ``scipy.stats.pareto``, or a point if alpha is inf."""
        from scipy import stats

        alpha, floor = self._updated(observations)
        if alpha == math.inf:
            return stats.rv_discrete(values=([floor], [1.0]))
        return stats.pareto(alpha, scale=floor)

    def predictive(self, observations: ArrayLike) -> Any:
        """The next observation, as a frozen SciPy distribution: flat, then a Pareto tail."""
        from scipy import stats

        from .flat_pareto import flat_pareto

        alpha, floor = self._updated(observations)
        return stats.uniform(0, floor) if alpha == math.inf else flat_pareto(alpha, scale=floor)

    @staticmethod
    def fit(
        groups: Iterable[ArrayLike] | Mapping[Any, ArrayLike], beta: float, hyperprior: Any = None
    ) -> "UniformParetoFit":
        """Estimate alpha from groups that each have their own theta (empirical Bayes).

        Args:
            groups: The observations of each group: a sequence or a dict of arrays, or a pandas
                ``groupby`` of one column.
            beta: Least possible value of theta.
            hyperprior: A frozen ``scipy.stats`` distribution for alpha. Without one, alpha
                maximises the evidence, and is infinite if no observation exceeds `beta`. With
                one, alpha is its posterior mode, and the evidence integrates over it.
        """
        summary = _Groups(groups, check_positive(beta, "beta"))
        if hyperprior is None:
            alpha = summary.best_alpha()
            return UniformParetoFit(alpha, summary.beta, float(summary.log_evidence(alpha)))
        alpha, log_evidence = summary.under(positive_prior(hyperprior, "hyperprior"))
        return UniformParetoFit(alpha, summary.beta, log_evidence)

    def _floor(self, values: Floats) -> float:
        return float(values.max(initial=self.beta))

    def _updated(self, observations: ArrayLike) -> tuple[float, float]:
        values = _observations(observations, "observations")
        if self.alpha == math.inf and self._floor(values) > self.beta:
            raise ValueError(
                f"observations exceed beta={self.beta:g}, which alpha=inf rules out; "
                "use a finite alpha, or fit it with a hyperprior"
            )
        return self.alpha + values.size, self._floor(values)


@dataclass(frozen=True)
class UniformParetoFit:
    """The result of `UniformPareto.fit`.

    Attributes:
        alpha: The estimate, which may be infinite.
        beta: As given.
        log_evidence: Of all groups: at `alpha`, or averaged over the hyperprior if there was one.
    """

    alpha: float
    beta: float
    log_evidence: float

    @property
    def at_boundary(self) -> bool:
        """Whether the evidence rises without end in alpha, so that every theta equals beta."""
        return self.alpha == math.inf

    @property
    def model(self) -> UniformPareto:
        """The model with the fitted prior, for each group's posterior and predictive."""
        return UniformPareto(self.alpha, self.beta)


class _Groups:
    """What the evidence needs of grouped data: the groups' sizes and their largest values."""

    def __init__(self, groups: Any, beta: float) -> None:
        if isinstance(groups, Mapping):
            groups = groups.values()
        if not isinstance(groups, Iterable) or hasattr(groups, "columns"):
            raise TypeError("groups must be a sequence or a dict with one array for each group")
        if hasattr(groups, "ngroups"):  # pandas' groupby yields (label, values)
            groups = [values for _, values in groups]
        arrays = [_observations(group, "each of groups") for group in groups]
        sizes = np.array([array.size for array in arrays])
        if not sizes.any():
            raise ValueError("groups holds no observations, so alpha cannot be estimated")
        floors = np.array([array.max(initial=beta) for array in arrays])
        self.beta = beta
        self.sizes, self.repeats = np.unique(sizes[sizes > 0], return_counts=True)
        self.excess = float(_log_ratio(floors, beta).sum())
        self.constant = -float(sizes @ np.log(floors))

    def log_evidence(self, alpha: Any) -> Floats:
        shrinkage = np.log1p(self.sizes / np.expand_dims(alpha, -1)) @ self.repeats
        return self.constant - shrinkage - (alpha * self.excess if self.excess else 0.0)

    def best_alpha(self) -> float:
        """The root of sum_i [1/alpha - 1/(alpha + n_i)] = excess, whose left side falls."""
        from scipy.optimize import brentq

        if self.excess == 0:
            return math.inf

        def slope(log_alpha: float) -> float:
            alpha = math.exp(log_alpha)
            return self.repeats @ (self.sizes / (alpha + self.sizes)) / alpha - self.excess

        # With I groups the left side lies between I / (alpha (alpha + 1)) and I / alpha.
        log_bound = math.log(self.repeats.sum() / self.excess)
        return math.exp(brentq(slope, min(log_bound, 0) - 1, log_bound + 1, xtol=1e-14))

    def under(self, hyperprior: Any) -> tuple[float, float]:
        """The posterior mode of alpha, and the log evidence with alpha integrated out."""
        from scipy.optimize import minimize_scalar
        from scipy.special import logsumexp

        def log_joint(alpha: Any) -> Any:
            with np.errstate(over="ignore"):
                return self.log_evidence(alpha) + hyperprior.logpdf(alpha)

        middles, log_masses = prior_cells(hyperprior, self._likely_alphas())
        log_evidence = float(logsumexp(self.log_evidence(middles) + log_masses))
        best = int(np.argmax(log_joint(middles)))
        low, high = middles[max(best - 1, 0)], middles[min(best + 1, middles.size - 1)]
        search = minimize_scalar(
            lambda alpha: -log_joint(alpha), bounds=(low, high), options={"xatol": 1e-10 * high}
        )
        return float(search.x), log_evidence

    def _likely_alphas(self) -> Floats:
        """A grid that resolves the likelihood of alpha, whose log has a width near I^(-1/2)."""
        if (alpha := self.best_alpha()) == math.inf:
            return np.geomspace(1e-6, 1e12, 20_000)
        return alpha * np.exp(np.linspace(-20, 20, 20_000) / math.sqrt(self.repeats.sum()))


def _observations(observations: ArrayLike, name: str) -> Floats:
    values = as_vector(observations, name)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative, as they lie in (0, theta); shift them")
    return values


def _log_ratio(larger: Any, smaller: Any) -> Floats:
    """log(larger / smaller), accurate when they are close and when their ratio overflows."""
    gap = np.minimum(larger - smaller, smaller)
    return np.log1p(gap / smaller) + (np.log(larger) - np.log(smaller + gap)) * (gap == smaller)


def _log_density(alpha: Any, beta: Any, count: int, floor: Any) -> Floats:
    """Log evidence of `count` values that raise the least possible theta from beta to `floor`."""
    tail = np.where(floor > beta, alpha, 0.0) * _log_ratio(floor, beta)
    return -np.log1p(count / alpha) - tail - count * np.log(floor)
