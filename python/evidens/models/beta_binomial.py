"""Counts of successes with a beta prior on their probability."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from .._support.backend import primitives
from .._support.checks import check_count, check_flag, check_positive
from .._support.types import Floats
from .frozen import frozen
from .inputs import MAX_COUNT, Scanned, scanned_counts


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
        hits, tries, misses = _outcomes(successes, trials)
        ordered = check_flag(ordered, "ordered") or tries.high <= 1
        return primitives("models").beta_binomial_evidence(
            hits.values, tries.values, ordered, hits.total, misses, self.a, self.b
        )

    def prequential(
        self, successes: ArrayLike, trials: ArrayLike = 1, ordered: bool = False
    ) -> Floats:
        """Log probability of each batch given those before it; they sum to the log evidence.

        With the default of one trial a batch, `successes` is a sequence of zeros and ones.
        """
        hits, tries, _ = _outcomes(successes, trials)
        return primitives("models").beta_binomial_scores(
            hits.values, tries.values, check_flag(ordered, "ordered"), self.a, self.b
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
        hits, _, misses = _outcomes(successes, trials)
        return self.a + hits.total, self.b + misses


def _outcomes(successes: ArrayLike, trials: ArrayLike) -> tuple[Scanned, Scanned, float]:
    """The successes, the trials, and the total of the failures."""
    hits, tries = scanned_counts(successes, "successes"), scanned_counts(trials, "trials")
    batches = hits.values.size
    if tries.values.size not in (1, batches):
        raise ValueError(
            "trials must be a number, or a vector of the same length as successes; got "
            f"{tries.values.size} entries against {batches}"
        )
    if hits.high > tries.low and (hits.values > tries.values).any():
        raise ValueError("successes cannot exceed trials; pass the number of trials second")
    all_trials = tries.total if tries.values.size == batches else tries.total * batches
    return hits, tries, all_trials - hits.total
