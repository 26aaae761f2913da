"""Evidence from posterior draws that any sampler made."""

import math
from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.autocorrelation import autocorrelation_time
from .._support.blas import one_blas_thread
from .._support.checks import check_positive
from .._support.errors import ConvergenceWarning, warn
from .._support.types import Floats, Seed
from ..sampling.fitting import fit_mixture
from ..sampling.regression import Regression
from ._points import bare_target, read_bounds
from ._run import MAX_BATCH_VALUES
from .result import Evidence

_LEAST_DRAWS = 100
#: Fewer effective draws, or less overlap than this many draws' worth, gives no sound error bar.
_LEAST_EFFECTIVE = 25
#: Most draws from the fitted mixture for each posterior draw. More would barely lower the error.
_MAX_PROPOSAL_RATIO = 64
_BATCHES = 20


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

    The first half of each chain fits the mixture, and the second half gives the estimate. Its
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
    dim, generator = chains.shape[-1], np.random.default_rng(rng)
    limits = read_bounds(bounds, dim)
    with one_blas_thread():
        bridge = _Bridge(chains, log_density, vectorized, limits, generator)
        count = bridge.posterior.size
        proposed = bridge.propose(max(count, 2000))
        value, error, overlap = _solve(bridge.posterior, proposed)
        while error > target_error and proposed.size * 4 <= _MAX_PROPOSAL_RATIO * count:
            proposed = np.r_[proposed, bridge.propose(3 * proposed.size)]
            value, error, overlap = _solve(bridge.posterior, proposed)
    doubt = None
    if not getattr(draws, "converged", True):
        doubt = "the chains did not converge"
    elif min(bridge.effective_size / 2, overlap) < _LEAST_EFFECTIVE:
        doubt = "too few effective draws lie where the fitted mixture does"
        error = error if overlap >= 1 else math.inf
    elif error > target_error:
        doubt = f"its error is {error:.2g}, not {target_error:g}"
    if doubt:
        warn(f"bridge sampling fell short: {doubt}. Run the sampler longer", ConvergenceWarning)
    samples = chains.reshape(-1, dim)
    return Evidence(
        log_evidence=value,
        error=error,
        samples=samples,
        log_weights=np.full(len(samples), -math.log(len(samples))),
        effective_size=bridge.effective_size,
        converged=doubt is None,
        likelihood_calls=int(bridge.target.calls),
        method="bridge",
        pareto_k=None,
        prior=None,
        bounds=limits,
    )


class _Bridge:
    """Log ratios of the density to a mixture, which is fitted with the bounds mapped away."""

    def __init__(
        self, chains: Floats, log_density: Any, vectorized: bool, limits: Floats, rng: Any
    ) -> None:
        dim, half = chains.shape[-1], chains.shape[1] // 2
        self.target, self.rng = bare_target(log_density, dim, vectorized), rng
        if isinstance(log_density, Regression):
            raise ValueError(
                "log_density is a likelihood alone, which implies an improper flat prior; pass a "
                "function that adds the log prior density to it"
            )
        self.box = _Box(limits)
        free = self.box.unbound(chains)
        self.centre, self.scale = free.mean(axis=(0, 1)), free.std(axis=(0, 1))
        if not (np.ptp(free, axis=(0, 1)) > 0).all():
            raise ValueError("draws has a constant column; leave fixed parameters out")
        white = (free - self.centre) / self.scale
        times = [_correlation_time(white[..., i]) for i in range(0, dim, 1 + dim // 64)]
        self.effective_size = max(chains[..., 0].size / float(np.mean(times)), 1.0)
        self.mixture = fit_mixture(
            white[:, :half].reshape(-1, dim), rng=rng, effective_size=self.effective_size / 2
        )
        held_out = white[:, half:].reshape(-1, dim)
        self.posterior = self._log_ratios(held_out).reshape(len(chains), -1)
        if (impossible := np.isinf(self.posterior)).any():
            raise ValueError(
                f"log_density is -inf at the draw {chains[:, half:][impossible][0]}; "
                "it must be the density that the draws came from"
            )

    def propose(self, count: int) -> Floats:
        size = max(MAX_BATCH_VALUES // self.centre.size, 1)
        sizes = [min(size, count - start) for start in range(0, count, size)]
        return np.concatenate([self._log_ratios(self.mixture.sample(n, self.rng)) for n in sizes])

    def _log_ratios(self, white: Floats) -> Floats:
        points, log_jacobian = self.box.bound(self.centre + self.scale * white)
        log_density = self.target.log_likelihood(points) + log_jacobian + np.log(self.scale).sum()
        return log_density - self.mixture.logpdf(white)


class _Box:
    """Maps bounded parameters to the whole line: by a log for one bound, a logit for two."""

    def __init__(self, limits: Floats) -> None:
        self.low, self.high = limits.T
        self.inner = np.nextafter(self.low, np.inf), np.nextafter(self.high, -np.inf)
        self.bounded = np.flatnonzero(np.isfinite(limits).any(axis=1))

    def unbound(self, points: Floats) -> Floats:
        if (outside := (points < self.low) | (points > self.high)).any():
            raise ValueError(f"draws holds {points[outside][0]:g}, outside the bounds; widen them")
        free = np.clip(points, *self.inner)
        for i in self.bounded:
            x, low, high = free[..., i], self.low[i], self.high[i]
            above = np.log(x - low) if low > -np.inf else 0
            free[..., i] = above - (np.log(high - x) if high < np.inf else 0)
        return free

    def bound(self, free: Floats) -> tuple[Floats, Floats]:
        """The points, and the log of the map's Jacobian determinant at each."""
        points, log_jacobian = free.copy(), np.zeros(len(free))
        for i in self.bounded:
            u, low, high = np.minimum(np.abs(free[:, i]), 700), self.low[i], self.high[i]
            u *= np.sign(free[:, i])
            if high == np.inf:
                points[:, i], log_slope = low + np.exp(u), u
            elif low == -np.inf:
                points[:, i], log_slope = high - np.exp(-u), -u
            else:
                gap = (high - low) / (1 + np.exp(np.abs(u)))
                points[:, i] = np.where(u < 0, low + gap, high - gap)
                log_slope = math.log(high - low) - np.logaddexp(0, u) - np.logaddexp(0, -u)
            log_jacobian += log_slope
        return np.clip(points, *self.inner), log_jacobian


def _solve(posterior: Floats, proposed: Floats) -> tuple[float, float, float]:
    """Meng and Wong's optimal bridge: the log evidence, its error, and the draws in the overlap.

    The error is Frühwirth-Schnatter's, from the variance of the two averages that are equated.
    """
    from scipy.optimize import brentq
    from scipy.special import expit, log_expit, logsumexp

    if not np.isfinite(proposed).any():
        raise ValueError(
            "log_density is -inf everywhere near the draws; if the parameters obey a constraint, "
            "such as summing to 1, leave out the one that the others determine"
        )
    time = _correlation_time(np.minimum(posterior - np.median(posterior), 5))

    def imbalance(level: float) -> float:
        gained = logsumexp(log_expit(proposed - level))
        return gained - logsumexp(log_expit(level - posterior)) + math.log(time)

    level = brentq(imbalance, min(posterior.min(), proposed.max()) - 50, posterior.max() + 1e3)
    from_mixture, from_draws = expit(proposed - level), expit(level - posterior)
    overlap = float(from_mixture.sum())
    value = level + math.log(posterior.size / time / proposed.size)
    if overlap < 1e-9:
        return value, math.inf, overlap
    variance = np.var(from_mixture / from_mixture.mean()) / proposed.size
    relative = from_draws / from_draws.mean()
    variance += np.var(relative) * _correlation_time(relative) / posterior.size
    return value, math.sqrt(variance), overlap


def _correlation_time(series: Floats) -> float:
    """Of a (chain, draw) array, and at least 1.

    Walkers stored in turn are correlated only at multiples of their number, where Geyer's sum does
    not look. Long batches see that, but are noisy, so they decide only when clearly higher.
    """
    time = max(float(autocorrelation_time(series)), 1.0)
    length = series.size // _BATCHES
    means = series.ravel()[: length * _BATCHES].reshape(_BATCHES, length).mean(axis=1)
    by_batches = length * float(means.var(ddof=1) / (series.var() + 1e-300))
    return by_batches if by_batches > 2 * time else time


def _read_chains(draws: Any) -> Floats:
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
