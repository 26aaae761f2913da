"""A first fit that needs no derivatives: a cloud of prior draws, cooled into the posterior."""

import numpy as np

from .._support.log_weights import kish_size, relative_weights, systematic_draws
from .._support.types import Floats
from .fitting import fit_mixture
from .mixture import Mixture
from .step import move, next_beta
from .target import Target

#: The cost grows as about dim^2.5 evaluations.
MAX_ANNEALED_DIM = 64
MAX_STAGES = 300


def anneal(target: Target, rng: np.random.Generator) -> Mixture | None:
    """A mixture fitted to the cooled cloud; None if too little of the prior is possible."""
    count = max(512, 32 * target.dim)
    white = rng.standard_normal((count, target.dim))
    values = target.log_likelihood(white)
    if not np.isfinite(values).any():
        return None
    mixture, beta, temperature = Mixture.prior(target.dim), 1.0, 0.0
    for _ in range(MAX_STAGES):
        rise = _rise(values, 1 - temperature)
        temperature += rise
        weights = relative_weights(rise * values)
        mixture = fit_mixture(white, weights, rng=rng, current=mixture)
        # Systematic resampling leaves copies side by side, as `fit_mixture` wants.
        chosen = systematic_draws(weights, rng)
        white, values, moved = white[chosen], values[chosen], 0.0
        for _ in range(10):
            walkers = move(target, white, values, mixture, beta, 2, rng, temperature=temperature)
            white, values = walkers.white, walkers.log_likelihood
            moved += walkers.accepted.mean() * beta**2
            beta = next_beta(beta, walkers.accepted.mean() / 2)
            if moved > 1.4:
                break
        if temperature > 1 - 1e-12:
            break
    return fit_mixture(white, rng=rng, current=mixture)


def _rise(values: Floats, most: float) -> float:
    """The step in temperature that halves the effective number of possible points."""
    gaps = values[np.isfinite(values)] - values.max()
    low, high = -700.0, float(np.log(most))
    if kish_size(np.exp(most * gaps)) >= len(gaps) / 2:
        return most
    for _ in range(16):
        middle = (low + high) / 2
        enough = kish_size(np.exp(np.exp(middle) * gaps)) >= len(gaps) / 2
        low, high = (middle, high) if enough else (low, middle)
    return float(np.exp(high))
