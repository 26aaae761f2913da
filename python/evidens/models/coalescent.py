"""The neutral Kingman coalescent with infinite sites."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import finite_floats
from .._support.backend import primitives
from .._support.checks import check_count
from .._support.randomness import as_generator
from .._support.stirling import factorial_remainder
from .._support.types import Floats, Seed
from .coalescent_posterior import CoalescentPosterior
from .inputs import MAX_COUNT, as_counts
from .positive_prior import positive_prior

MAX_SAMPLE_SIZE = 10_000_000
#: Most epoch times in one posterior sample (16 GB).
MAX_TIMES = 2_000_000_000
#: Most proposals that a call may need (about twenty minutes).
MAX_PROPOSALS = 100_000_000_000

#: Most proposals at a time: from SciPy, whose draws should stay in the cache, and from the core.
_SCIPY_BATCH, _CORE_BATCH = 1 << 17, 1 << 22


@dataclass(frozen=True)
class Coalescent:
    """Segregating sites in a sample of sequences, given the scaled mutation rate theta.

    The time t_j with j lineages is exponential with rate j (j - 1) / 2, the total branch length is
    L = sum j t_j, and the number of sites is Poisson with mean theta L / 2.

    Args:
        sample_size: Number of sequences, at least 2.
    """

    sample_size: int

    def __post_init__(self) -> None:
        size = check_count(self.sample_size, "sample_size", minimum=2, maximum=MAX_SAMPLE_SIZE)
        object.__setattr__(self, "sample_size", size)

    def log_likelihood(self, theta: ArrayLike, sites: ArrayLike) -> Any:
        """Exact log probability of `sites` segregating sites. The two arguments broadcast."""
        rates = finite_floats(theta, "theta")
        if (rates < 0).any():
            raise ValueError(f"theta must not be negative; got {rates.min():g}")
        rates, counts = np.broadcast_arrays(rates, as_counts(sites, "sites"))
        core = primitives("models")
        logs, _ = core.site_likelihoods(rates.ravel(), counts.ravel(), self.sample_size)
        return logs.reshape(rates.shape)[()]

    def maximum_likelihood(self, sites: int) -> float:
        """The theta that makes `sites` most probable; 0 if there are none."""
        from scipy.optimize import brentq

        if (sites := _site_count(sites)) == 0:
            return 0.0

        core, count = primitives("models"), np.array([float(sites)])

        def score(theta: float) -> float:
            _, lengths = core.site_likelihoods(np.array([theta]), count, self.sample_size)
            return sites - theta * float(lengths[0])

        guess = self.watterson(sites)
        return float(brentq(score, guess / 2, 2 * guess, xtol=1e-13 * guess))

    def watterson(self, sites: int) -> float:
        """Watterson's unbiased estimate of theta: sites / (1 + 1/2 + ... + 1/(n - 1))."""
        return _site_count(sites) / self._harmonic_sum

    @cached_property
    def _harmonic_sum(self) -> float:
        return float((1 / np.arange(1, self.sample_size)).sum())

    def sample_posterior(
        self, sites: int, prior: Any, draws: int, rng: Seed = None
    ) -> CoalescentPosterior:
        """Independent draws of theta and the epoch times, by rejection from the prior.

        Args:
            sites: Number of segregating sites.
            prior: A frozen ``scipy.stats`` distribution for theta, with no mass below 0.
            draws: Number of draws to return.
            rng: A seed or a ``numpy.random.Generator``.
        """
        sites, prior = _site_count(sites), positive_prior(prior, "prior")
        draws = check_count(draws, "draws", maximum=MAX_TIMES // (self.sample_size - 1))
        generator = as_generator(rng)
        thetas, half_lengths, proposals = self._accept(sites, prior, draws, generator)
        accepted = thetas.size
        times = primitives("models").epoch_times(
            half_lengths[:draws], self.sample_size, int(generator.integers(2**63))
        )
        return CoalescentPosterior(
            theta=thetas[:draws],
            times=times,
            log_evidence=math.log(accepted / proposals) - float(factorial_remainder(sites)),
            error=math.sqrt(1 / accepted - 1 / (proposals + 1)),
            acceptance_rate=accepted / proposals,
            sites=sites,
            prior=prior,
        )

    def _accept(
        self, sites: int, prior: Any, draws: int, generator: "np.random.Generator"
    ) -> tuple[Floats, Floats, int]:
        """At least `draws` accepted thetas and half lengths, and the number of proposals."""
        core, simple = primitives("models"), _as_simple(prior)
        batches, accepted, proposals = [], 0, 0
        while accepted < draws:
            needed = 1.01 * (draws - accepted) * (proposals + 1) / (accepted + 1)
            size = int(min(max(needed, 8192), _CORE_BATCH if simple else _SCIPY_BATCH))
            test = self.sample_size, sites, int(generator.integers(2**63))
            if simple:
                batch = core.accept_from_prior(*simple, size, *test)
            else:
                batch = core.accept_proposals(prior.rvs(size, random_state=generator), *test)
            if batch[0].size:
                batches.append(batch)
            accepted, proposals = accepted + batch[0].size, proposals + size
            # The 3 allows for bad luck while few or none have been accepted.
            if proposals * max(draws / (accepted + 3), 1000 * (accepted == 0)) > MAX_PROPOSALS:
                raise ValueError(
                    f"only {accepted:,} of {proposals:,} proposals were accepted: the prior has "
                    f"too little mass near theta = {self.watterson(sites):.3g}, which the data "
                    "suggest. Move the prior there or ask for fewer draws"
                )
        thetas, half_lengths = map(np.concatenate, zip(*batches, strict=True))
        return thetas, half_lengths, proposals


def _as_simple(prior: Any) -> tuple[bool, float, float] | None:
    """For a prior that the core can draw from: whether it is exponential, its start and scale."""
    from scipy.stats import expon, uniform

    if type(prior.dist) not in (type(expon), type(uniform)):
        return None
    given = dict(zip(("loc", "scale"), prior.args, strict=False)) | prior.kwds
    return type(prior.dist) is type(expon), float(given.get("loc", 0)), float(given.get("scale", 1))


def _site_count(sites: Any) -> int:
    if type(sites) is int and 0 <= sites <= MAX_COUNT:
        return sites
    count = as_counts(sites, "sites")
    if count.ndim:
        raise ValueError(f"sites must be one number; got shape {count.shape}")
    return int(count)
