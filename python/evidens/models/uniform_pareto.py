"""Uniform observations below an unknown limit, and empirical Bayes for groups of them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.backend import primitives
from .._support.checks import check_positive
from .._support.types import Floats, Numbers
from .frozen import frozen
from .inputs import scanned, unchecked_vector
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
        values, largest = _observations(observations, "observations")
        count, floor = values.size, max(largest, self.beta)
        tail = self.alpha * _log_ratios(floor, self.beta) if floor > self.beta else 0.0
        return -math.log1p(count / self.alpha) - tail - count * math.log(floor)

    def prequential(self, observations: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        values, _ = _observations(observations, "observations")
        return primitives("models").uniform_pareto_scores(values, self.alpha, self.beta)

    def posterior(self, observations: ArrayLike) -> Any:
        """Theta given the data: a frozen ``scipy.stats.pareto``, or a point if alpha is inf."""
        alpha, floor = self._updated(observations)
        if alpha == math.inf:
            from scipy import stats

            return stats.rv_discrete(values=([floor], [1.0]))
        return frozen("pareto", alpha, scale=floor)

    def predictive(self, observations: ArrayLike) -> Any:
        """The next observation, as a frozen SciPy distribution: flat, then a Pareto tail."""
        alpha, floor = self._updated(observations)
        if alpha == math.inf:
            return frozen("uniform", 0, floor)
        return frozen("flat_pareto", alpha, scale=floor)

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

    def _updated(self, observations: ArrayLike) -> tuple[float, float]:
        values, largest = _observations(observations, "observations")
        if self.alpha == math.inf and largest > self.beta:
            raise ValueError(
                f"observations exceed beta={self.beta:g}, which alpha=inf rules out; "
                "use a finite alpha, or fit it with a hyperprior"
            )
        return self.alpha + values.size, max(largest, self.beta)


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
        sizes, largest = _sizes_and_maxima(groups)
        floors = np.maximum(largest, beta, dtype=np.float64)
        self.beta = beta
        counts = Counter(sizes.tolist())
        self.sizes, self.repeats = np.array([list(counts), list(counts.values())], np.float64)
        self.excess = _log_ratios(floors, beta)
        self.constant = -float((sizes * np.log(floors)).sum())

    def log_evidence(self, alpha: Any) -> Floats:
        shrinkage = np.log1p(self.sizes / np.asarray(alpha)[..., None]) @ self.repeats
        return self.constant - shrinkage - (alpha * self.excess if self.excess else 0.0)

    def best_alpha(self) -> float:
        """The root of sum_i [1/alpha - 1/(alpha + n_i)] = excess, whose left side falls."""
        if self.excess == 0:
            return math.inf
        # Newton's method in the logarithms of both, where the slope stays between -2 and -1.
        terms = list(zip(self.sizes.tolist(), self.repeats.tolist(), strict=True))
        alpha, step = float(self.repeats.sum()) / self.excess, math.inf
        while abs(step) > 1e-9:
            side = fall = 0.0
            for size, repeats in terms:
                side += (term := repeats * size / (alpha * (alpha + size)))
                fall += term * (1 + alpha / (alpha + size))
            alpha *= math.exp(step := math.log(side / self.excess) * side / fall)
        return alpha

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


def _sizes_and_maxima(groups: Any) -> tuple[Numbers, Numbers]:
    """Of the groups that are not empty."""
    name = "each of groups"
    if isinstance(groups, Mapping):
        groups = groups.values()
    if not hasattr(groups, "__iter__") or hasattr(groups, "columns"):
        raise TypeError("groups must be a sequence or a dict with one array for each group")
    if hasattr(groups, "ngroups"):  # pandas' groupby, which yields (label, values) but slowly
        if groups.obj.ndim == 1 and (counts := groups.size()).ndim == 1 and counts.any():
            _observations(groups.obj, name)
            sizes = counts.to_numpy()
            return sizes[sizes > 0], unchecked_vector(groups.max(), name)[sizes > 0]
        groups = [values for _, values in groups]
    if isinstance(groups, np.ndarray) and groups.ndim == 2:
        values, sizes = groups.ravel(), np.full(len(groups), groups.shape[1])
    else:
        arrays = [unchecked_vector(group, name) for group in groups]
        values, sizes = np.concatenate(arrays or [np.empty(0)]), np.array(list(map(len, arrays)))
    if (values := _observations(values, name)[0]).size == 0:
        raise ValueError("groups holds no observations, so alpha cannot be estimated")
    sizes = sizes[sizes > 0]
    return sizes, np.maximum.reduceat(values, sizes.cumsum() - sizes)


def _observations(observations: ArrayLike, name: str) -> tuple[Numbers, float]:
    """The checked values, and the largest."""
    values, least, largest, _ = scanned(observations, name)
    if least < 0:
        raise ValueError(f"{name} must not be negative, as they lie in (0, theta); shift them")
    return values, largest


def _log_ratios(larger: Floats | float, smaller: float) -> float:
    """The sum of log(larger / smaller), accurate where they are close and where it overflows."""
    if isinstance(larger, float):
        gap = (larger - smaller) / smaller
        return math.log1p(gap) if gap < math.inf else math.log(larger) - math.log(smaller)
    if float(larger.max()) / smaller == math.inf:
        return float((np.log(larger) - math.log(smaller)).sum())
    return float(np.log1p((larger - smaller) / smaller).sum())
