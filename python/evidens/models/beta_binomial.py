"""Counts of successes with a beta prior on their probability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import check_count, check_flag, check_positive
from .._support.types import Floats
from .inputs import as_counts, totals_before
from .stirling import deviance, factorial_remainder, gamma_remainder


@dataclass(frozen=True)
class BetaBinomial:
    """Binomial counts whose success probability has a Beta(a, b) prior.

    Every method takes `successes` and `trials` as numbers, or as arrays with one entry for each
    batch of trials. All batches share the one probability.

    Args:
        a: Prior count of successes, above 0.
        b: Prior count of failures, above 0.
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        for name in ("a", "b"):
            object.__setattr__(self, name, check_positive(getattr(self, name), name))

    def log_evidence(
        self, successes: ArrayLike, trials: ArrayLike = 1, ordered: bool = False
    ) -> float:
        """Log probability of the counts, or with `ordered` of one sequence that has them."""
        return float(self.prequential(successes, trials, ordered).sum())

    def prequential(
        self, successes: ArrayLike, trials: ArrayLike = 1, ordered: bool = False
    ) -> Floats:
        """Log probability of each batch given those before it; they sum to the log evidence.

        With the default of one trial a batch, `successes` is a sequence of zeros and ones.
        """
        hits, misses = _outcomes(successes, trials)
        a, b = self.a + totals_before(hits), self.b + totals_before(misses)
        return _log_probability(hits, misses, a, b, check_flag(ordered, "ordered"))

    def posterior(self, successes: ArrayLike, trials: ArrayLike = 1) -> Any:
        """The success probability given the data, as a frozen ``scipy.stats.beta``."""
        from scipy import stats

        return stats.beta(*self._updated(successes, trials))

    def predictive(
        self, successes: ArrayLike, trials: ArrayLike = 1, future_trials: int = 1
    ) -> Any:
        """Successes in `future_trials` more trials, as a frozen ``scipy.stats.betabinom``."""
        from scipy import stats

        future_trials = check_count(future_trials, "future_trials")
        return stats.betabinom(future_trials, *self._updated(successes, trials))

    def _updated(self, successes: ArrayLike, trials: ArrayLike) -> tuple[float, float]:
        hits, misses = _outcomes(successes, trials)
        return self.a + float(hits.sum()), self.b + float(misses.sum())


def _outcomes(successes: ArrayLike, trials: ArrayLike) -> tuple[Floats, Floats]:
    """Successes and failures of each batch."""
    hits, totals = np.atleast_1d(as_counts(successes, "successes")), as_counts(trials, "trials")
    if hits.ndim != 1 or (totals.ndim and totals.shape != hits.shape):
        raise ValueError(
            "successes must be a number or a vector, and trials a number or a vector of the same "
            f"length; got shapes {np.shape(successes)} and {totals.shape}"
        )
    if (hits > totals).any():
        raise ValueError("successes cannot exceed trials; pass the number of trials second")
    return hits, totals - hits


def _log_probability(hits: Floats, misses: Floats, a: Floats, b: Floats, ordered: bool) -> Floats:
    """The beta-binomial, as likelihood times prior over posterior at the posterior mean.

    Each factor is a deviance plus Stirling remainders, so no term is much larger than the result.
    A difference of log-gamma values would lose six digits at 1e9 trials.
    """
    trials, strength = hits + misses, a + b
    p, q = (a + hits) / (strength + trials), (b + misses) / (strength + trials)
    prior_over_posterior = (
        _beta_remainder(a + hits, b + misses)
        - _beta_remainder(a, b)
        - deviance(a, strength * p)
        - deviance(b, strength * q)
    )
    if ordered:
        log_p, log_q = -np.log1p(q / p), -np.log1p(p / q)
        return prior_over_posterior + hits * log_p + misses * log_q
    choices = factorial_remainder(trials) - factorial_remainder(hits) - factorial_remainder(misses)
    misfit = deviance(hits, trials * p) + deviance(misses, trials * q)
    return prior_over_posterior + choices - misfit


def _beta_remainder(a: Floats, b: Floats) -> Floats:
    return gamma_remainder(a) + gamma_remainder(b) - gamma_remainder(a + b)
