"""Posterior draws of the coalescent, and the likelihood curve rebuilt from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import read_only
from .._support.checks import check_choice
from .._support.pickling import if_picklable
from .._support.stirling import log_poisson
from .._support.types import Floats
from ..evidence.averages import log_average
from ..evidence.curves import LikelihoodCurve
from ..evidence.from_posterior import likelihood_from_posterior
from .inputs import as_vector
from .positive_prior import prior_cells

_SPLINE_KNOTS = 200
_PRIOR_CELLS = 8000
#: A larger error means that under ten genealogies carry the weight, too few to judge it by.
_MAX_ERROR = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class CoalescentPosterior:
    """Independent draws from `Coalescent.sample_posterior`.

    Attributes:
        theta: The draws of theta.
        times: One row a draw; column j - 2 is the time spent with j lineages.
        log_evidence: Log probability of the number of sites under the prior.
        error: One standard error of `log_evidence`.
        acceptance_rate: Share of proposals that were accepted.
        sites: As given.
        prior: As given.
    """

    theta: Floats
    times: Floats
    log_evidence: float
    error: float
    acceptance_rate: float
    sites: int
    prior: Any

    def __post_init__(self) -> None:
        read_only(self.theta)
        read_only(self.times)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"prior": if_picklable(self.prior)}

    @property
    def tree_length(self) -> Floats:
        """Total branch length of each genealogy."""
        return self.times @ np.arange(2.0, self.times.shape[1] + 2)

    @property
    def tree_height(self) -> Floats:
        """Time to the most recent common ancestor in each genealogy."""
        return self.times.sum(axis=1)

    def likelihood_curve(self, points: ArrayLike, method: str = "importance") -> LikelihoodCurve:
        """The probability of the sites at each theta in `points`, from the draws alone.

        Args:
            points: Values of theta.
            method: ``"importance"`` reweights the accepted genealogies, and reaches beyond the
                prior's support. ``"density"`` is the evidence times the posterior density of
                theta over its prior density, which is NaN outside that support.
        """
        check_choice(method, "method", ("importance", "density"))
        if self.prior is None:
            raise ValueError(
                "the prior could not be pickled with these draws; restore it with "
                "dataclasses.replace(draws, prior=prior)"
            )
        thetas = as_vector(points, "points")
        if thetas.size == 0 or (thetas < 0).any():
            raise ValueError("points must hold at least one theta, and none below 0")
        if method == "density":
            ratio = likelihood_from_posterior(self.theta, self.prior)
            log_ratios, errors = ratio.log_likelihood(thetas), ratio.error(thetas)
        else:
            lengths = self.tree_length / 2
            log_averages = self._log_prior_average(lengths)
            log_ratios, errors = np.transpose(
                [log_average(log_poisson(self.sites, v * lengths) - log_averages) for v in thetas]
            )
            errors[errors > _MAX_ERROR] = np.inf
        return LikelihoodCurve(thetas, self.log_evidence + log_ratios, np.hypot(errors, self.error))

    def _log_prior_average(self, lengths: Floats) -> Floats:
        """log Poisson(sites; theta x) averaged over the prior, for each half length x."""
        from scipy.interpolate import CubicSpline
        from scipy.special import gammainccinv, gammaincinv, logsumexp

        shortest, longest = lengths.min() / 1.01, lengths.max() * 1.01
        # As a function of its mean, the Poisson probability is a gamma density.
        low, high = gammaincinv(self.sites + 1, 1e-12), gammainccinv(self.sites + 1, 1e-12)
        edges = np.geomspace(low / longest, high / shortest, _PRIOR_CELLS)
        thetas, log_masses = prior_cells(self.prior, edges)
        knots = np.geomspace(shortest, longest, _SPLINE_KNOTS)
        with np.errstate(over="ignore"):
            values = [logsumexp(log_poisson(self.sites, thetas * x) + log_masses) for x in knots]
        return CubicSpline(np.log(knots), values)(np.log(lengths))

    def __repr__(self) -> str:
        return (
            f"CoalescentPosterior(draws={self.theta.size}, theta={self.theta.mean():.4g} ± "
            f"{self.theta.std():.3g}, log_evidence={self.log_evidence:.3f} ± {self.error:.2g})"
        )
