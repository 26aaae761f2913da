"""Joining experiments that share one parameter, without sampling them together."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.log_weights import log_mean_exp, normalised_weights
from .._support.types import Floats
from ..kde import KDE
from ..kde.sample import read_sample
from ..sampling.prior_base import NormalPrior
from .marginal_prior import log_prior_masses
from .ratio import SplineRatio, subdivided
from .result import Evidence

#: Most of the joint posterior that may lie past the draws of any one experiment.
_MAX_UNSEEN = 0.1
_PRIOR_LEVELS = np.array([1e-6, 1e-3, 0.05, 0.25, 0.5, 0.75, 0.95, 1 - 1e-3, 1 - 1e-6])
#: Fewest and most kernels that represent the joint posterior.
_KERNELS = (1024, 1 << 20)


@dataclass(frozen=True, eq=False, repr=False)
class CombinedEvidence:
    """The result of `combine_experiments`.

    Attributes:
        log_evidence: Of all the experiments' data together.
        error: One standard error of it, from the fits and from estimating their marginals.
        posterior: The joint posterior density of the shared parameter.
        log_ratio: `log_evidence` minus the sum of the separate ones. Below 0, the data favour a
            different value of the parameter in each experiment.
        log_ratio_error: One standard error of `log_ratio`.
        converged: Whether every fit did.
    """

    log_evidence: float
    error: float
    posterior: KDE
    log_ratio: float
    log_ratio_error: float
    converged: bool

    def __repr__(self) -> str:
        return (
            f"CombinedEvidence(log_evidence={self.log_evidence:.3f} ± {self.error:.2g}, "
            f"log_ratio={self.log_ratio:.3f} ± {self.log_ratio_error:.2g})"
        )


def combine_experiments(fits: Iterable[Evidence], *, parameter: Any = 0) -> CombinedEvidence:
    """The joint evidence and posterior of independent experiments that share one parameter.

    Each experiment may have its own nuisance parameters. With the shared prior pi, evidences Z_k
    and marginal posteriors p_k, the joint evidence is the integral of pi prod(Z_k p_k / pi).

    Args:
        fits: Results of `estimate_evidence`, all with the same prior on the shared parameter.
        parameter: Its index, or one index for each fit.

    Raises:
        ValueError: If the priors differ, or the posteriors overlap too little to be joined.
    """
    fits = _check_fits(fits)
    columns = [parameter] * len(fits) if np.ndim(parameter) == 0 else list(parameter)
    if len(columns) != len(fits):
        raise ValueError(f"parameter must be one index, or {len(fits)} of them; got {len(columns)}")
    columns = [fit._column(index, "parameter") for fit, index in zip(fits, columns, strict=True)]
    prior = _shared_prior(fits, columns)
    ratios = [
        SplineRatio(
            read_sample(fit.samples[:, column], None, fit.log_weights, fit.effective_size),
            prior,
            f"fits[{index}]",
        )
        for index, (fit, column) in enumerate(zip(fits, columns, strict=True))
    ]
    edges = _common_edges(ratios, prior)
    middles = edges[:-1] / 2 + edges[1:] / 2
    log_masses = log_prior_masses(prior, edges[:-1], edges[1:])
    log_masses += sum(ratio.log_value(middles) for ratio in ratios)
    shares = normalised_weights(log_masses)
    log_ratio = log_mean_exp(log_masses) + math.log(middles.size)
    points, parts = middles[shares > 1e-9], shares[shares > 1e-9]
    unseen = [float(parts @ np.isinf(ratio.error(points))) for ratio in ratios]
    if max(unseen) > _MAX_UNSEEN:
        raise ValueError(_overlap_message(ratios, int(np.argmax(unseen))))
    # The mass past a fit's draws is extrapolated, and counts as uncertain by half.
    ratio_error = math.hypot(*(r.error_of_average(points, parts) for r in ratios), max(unseen) / 2)
    return CombinedEvidence(
        log_evidence=log_ratio + sum(fit.log_evidence for fit in fits),
        error=math.hypot(ratio_error, *(fit.error for fit in fits)),
        posterior=_as_density(edges, shares, prior, min(ratio.size for ratio in ratios)),
        log_ratio=log_ratio,
        log_ratio_error=ratio_error,
        converged=all(fit.converged for fit in fits),
    )


def _check_fits(fits: Any) -> list[Evidence]:
    if isinstance(fits, Mapping):
        fits = fits.values()
    fits = list(fits) if isinstance(fits, Iterable) else []
    if not fits or not all(isinstance(fit, Evidence) for fit in fits):
        raise TypeError("fits must be a list of results of estimate_evidence")
    return fits


def _shared_prior(fits: list[Evidence], columns: list[int]) -> Any:
    priors: dict[Any, tuple[int, Any]] = {}
    for index, (fit, column) in enumerate(zip(fits, columns, strict=True)):
        if fit.prior is None:
            raise ValueError(
                f"fits[{index}] does not carry its prior; use the result of estimate_evidence, "
                "pickled rather than saved if its prior is a distribution of your own"
            )
        # SciPy takes as long to freeze a distribution as a spline takes to fit.
        own = fit.prior
        key = (own.mean[column], own.std[column]) if isinstance(own, NormalPrior) else index
        if key not in priors:
            priors[key] = index, own.marginal(column)
    (_, first), *others = priors.values()
    expected = first.ppf(_PRIOR_LEVELS)
    tolerance = 1e-7 * (expected[5] - expected[3])
    for index, prior in others:
        if not np.allclose(prior.ppf(_PRIOR_LEVELS), expected, rtol=1e-12, atol=tolerance):
            raise ValueError(
                f"fits[0] and fits[{index}] have differing priors on the shared parameter; "
                "fit every experiment under the same one"
            )
    return first


def _common_edges(ratios: list[SplineRatio], prior: Any) -> Floats:
    """Cells that resolve every fit, with a margin in which to see mass that lies past the draws."""
    edges = np.unique(np.concatenate([ratio.edges for ratio in ratios]))
    edges = np.r_[edges[:: max(len(ratios) // 4, 1)], edges[-1]]
    margin = np.geomspace(1e-4, 1, 60) * (edges[-1] - edges[0])
    edges = np.r_[edges[0] - margin, edges, edges[-1] + margin]
    return subdivided(np.unique(np.clip(edges, *prior.support())), 2)


def _as_density(edges: Floats, shares: Floats, prior: Any, size: float) -> KDE:
    """The cells' masses on even steps, each under a kernel as wide as a step."""
    below = np.r_[0, np.cumsum(shares)]
    low, high = np.interp([1e-7, 1 - 1e-7], below, edges)
    # Heavy tails stretch the range, so the step is also held to a small part of the peak's width.
    width = np.diff(np.interp(np.linspace(0, 1, 21), below, edges)).min()
    count = int(np.clip(4 * (high - low) / width, *_KERNELS))
    cuts, step = np.linspace(low, high, count + 1, retstep=True)
    bounded = bool(np.isfinite(prior.support()).any())
    return KDE(
        cuts[:-1] + step / 2,
        weights=np.maximum(np.diff(np.interp(cuts, edges, below)), 0),
        bandwidth=float(step),
        effective_size=size,
        bounds=prior.support(),
        boundary="reflect" if bounded else "linear",
    )


def _overlap_message(ratios: list[SplineRatio], worst: int) -> str:
    edges = ratios[worst].edges
    return (
        "the experiments' posteriors do not overlap enough to be combined: the joint posterior "
        f"lies in or past the tail of fits[{worst}], whose draws cover {edges[0]:.4g} to "
        f"{edges[-1]:.4g}. Run estimate_evidence on the sum of the log likelihoods, or lower "
        "target_error to get more draws"
    )
