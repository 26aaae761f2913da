"""Evidence from posterior draws that any sampler made."""

import math
from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.blas import one_blas_thread
from .._support.checks import check_positive
from .._support.errors import ConvergenceWarning, warn
from .._support.large_arrays import slices
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from ..sampling.regression import Regression
from ..sampling.target import Target
from .averages import correlation_time
from .bridge_equation import Bridged, solve
from .bridge_fits import Fit, Fitter
from .points import Box, bare_target, read_bounds
from .result import Evidence

_LEAST_DRAWS = 100
#: Fewer effective draws, or less overlap than this many draws' worth, gives no sound error bar.
_LEAST_EFFECTIVE = 25
#: Overlap past which the error bar is sure enough to stop at the first fit.
_GOOD_OVERLAP = 100
#: Most draws from the fitted mixture for each posterior draw. More would barely lower the error.
_MAX_PROPOSAL_RATIO = 64
#: Parameters whose autocorrelation gives the effective size.
_WATCHED = 4
#: Numbers in a batch of points, so that it stays in the cache.
_BATCH_VALUES = 1 << 16


def bridge_evidence(
    draws: Any,
    log_density: Any,
    *,
    bounds: Any = None,
    vectorized: bool = False,
    rng: Seed = None,
    target_error: float = 0.05,
) -> Evidence:
    """Estimate the evidence by bridge sampling between posterior draws and a fitted mixture.

    The first half of each chain gives the fit, and the second half gives the estimate. Its
    error allows for autocorrelation. A mode that the draws missed is missing from the evidence.

    Args:
        draws: In the order drawn: (draw,), (draw, dim), (chain, draw, dim), or `Chains`.
        log_density: Log likelihood plus log prior, with all constants, of one parameter vector.
        bounds: ``(low, high)`` for each parameter, with None for an open end.
        vectorized: Whether `log_density` takes a (batch, dim) array.
        rng: A seed or a ``numpy.random.Generator``.
        target_error: The standard error to work to, as far as the draws allow.

    Warns:
        ConvergenceWarning: If the error missed its target or cannot be trusted.
    """
    chains, target_error = _read_chains(draws), check_positive(target_error, "target_error")
    dim, generator = chains.shape[-1], as_generator(rng)
    limits = read_bounds(bounds, dim)
    if isinstance(log_density, Regression):
        raise ValueError(
            "log_density is a likelihood alone, which implies an improper flat prior; pass a "
            "function that adds the log prior density to it"
        )
    target = bare_target(log_density, dim, vectorized)
    with one_blas_thread():
        bridge = _Bridge(chains, target, limits, generator)
        result = bridge.estimate(target_error)
    if doubt := _doubt(draws, bridge, result, target_error):
        warn(f"bridge sampling fell short: {doubt}", ConvergenceWarning)
    samples = chains.reshape(-1, dim)
    return Evidence(
        log_evidence=result.value,
        error=result.error if result.consistent else math.inf,
        samples=samples,
        log_weights=np.full(len(samples), -math.log(len(samples))),
        effective_size=bridge.effective_size,
        converged=doubt is None,
        likelihood_calls=int(target.calls),
        method="bridge",
        pareto_k=None,
        prior=None,
        bounds=limits,
    )


def _doubt(draws: Any, bridge: "_Bridge", result: Bridged, target_error: float) -> str | None:
    if not getattr(draws, "converged", True):
        return "the chains did not converge. Run them longer"
    if min(bridge.effective_size / 2, result.overlap) < _LEAST_EFFECTIVE:
        return "too few effective draws lie where the fitted mixture does. Draw more"
    if not result.consistent:
        return (
            "the draws do not follow log_density. Check that it includes the prior and any "
            "Jacobian, that bounds are given, and that the draws are unweighted and converged"
        )
    if result.error > target_error:
        return f"its error is {result.error:.2g}, not {target_error:g}. Draw more"
    return None


class _Bridge:
    """The draws with their bounds mapped away: a half to fit, and a half to estimate from."""

    def __init__(self, chains: Floats, target: Target, limits: Floats, rng: Any) -> None:
        dim, half = chains.shape[-1], chains.shape[1] // 2
        self.target, self.rng, self.box, self.chains = target, rng, Box(limits), len(chains)
        free = self.box.unbound(chains)
        # Even a centre and scale that had seen the second half would bias the estimate.
        self.fitter, self.batch = Fitter(free[:, :half]), max(_BATCH_VALUES // dim, 1)
        columns = range(0, dim, 1 + (dim - 1) // _WATCHED)
        times = [correlation_time(free[..., i] / self.fitter.scale[i]) for i in columns]
        self.time = sum(times) / len(times)
        self.effective_size = max(chains[..., 0].size / self.time, 1.0)
        second = free[:, half:].reshape(-1, dim)
        self.second = [second[rows] for rows in slices(len(second), self.batch)]
        self.heights = np.concatenate([self._log_density(batch) for batch in self.second])
        if (impossible := np.isinf(self.heights)).any():
            draw = chains[:, half:].reshape(-1, dim)[impossible.argmax()]
            raise ValueError(
                f"log_density is -inf at the draw {draw}; it must be the draws' own density"
            )

    def estimate(self, target_error: float) -> Bridged:
        """Stop at the first fit if it does well, or else draw more from the better one."""
        trials = []
        for fit in self.fitter.fits(self.effective_size / 2, self.rng):
            fitted = np.concatenate([fit.logpdf(batch) for batch in self.second])
            posterior = (self.heights - fitted).reshape(self.chains, -1)
            proposed = self._propose(fit, max(posterior.size, 2000))
            result = solve(posterior, proposed, self.time)
            trials.append((result, fit, posterior, proposed))
            if result.error < target_error / 2 and result.overlap > _GOOD_OVERLAP:
                break
        result, fit, posterior, proposed = max(trials, key=lambda trial: trial[0].overlap)
        if not np.isfinite(proposed).any():
            raise ValueError("log_density is -inf all around the draws; they must be continuous")
        most = _MAX_PROPOSAL_RATIO * posterior.size
        while result.error > target_error and 4 * proposed.size <= most:
            proposed = np.r_[proposed, self._propose(fit, 3 * proposed.size)]
            result = solve(posterior, proposed, self.time)
        return result

    def _propose(self, fit: Fit, count: int) -> Floats:
        """Log ratios of the density to the fit, at draws from that."""
        batches = (fit.draw(rows.stop - rows.start, self.rng) for rows in slices(count, self.batch))
        return np.concatenate([self._log_density(free) - fitted for free, fitted in batches])

    def _log_density(self, free: Floats) -> Floats:
        points, log_jacobian = self.box.bound(free)
        return self.target.log_likelihood(points) + log_jacobian


def _read_chains(draws: Any) -> Floats:
    if isinstance(draws, Evidence):
        raise TypeError("draws is a fit, whose samples are weighted; it has its own log_evidence")
    chains = finite_floats(getattr(draws, "draws", draws), "draws")
    if chains.ndim in (1, 2):
        chains = chains.reshape(1, len(chains), -1 if chains.size else 0)
    if chains.ndim != 3 or chains.shape[1] < 4 or chains.shape[2] == 0:
        raise ValueError(
            f"draws must have shape (draw, dim) or (chain, draw, dim); got {np.shape(draws)}"
        )
    if (count := chains[..., 0].size) < max(_LEAST_DRAWS, 2 * chains.shape[2]):
        raise ValueError(
            f"draws has {count} draws of {chains.shape[2]} parameters; it needs at least "
            f"{_LEAST_DRAWS}, and two for each parameter. The last axis holds the parameters"
        )
    return chains
