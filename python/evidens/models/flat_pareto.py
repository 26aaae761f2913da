"""The predictive distribution of the uniform-Pareto model. Importing this imports SciPy."""

from typing import Any

import numpy as np
from scipy.stats import rv_continuous


class FlatPareto(rv_continuous):
    """A uniform fraction of a Pareto(alpha) variable: flat on (0, 1), then a power law."""

    def _logpdf(self, x: Any, alpha: Any) -> Any:
        return -np.log1p(1 / alpha) - (alpha + 1) * np.log(np.maximum(x, 1))

    def _pdf(self, x: Any, alpha: Any) -> Any:
        return np.exp(self._logpdf(x, alpha))

    def _cdf(self, x: Any, alpha: Any) -> Any:
        return np.where(x < 1, x * alpha / (alpha + 1), 1 - self._sf(x, alpha))

    def _sf(self, x: Any, alpha: Any) -> Any:
        return np.where(x < 1, 1 + alpha * (1 - x), np.maximum(x, 1) ** -alpha) / (alpha + 1)

    def _ppf(self, q: Any, alpha: Any) -> Any:
        flat = q * (alpha + 1) / alpha
        return np.where(flat < 1, flat, self._isf(1 - q, alpha))

    def _isf(self, q: Any, alpha: Any) -> Any:
        tail = q * (alpha + 1)
        return np.where(tail < 1, tail ** (-1 / alpha), (1 - q) * (alpha + 1) / alpha)

    def _munp(self, order: Any, alpha: Any) -> Any:
        with np.errstate(divide="ignore"):
            return alpha / np.maximum(alpha - order, 0) / (order + 1)


flat_pareto = FlatPareto(a=0.0, name="flat_pareto")
