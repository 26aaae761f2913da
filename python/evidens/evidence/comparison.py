"""Bayes factors and posterior model probabilities."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.arrays import as_floats, finite_floats
from .._support.checks import check_positive
from .._support.errors import ConvergenceWarning, warn
from .._support.types import Floats


@dataclass(frozen=True, repr=False)
class BayesFactor:
    """The evidence of one model over that of another.

    Attributes:
        log_value: Its logarithm; above 0 favours the first model.
        error: One standard error of `log_value`; 0 if both evidences are exact.
    """

    log_value: float
    error: float

    @property
    def value(self) -> float:
        """The factor itself; infinite past the range of float64."""
        return _exp(self.log_value)

    def posterior_odds(self, prior_odds: float = 1.0) -> float:
        """Odds on the first model given the data, from the odds on it beforehand."""
        return _exp(self.log_value + math.log(check_positive(prior_odds, "prior_odds")))

    def __repr__(self) -> str:
        error = f" ± {self.error:.2g}" if self.error else ""
        return f"BayesFactor(log_value={self.log_value:.4f}{error}, value={self.value:.4g})"


def bayes_factor(first: Any, second: Any) -> BayesFactor:
    """Compare two models of the same data.

    Args:
        first: A result that has a ``log_evidence``, or that number itself.
        second: Likewise. The two errors are taken as independent.
    """
    (above, error_above), (below, error_below) = _read(first, "first"), _read(second, "second")
    if above == below == -math.inf:
        raise ValueError("first and second both have zero evidence, so they cannot be compared")
    return BayesFactor(above - below, math.hypot(error_above, error_below))


def model_probabilities(fits: Iterable[Any] | Mapping[Any, Any], prior: Any = None) -> Any:
    """Posterior probability of each of several models of the same data.

    Args:
        fits: Results that have a ``log_evidence``, or those numbers; a sequence or a dict.
        prior: The models' prior weights, which need not sum to 1; equal by default. It may be a
            dict if `fits` is.

    Returns:
        An array in the order of `fits`, or a dict with its keys.
    """
    if isinstance(fits, Mapping):
        if isinstance(prior, Mapping):
            if prior.keys() != fits.keys():
                raise ValueError(f"prior must have the same keys as fits: {list(fits)}")
            prior = [prior[name] for name in fits]
        return dict(zip(fits, model_probabilities(fits.values(), prior).tolist(), strict=True))
    if not isinstance(fits, Iterable):
        raise TypeError(f"fits must be a sequence or a dict, with one entry a model; got {fits!r}")
    is_vector = type(fits) is np.ndarray and fits.ndim == 1 and fits.dtype == float
    scores: Any = fits if is_vector else _read_all(fits)
    if prior is not None:
        weights = finite_floats(prior, "prior")
        if weights.shape != scores.shape or (weights < 0).any():
            raise ValueError(f"prior must be {scores.size} nonnegative weights, one for each fit")
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = scores + np.log(weights)
    if not math.isfinite(top := np.maximum.reduce(scores, initial=-math.inf)):
        if is_vector:
            _read_all(fits)  # raises if an entry is bad
        raise ValueError("fits must hold at least one model with evidence and prior weight above 0")
    shares = scores - top
    np.exp(shares, out=shares)
    return np.divide(shares, np.add.reduce(shares), out=shares)


def _read_all(fits: Any) -> Floats:
    return np.array([_read(fit, f"fits[{index}]")[0] for index, fit in enumerate(fits)])


def _read(fit: Any, name: str) -> tuple[float, float]:
    """A log evidence and its standard error."""
    if isinstance(fit, float) and fit < math.inf:
        return float(fit), 0.0
    value = getattr(fit, "log_evidence", fit)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = as_floats(value, name).item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        hint = "; call its log_evidence on the data first" if callable(value) else ""
        raise TypeError(f"{name} must be a fit or a log evidence; got {fit!r:.80}{hint}")
    if not float(value) < math.inf:
        raise ValueError(f"{name} has a log evidence of {value}; it must be finite or -inf")
    if not getattr(fit, "converged", True):
        warn(f"{name} did not converge, so check its error before use", ConvergenceWarning)
    return float(value), float(getattr(fit, "error", 0.0))


def _exp(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(value))
