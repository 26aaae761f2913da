"""Normal observations of an unknown mean."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import check_number, check_positive
from .._support.types import Floats
from .inputs import as_vector, totals_before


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
        values = as_vector(observations, "observations")
        if (count := values.size) == 0:
            return 0.0
        mean = float(values.mean())
        std_of_mean = math.hypot(self.prior_std, self.noise_std / math.sqrt(count))
        squares = np.square((values - mean) / self.noise_std).sum()
        squares += ((mean - self.prior_mean) / std_of_mean) ** 2
        log_scales = (count - 1) * math.log(self.noise_std) + math.log(std_of_mean)
        return float(-(squares + count * math.log(2 * math.pi) + math.log(count)) / 2 - log_scales)

    def prequential(self, observations: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        values = as_vector(observations, "observations")
        origin = values[:1]  # running sums about a distant origin would lose digits
        counts = np.arange(values.size)
        averages = totals_before(values - origin) / np.maximum(counts, 1)
        means, stds = self._update(self.prior_mean - origin, averages, counts)
        stds = np.hypot(stds, self.noise_std)
        return -(((values - origin - means) / stds) ** 2 + np.log(2 * np.pi)) / 2 - np.log(stds)

    def posterior(self, observations: ArrayLike) -> Any:
        """The mean given the data, as a frozen ``scipy.stats.norm``."""
        from scipy import stats

        values = as_vector(observations, "observations")
        average = values.mean() if values.size else 0.0
        return stats.norm(*map(float, self._update(self.prior_mean, average, values.size)))

    def predictive(self, observations: ArrayLike) -> Any:
        """The next observation given the data, as a frozen ``scipy.stats.norm``."""
        from scipy import stats

        mean, std = self.posterior(observations).args
        return stats.norm(mean, math.hypot(std, self.noise_std))

    def _update(self, prior_mean: Any, average: Any, count: Any) -> tuple[Floats, Floats]:
        """Posterior mean and standard deviation after `count` values with this average."""
        signal = np.sqrt(count) * self.prior_std
        total = np.hypot(signal, self.noise_std)
        shrinkage = self.noise_std / total
        mean = shrinkage**2 * prior_mean + (signal / total) ** 2 * average
        return mean, self.prior_std * shrinkage
