"""What posterior draws of one parameter say about its likelihood."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import as_floats, as_numbers
from .._support.checks import check_choice, check_number
from .._support.large_arrays import slices
from .._support.types import Floats
from ..kde import KDE
from ..kde.sample import Sample, read_sample
from .averages import correlation_time
from .comparison import BayesFactor
from .marginal_prior import is_distribution, scalar_prior
from .plain_ratios import HistogramRatio, KernelRatio
from .ratio import SplineRatio

#: Points evaluated at once, which bounds the memory and the wait for Ctrl-C.
_CHUNK = 1 << 16
#: The error of a log density that rests on about ten draws.
_SURE = 0.3


class PosteriorLikelihood:
    """One parameter's likelihood over the evidence, with any other parameters integrated out.

    The result of `likelihood_from_posterior`. Add the log evidence to `log_likelihood` to get the
    likelihood on its own scale.
    """

    def __init__(self, ratio: SplineRatio | HistogramRatio | KernelRatio) -> None:
        self._ratio = ratio

    @property
    def range(self) -> tuple[float, float]:
        """The stretch that the draws cover. Outside it and in wide gaps, `error` is infinite."""
        return float(self._ratio.edges[0]), float(self._ratio.edges[-1])

    def log_likelihood(self, theta: ArrayLike) -> Any:
        """Log posterior density minus log prior density; NaN outside the prior's support."""
        return self._at(theta, self._ratio.log_value, np.nan)

    def error(self, theta: ArrayLike) -> Any:
        """One standard error of `log_likelihood`."""
        return self._at(theta, self._ratio.error, np.inf)

    def maximum(self) -> float:
        """The value of the parameter with the highest likelihood, which may be a bound."""
        grid = self._ratio.search_points()
        values = self._ratio.log_value(grid)
        # Noise can be highest where the draws are few, so start from the surest high point.
        errors = self.error(grid)
        doubts = np.where(errors < max(_SURE, 1.5 * errors.min()), 2 * errors, np.inf)
        best = int(np.argmax(np.where(np.isfinite(values), values, -1e300) - doubts))
        for step in (1, -1):
            while 0 <= best + step < grid.size and values[best + step] > values[best]:
                best += step
        if grid[best] in self.range and self._may_rise_past(grid[best], values[best]):
            raise ValueError(
                f"the likelihood is still rising at {grid[best]:g}, where the draws end; "
                "sample under a wider prior to find its maximum"
            )
        return float(grid[best])

    def _may_rise_past(self, end: float, log_value: float) -> bool:
        """Whether the draws stop for want of prior mass, and not at a bound or a cliff."""
        prior, bounds = self._ratio.prior, self._ratio.bounds
        beyond = prior.logcdf(end) if end == self.range[0] else prior.logsf(end)
        return end not in bounds and log_value + beyond < math.log(10 / self._ratio.size)

    def _at(self, theta: ArrayLike, function: Any, outside: float) -> Any:
        points = as_floats(theta, "theta")
        low, high = self._ratio.bounds
        inside = (points >= low) & (points <= high) & np.isfinite(points)
        result = np.full(points.shape, outside)
        for chunk in slices((rows := np.flatnonzero(inside)).size, _CHUNK):
            result.flat[rows[chunk]] = function(points.take(rows[chunk]))
        return result[()]

    def __repr__(self) -> str:
        return "PosteriorLikelihood(range=({:.4g}, {:.4g}))".format(*self.range)


def likelihood_from_posterior(
    samples: Any,
    prior: Any,
    *,
    method: str | None = None,
    bins: Any = None,
    bandwidth: Any = None,
    weights: ArrayLike | None = None,
    log_weights: ArrayLike | None = None,
    effective_size: float | str | None = None,
) -> PosteriorLikelihood:
    """Recover a parameter's likelihood curve as its posterior density over its prior density.

    Args:
        samples: Posterior draws of the parameter in the order drawn, or a fit's ``marginal(i)``.
        prior: Its prior, as a frozen ``scipy.stats`` distribution.
        method: ``"histogram"`` divides each bin's posterior mass by its prior mass. ``"spline"``,
            the default and the most accurate, smooths that ratio over fine bins. ``"kde"``
            divides a kernel estimate by the prior density.
        bins: A count or edges, which selects the histogram.
        bandwidth: As for `KDE`, which selects the kernel estimate.
        weights: Of the draws.
        log_weights: Or their logarithms.
        effective_size: What the draws are worth; by default, judged from their autocorrelation.
    """
    if method is None:
        method = "histogram" if bins is not None else "spline" if bandwidth is None else "kde"
    check_choice(method, "method", ("spline", "histogram", "kde"))
    for name, value, owner in (("bins", bins, "histogram"), ("bandwidth", bandwidth, "kde")):
        if value is not None and method != owner:
            raise ValueError(f"{name} applies only to method={owner!r}; leave it out")
    prior = scalar_prior(prior, "prior")
    sample = _read_draws(samples, "samples", weights, log_weights, effective_size)
    if method == "histogram":
        return PosteriorLikelihood(HistogramRatio(sample, prior, bins))
    if method == "kde":
        return PosteriorLikelihood(KernelRatio(sample, prior, bandwidth))
    return PosteriorLikelihood(SplineRatio(sample, prior, "samples"))


def savage_dickey(marginal: Any, prior: Any, at: float) -> BayesFactor:
    """The Bayes factor for fixing a parameter at one value, from a fit in which it was free.

    It is the posterior density over the prior density at that value, and above 1 favours the
    point null. The null's prior for the other parameters is the full prior conditioned on `at`.

    Args:
        marginal: The parameter's posterior: a fit's ``marginal(i)``, its draws, or an exact frozen
            ``scipy.stats`` distribution. From draws, the ratio is estimated as in
            `likelihood_from_posterior`, which is free of a kernel estimate's bias in the tails.
        prior: The parameter's prior, as a frozen ``scipy.stats`` distribution.
        at: The value under the null.
    """
    prior, at = scalar_prior(prior, "prior"), check_number(at, "at")
    low, high = prior.support()
    if not low <= at <= high:
        raise ValueError(f"at must lie in the prior's support ({low:g}, {high:g}); got {at:g}")
    if is_distribution(marginal):
        above, below = scalar_prior(marginal, "marginal").logpdf(at), prior.logpdf(at)
        if not math.isfinite(below):
            raise ValueError(f"the prior density must be positive and finite at {at:g}")
        return BayesFactor(float(above - below), 0.0)
    ratio = SplineRatio(_read_draws(marginal, "marginal"), prior, "marginal")
    point: Floats = np.array([at])
    if (error := float(ratio.error(point)[0])) == math.inf:
        raise ValueError(
            f"no posterior draws lie near at={at:g} (they run from {ratio.edges[0]:.4g} to "
            f"{ratio.edges[-1]:.4g}), so the density there cannot be estimated. Estimate the "
            "evidence of both models and use bayes_factor"
        )
    return BayesFactor(float(ratio.log_value(point)[0]), error)


def _read_draws(
    draws: Any, name: str, weights: Any = None, log_weights: Any = None, size: Any = None
) -> Sample:
    if isinstance(draws, KDE):
        if not (weights is None and log_weights is None and size is None):
            raise ValueError(f"{name} is a fitted density, which has its own weights and size")
        return draws._sample
    values = as_numbers(draws, name)
    if values.ndim == 3 and values.shape[2] == 1:  # chains of one parameter, joined end to end
        values = values.ravel()
    if values.size == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{name} must be a vector of draws of one parameter; got shape {values.shape}. "
            "For a fit, pass its marginal(i); for (chain, draw), its ravel()"
        )
    is_given = not (size is None or (isinstance(size, str) and size == "autocorrelation"))
    try:
        sample = read_sample(values.reshape(-1), weights, log_weights, size if is_given else None)
    except ValueError:
        if np.isfinite(values).all():
            raise
        raise ValueError(f"{name} has NaN, missing or infinite values; remove them") from None
    return sample if is_given else _in_chain_order(sample)


def _in_chain_order(sample: Sample) -> Sample:
    """The sample with an effective size that allows for autocorrelation."""
    # Far values would hide the correlation of the rest, so the outer few percent are drawn in.
    some = np.sort(sample.values[:: 1 + sample.size // 512]).astype(np.float64)
    low, high = some[some.size // 32], some[-1 - some.size // 32]
    terms = np.clip(sample.values, low, high, dtype=np.float64)
    terms /= (high - low) or abs(high) or 1
    if sample.weights is not None:  # the terms of the weighted mean's error
        terms -= np.average(terms, weights=sample.weights)
        terms *= sample.weights
    size = sample.kish_size / correlation_time(terms[None])
    return replace(sample, effective_size=max(size, 1), correlated=True)
