"""Counts of successes with a beta prior on their probability."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.backend import primitives
from .._support.checks import check_count, check_flag, check_positive
from .._support.types import Floats, Numbers
from .frozen import frozen
from .inputs import MAX_COUNT, as_counts, unchecked_vector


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
        hits, tries, totals = _outcomes(successes, trials)
        return primitives("models").beta_binomial_evidence(
            hits, tries, check_flag(ordered, "ordered"), *totals, self.a, self.b
        )

    def prequential(
        self, successes: ArrayLike, trials: ArrayLike = 1, ordered: bool = False
    ) -> Floats:
        """Log probability of each batch given those before it; they sum to the log evidence.

        With the default of one trial a batch, `successes` is a sequence of zeros and ones.
        """
        hits, tries, _ = _outcomes(successes, trials)
        return primitives("models").beta_binomial_scores(
            hits, tries, check_flag(ordered, "ordered"), self.a, self.b
        )

    def posterior(self, successes: ArrayLike, trials: ArrayLike = 1) -> Any:
        """The success probability given the data, as a frozen ``scipy.stats.beta``."""
        return frozen("beta", *self._updated(successes, trials))

    def predictive(
        self, successes: ArrayLike, trials: ArrayLike = 1, future_trials: int = 1
    ) -> Any:
        """Successes in `future_trials` more trials, as a frozen ``scipy.stats.betabinom``."""
        future_trials = check_count(future_trials, "future_trials", maximum=MAX_COUNT)
        counts = frozen("betabinom", future_trials, *self._updated(successes, trials))
        counts.b = future_trials  # the top of its support
        return counts

    def _updated(self, successes: ArrayLike, trials: ArrayLike) -> tuple[float, float]:
        _, _, (hits, misses) = _outcomes(successes, trials)
        return self.a + hits, self.b + misses


def _outcomes(
    successes: ArrayLike, trials: ArrayLike
) -> tuple[Numbers, Numbers, tuple[float, float]]:
    """The successes, the trials, and the totals of the successes and of the failures."""
    hits, tries = _counts(successes, "successes"), _counts(trials, "trials")
    if tries.size not in (1, hits.size):
        raise ValueError(
            "trials must be a number, or a vector of the same length as successes; got "
            f"{tries.size} entries against {hits.size}"
        )
    totals = primitives("models").total_outcomes(hits, tries)
    if math.isnan(totals[1]) or hits.size == 0:
        as_counts(hits, "successes")  # these two raise if a count is not whole
        as_counts(tries, "trials")
        if hits.size:
            raise ValueError("successes cannot exceed trials; pass the number of trials second")
    return hits, tries, totals


def _counts(values: ArrayLike, name: str) -> Numbers:
    if type(values) is int and 0 <= values <= MAX_COUNT:
        return np.array([values])
    return unchecked_vector(values, name)
