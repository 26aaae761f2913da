"""Each named proposal's first fit, and the points that chains start from."""

import math
from typing import NamedTuple

import numpy as np

from .._support.log_weights import kish_size, relative_weights
from .._support.types import Floats
from .annealing import MAX_ANNEALED_DIM, anneal
from .laplace import MAX_DIFFERENCED_DIM, laplace, reduced_laplace
from .mixture import Mixture
from .model import show
from .target import Target

PROPOSALS = ("auto", "prior", "laplace", "adaptive")
TRIAL_DRAWS = 256
MAX_START_ATTEMPTS = 20_000


class Proposal(NamedTuple):
    """A mixture, the method it came from, and whether warm-up may refit it."""

    mixture: Mixture
    name: str
    refit: bool


def first_fit(
    target: Target, name: str, initial: Floats | None, budget: float, rng: np.random.Generator
) -> Proposal:
    """The proposal that warm-up begins with. `budget` is the evaluations that warm-up will make."""
    prior = Mixture.prior(target.dim)
    if name == "prior":
        return Proposal(prior, name, refit=False)
    fit = laplace(target, rng, initial)
    if fit is None and target.dim > MAX_DIFFERENCED_DIM:
        fit = reduced_laplace(target, rng, math.inf if name == "laplace" else budget)
    if name == "laplace":
        return Proposal(fit or prior, name if fit else "prior", refit=False)
    if target.dim > MAX_ANNEALED_DIM:
        # In high dimension, warm-up has too few draws to improve on exact derivatives.
        refit = name == "adaptive" or target.regression is None
        return Proposal(fit or prior, "laplace" if fit and name == "auto" else "adaptive", refit)
    if fit and name == "auto" and (target.log_concave or coverage(target, fit, rng) > 0.1):
        return Proposal(fit, "laplace", refit=True)
    if cooled := anneal(target, rng):
        # The search for modes finds narrow ones that a cloud of this size can miss.
        fit = cooled.blend(fit, 0.3) if fit else cooled
    return Proposal(fit or prior, "adaptive", refit=True)


def coverage(target: Target, mixture: Mixture, rng: np.random.Generator) -> float:
    """The effective share of draws from the mixture, weighted to the posterior: 1 if it fits."""
    white = mixture.sample(TRIAL_DRAWS, rng)
    ratios = mixture.log_weights(white, target.log_likelihood(white))
    return kish_size(relative_weights(ratios)) / TRIAL_DRAWS if ratios.max() > -np.inf else 0.0


def draw_starts(
    target: Target, mixture: Mixture, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """`count` possible points from the mixture's own shapes, and their log likelihoods."""
    if mixture.shapes:
        mixture = Mixture(mixture.shapes, mixture.weights, heavy_tails=False, prior_share=0.0)
    most = max(count, min(MAX_START_ATTEMPTS, (1 << 26) // target.dim))
    points, values, tried = list[Floats](), list[float](), 0
    while len(points) < count and tried < most:
        white = mixture.sample(max(count, tried // 4), rng)
        possible = (found := target.log_likelihood(white)) > -np.inf
        if not tried and possible.all():
            return white, found
        points, values = [*points, *white[possible]], [*values, *found[possible]]
        tried += len(white)
    if not points:
        raise ValueError(
            f"the log likelihood is -inf at all {tried:,} starting points tried, such as "
            f"{show(target.to_parameters(white[:1])[0])}; pass a possible point as initial, or "
            "give a prior that covers such points"
        )
    chosen = np.arange(count) % len(points)
    return np.array(points)[chosen], np.array(values)[chosen]
