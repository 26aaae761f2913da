"""The evidence of a likelihood under a prior."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._support.blas import one_blas_thread
from .._support.checks import check_choice, check_count, check_positive
from .._support.errors import ConvergenceWarning, warn
from .._support.log_weights import kish_size, log_mean_exp, relative_weights
from .._support.progress import progress_bar
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from ..sampling.blocks import in_blocks
from ..sampling.fitting import MAX_DENSE_DIM
from ..sampling.laplace import laplace
from ..sampling.mixture import Mixture
from ..sampling.priors import Prior
from ..sampling.quantiles import Quantiles
from ..sampling.step import Sampler, start
from ..sampling.target import Target
from .importance import sample_fitted, sample_prior
from .missed_modes import MAX_MISSED, ModeSearch
from .pilot import explore
from .replicates import replicate
from .result import Evidence
from .run import Estimate, Run
from .tempering import Path

MAX_CALLS = 500_000_000
#: Particles in a pilot that fits no reference, and has only temperatures and steps to choose.
_SCHEDULING_PARTICLES = 256
#: Importance sampling starts again whenever its heaviest draws lead to another mode.
_IMPORTANCE_TRIES = 3


def estimate_evidence(
    like: Any,
    prior: Any,
    *,
    method: str = "auto",
    target_error: float = 0.05,
    vectorized: bool = False,
    rng: Seed = None,
    progress: bool | None = None,
    max_calls: int = 50_000_000,
    search_draws: int | None = None,
) -> Evidence:
    """Estimate the log of the likelihood averaged over the prior, with a standard error.

    Args:
        like: The log likelihood, constants included: one of `evidens.likelihoods`, or a function
            of one parameter vector.
        prior: A proper prior, as for `sample_pcn`.
        method: ``"smc"`` tempers particles from the prior to the posterior. ``"prior"`` averages
            the likelihood over prior draws, which suits weak data only. ``"auto"`` fits a mixture
            to the posterior and uses importance sampling from it if that passes its checks, or
            else tempers from it.
        target_error: The standard error of the log evidence to work to.
        vectorized: Whether `like` takes a (batch, dim) array.
        rng: A seed or a ``numpy.random.Generator``.
        progress: Whether to show a progress bar; by default, on long runs in a terminal.
        max_calls: Likelihood evaluations after which to stop short; the batch under way may
            pass it.
        search_draws: Points to screen for narrow modes that tempering lost; by default, between
            16 thousand and 4 million. 0 suits a posterior known to have one mode.

    Warns:
        ConvergenceWarning: If the error missed its target or cannot be trusted.
    """
    methods = {"auto": _automatic, "smc": _explored, "prior": sample_prior}
    check_choice(method, "method", methods)
    target_error = check_positive(target_error, "target_error")
    max_calls = check_count(max_calls, "max_calls", minimum=10_000, maximum=MAX_CALLS)
    if search_draws is not None:
        if method == "prior":
            raise ValueError("method='prior' makes no search for modes; leave search_draws out")
        if check_count(search_draws, "search_draws", minimum=0) > max_calls // 2:
            raise ValueError(f"search_draws is over half of max_calls, {max_calls:,}; raise that")
    target, generator = Target(like, prior, vectorized), as_generator(rng)
    with progress_bar(progress, unit="call") as bar, one_blas_thread():
        run = Run(target, generator, target_error, max_calls, bar, search_draws)
        estimate = methods[method](run)
        samples = target.to_parameters(estimate.white)
    _check_within_reach(target, estimate)
    converged = estimate.doubt is None and estimate.error <= target_error
    if not converged:
        _warn_unconverged(estimate, target_error, target.calls)
    log_weights = estimate.log_weights - estimate.log_weights.max()
    # Constant weights leave rounding, and any region too small for a draw to have fallen in it.
    unseen = 0.0 if target.log_concave else min(1 / target.calls, target_error)
    return Evidence(
        log_evidence=estimate.log_evidence,
        error=max(estimate.error, unseen, 1e-15 * (1 + abs(estimate.log_evidence))),
        samples=samples,
        log_weights=log_weights - log_mean_exp(log_weights) - math.log(log_weights.size),
        effective_size=max(kish_size(relative_weights(log_weights)) * estimate.independence, 1.0),
        converged=converged,
        likelihood_calls=int(target.calls),
        method=estimate.method,
        pareto_k=estimate.pareto_k,
        prior=target.prior,
        bounds=_bounds(target.prior),
    )


def _automatic(run: Run) -> Estimate:
    target = run.target
    # A log-concave posterior has one mode, so there is nothing to search for. For a large
    # regression, particles could not improve on what its derivatives give.
    direct = target.log_concave or (target.regression is not None and target.dim > MAX_DENSE_DIM)
    if direct and (approximation := laplace(target, run.rng)) is not None:
        estimate, _ = sample_fitted(run, approximation, None)
        return estimate or _tempered_from(run, _blocked(run, approximation))
    return _explored(run, try_importance=True)


def _explored(run: Run, try_importance: bool = False) -> Estimate:
    # Enough particles to keep a mode that holds 1% of them on the way, and to fit a covariance.
    dim = run.target.dim
    count = min(max(2000, 40 * dim), 8000) if dim <= MAX_DENSE_DIM else 1000
    pilot = explore(Path(run, None), min(count, run.largest_batch, max(run.max_calls // 100, 250)))
    if run.calls_left <= 0:
        return replicate(pilot)
    # Even at the best fit, an observation tends to add half a nat or more.
    run.observations = 2 * abs(float(pilot.particles.log_likelihood.max()))
    search = ModeSearch(pilot)
    if not search.complete:
        advice = "Remove any symmetry of the model, as by ordering parameters that can be swapped"
        doubt = f"the posterior has over {MAX_MISSED} modes"
        return replace(replicate(pilot), doubt=doubt, advice=advice)
    for _ in range(_IMPORTANCE_TRIES if try_importance else 0):
        estimate, outliers = sample_fitted(run, search.mixture, pilot)
        if not search.climb(outliers):
            if estimate:
                return estimate
            break
    # The pilot's stages are the safer way, unless they are known to miss a mode.
    return _tempered_from(run, search.mixture) if search.missed else replicate(pilot)


def _blocked(run: Run, approximation: Mixture) -> Mixture:
    """A regression's approximation, cut so that bold moves are accepted block by block."""
    path = Path(run, approximation)
    particles, _ = path.draw(128)
    low, high = np.quantile(path.potential(particles), [0.25, 0.75])
    # The step size at which whole moves would be accepted: root 2 over the log weights' spread.
    beta = 1.9 / max(high - low, 1.9)
    walkers = start(approximation, particles.white, particles.log_likelihood, run.rng)
    return in_blocks(Sampler(run.target, approximation, beta, walkers), 0.0) or approximation


def _tempered_from(run: Run, fit: Mixture) -> Estimate:
    return replicate(explore(Path(run, fit), min(_SCHEDULING_PARTICLES, run.largest_batch)))


def _check_within_reach(target: Target, estimate: Estimate) -> None:
    if not isinstance(transform := target.prior.transform, Quantiles):
        return
    # The draws may pile up just short of where the quantiles end, so look a little past them.
    if transform.out_of_reach(1.05 * estimate.white[np.argsort(estimate.log_weights)[-16:]]):
        raise ValueError(
            "the posterior lies further out in a tail of prior than SciPy computes quantiles. "
            "The data contradict that prior: widen it"
        )


def _bounds(prior: Prior) -> Floats:
    ends = np.array([prior.support(i) or (None, None) for i in range(prior.dim)], dtype=np.float64)
    return np.where(np.isnan(ends), [-np.inf, np.inf], ends)


def _warn_unconverged(estimate: Estimate, target_error: float, calls: int) -> None:
    cause = estimate.doubt or f"its error is {estimate.error:.2g}, not {target_error:g}"
    warn(
        f"the evidence did not converge in {calls:,} likelihood calls: {cause}. {estimate.advice}",
        ConvergenceWarning,
    )
