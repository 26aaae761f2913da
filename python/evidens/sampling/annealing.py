"""A first fit that needs no derivatives: a cloud of prior draws, cooled into the posterior."""

import math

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
#: Effective share of the points that each rise in temperature leaves.
SURVIVAL = 0.5


def anneal(target: Target, rng: np.random.Generator) -> Mixture | None:
    """A mixture fitted to the cooled cloud; None if too little of the prior is possible."""
    count = max(512, 32 * target.dim)
    white = rng.standard_normal((count, target.dim))
    values = target.log_likelihood(white)
    if not np.isfinite(values).any():
        return None
    mixture, beta, temperature = Mixture.prior(target.dim), 1.0, 0.0
    for _ in range(MAX_STAGES):
        before, temperature = temperature, next_temperature(values, temperature)
        weights = relative_weights((temperature - before) * values)
        mixture = fit_mixture(white, weights, rng=rng, current=mixture)
        # Systematic resampling leaves copies side by side, as `fit_mixture` wants.
        chosen = systematic_draws(weights, rng)
        white, values, moved = white[chosen], values[chosen], 0.0
        for _ in range(10):
            walkers = move(target, white, values, mixture, beta, 2, rng, temperature=temperature)
            white, values = walkers.white, walkers.log_likelihood
            moved += walkers.accepted.mean() * beta**2
            beta = next_beta(beta, walkers.accepted.mean() / 2, mixture)
            if moved > 1.4:
                break
        if temperature == 1:
            break
    return fit_mixture(white, rng=rng, current=mixture)


def next_temperature(
    potential: Floats, temperature: float, ceiling: float = 1.0, most_copies: float = math.inf
) -> float:
    """The highest temperature, up to `ceiling`, that leaves the possible points even enough.

    Their weights, exp(rise x potential), keep `SURVIVAL` of the effective size, and none is over
    `most_copies` times the average.
    """
    gaps = potential[potential > -np.inf] - potential.max()

    def survives(rise: float) -> bool:
        weights = np.exp(rise * gaps)
        return kish_size(weights) >= SURVIVAL * gaps.size and most_copies * weights.mean() >= 1

    high = ceiling - temperature
    if survives(high):
        return ceiling
    # Bisect the logarithm: a likelihood may stand for "impossible" with a value like -1e300.
    low = 0.1 / -gaps.min()
    while high > 1.02 * low:
        middle = math.sqrt(low) * math.sqrt(high)
        low, high = (middle, high) if survives(middle) else (low, middle)
    if temperature + 1.15 * low >= ceiling:  # a sliver is not worth a stage
        return ceiling
    return max(temperature + low, math.nextafter(temperature, ceiling))
