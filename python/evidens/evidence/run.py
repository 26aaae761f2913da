"""What the stages of one evidence estimate share."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._support.log_weights import relative_weights
from .._support.types import Floats
from ..sampling.model import PythonLikelihood
from ..sampling.target import Target

#: Most numbers in one batch of points, and in the posterior sample that a fit keeps (160 MB).
MAX_BATCH_VALUES = 20_000_000
#: Independent draws that are made at once. Their temporary arrays then stay in the cache.
BATCH = 8192
#: The sample is thinned to about this many draws whenever it grows to twice as many.
_KEPT_DRAWS = 200_000
#: In the time of one observation in NumPy: a call of a Python function, a draw's own handling,
#: and an observation in machine code.
_CALL_COST, _DRAW_COST, _COMPILED_COST = 256, 3, 1 / 8


@dataclass
class Run:
    """The problem, the goal, and the budget of likelihood calls."""

    target: Target
    rng: "np.random.Generator"
    target_error: float
    max_calls: int
    progress: Any
    #: Draws to screen for missed modes; None for the default.
    search_draws: int | None = None
    #: The size of the data, as far as it is known.
    observations: float = 0
    _shown: int = 0

    @property
    def calls_left(self) -> int:
        return self.max_calls - self.target.calls

    @property
    def cheapness(self) -> int:
        """A guess at how many points cost no more than one call of a plain Python function.

        Timing them would make runs unrepeatable. Batches spare only the calls, and that matters
        less the more observations there are.
        """
        likelihood, cost = self.target.likelihood, _COMPILED_COST
        if isinstance(likelihood, PythonLikelihood):
            cost = 1 if likelihood._vectorized else math.inf
        rows = likelihood._design.outputs if likelihood._design else max(self.observations, 1)
        return max(int(_CALL_COST / (cost * rows + _DRAW_COST)), 1)

    @property
    def largest_batch(self) -> int:
        return max(MAX_BATCH_VALUES // max(self.target.dim, self.target.prior.dim, 100), 64)

    def log_likelihood(self, white: Floats) -> Floats:
        values = self.target.log_likelihood(white)
        self.show_progress()
        return values

    def show_progress(self) -> None:
        self.progress.update(self.target.calls - self._shown)
        self._shown = self.target.calls


@dataclass
class WeightedDraws:
    """A growing weighted sample of bounded size.

    When it is too large, each draw lighter than a threshold survives with probability weight over
    threshold, and takes the threshold as its weight. That leaves every average unbiased.
    """

    run: Run
    _white: list[Floats] = field(default_factory=list)
    _log_weights: list[Floats] = field(default_factory=list)

    def add(self, white: Floats, log_weights: Floats) -> None:
        self._white.append(white)
        self._log_weights.append(log_weights)
        size = min(_KEPT_DRAWS, self.run.largest_batch)
        if sum(map(len, self._white)) > 2 * size:
            self._thin(size)

    def arrays(self) -> tuple[Floats, Floats]:
        """The points and log weights, without those too light to matter."""
        log_weights = np.concatenate(self._log_weights)
        kept = log_weights > log_weights.max() - 40
        return np.concatenate(self._white)[kept], log_weights[kept]

    def _thin(self, size: int) -> None:
        white, log_weights = self.arrays()
        if len(white) > size:
            weights = relative_weights(log_weights)
            threshold = weights.sum() / size
            kept = self.run.rng.random(len(white)) * threshold < weights
            raised = np.maximum(log_weights, log_weights.max() + np.log(threshold))
            white, log_weights = white[kept], raised[kept]
        self._white, self._log_weights = [white], [log_weights]


@dataclass(frozen=True)
class Estimate:
    """What one method found, in white coordinates."""

    method: str
    log_evidence: float
    error: float
    white: Floats
    log_weights: Floats
    #: The sample's effective size over Kish's; below 1 if the draws are correlated.
    independence: float = 1.0
    pareto_k: float | None = None
    #: Why `error` cannot be trusted, if so.
    doubt: str | None = None
    #: What to do if it falls short.
    advice: str = "Raise max_calls"


def no_support_error(calls: int) -> ValueError:
    return ValueError(
        f"the log likelihood is -inf at all, or nearly all, of {calls:,} points drawn from the "
        "prior; narrow the prior to where the likelihood is positive"
    )
