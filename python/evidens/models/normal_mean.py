"""Normal observations of an unknown mean."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.backend import primitives
from .._support.checks import check_number, check_positive
from .._support.types import Floats, Numbers
from .frozen import frozen
from .inputs import scanned, unchecked_vector


@dataclass(frozen=True)
class NormalMean:
    """Observations N(mu, noise_std^2) with the prior mu ~ N(prior_mean, prior_std^2).

    Args:
        prior_mean: Centre of the prior.
        prior_std: Its standard deviation, positive and finite.
        noise_std: Known standard deviation of one observation.
    """

    prior_mean: float
    prior_std: float
    noise_std: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior_mean", check_number(self.prior_mean, "prior_mean"))
        for name in ("prior_std", "noise_std"):
            object.__setattr__(self, name, check_positive(getattr(self, name), name))

    def log_evidence(self, observations: ArrayLike) -> float:
        """Log joint density of the observations, with the mean integrated out."""
        values = unchecked_vector(observations, "observations")
        if (count := values.size) == 0:
            return 0.0
        mean, squares = primitives("models").mean_and_squares(values, self.noise_std)
        if not math.isfinite(squares):  # halves cannot overflow where whole gaps did
            _, mean = _with_mean(values)
            with np.errstate(over="ignore"):
                squares = 4 * float(np.square((values / 2 - mean / 2) / self.noise_std).sum())
        std_of_mean = math.hypot(self.prior_std, self.noise_std / math.sqrt(count))
        offset = (mean - self.prior_mean) / std_of_mean
        squares += offset * offset
        log_scales = (count - 1) * math.log(self.noise_std) + math.log(std_of_mean)
        return float(-(squares + count * math.log(2 * math.pi) + math.log(count)) / 2 - log_scales)

    def prequential(self, observations: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        values, *_ = scanned(observations, "observations")
        return primitives("models").normal_mean_scores(
            values, self.prior_mean, self.prior_std, self.noise_std
        )

    def posterior(self, observations: ArrayLike) -> Any:
        """The mean given the data, as a frozen ``scipy.stats.norm``."""
        return frozen("norm", *self._updated(observations))

    def predictive(self, observations: ArrayLike) -> Any:
        """The next observation given the data, as a frozen ``scipy.stats.norm``."""
        mean, std = self._updated(observations)
        return frozen("norm", mean, math.hypot(std, self.noise_std))

    def _updated(self, observations: ArrayLike) -> tuple[float, float]:
        """The posterior's mean and standard deviation."""
        values, average = _with_mean(observations)
        if values.size == 0:
            return self.prior_mean, self.prior_std
        spread, error = self.prior_std, self.noise_std / math.sqrt(values.size)
        total = math.hypot(spread, error)
        mean = (error / total) ** 2 * self.prior_mean + (spread / total) ** 2 * average
        return mean, min(spread, error) * (max(spread, error) / total)


def _with_mean(observations: ArrayLike) -> tuple[Numbers, float]:
    values, _, _, total = scanned(observations, "observations")
    if math.isfinite(total):
        return values, total / max(values.size, 1)
    return values, float((values / values.size).sum())
