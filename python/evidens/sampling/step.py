"""The pCN step, for chains and for particles, and the tuning of its size."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from .._support.types import Floats
from .mixture import Mixture
from .target import Target
from .walkers import Move, Trace, Walkers

#: The least share of steps that draw afresh from a fitted mixture, and so can change modes.
MIN_JUMP_RATE = 0.05
#: Blocks gain from shorter steps, which free a coordinate that is stuck in a tail.
TARGET_ACCEPTANCE, TARGET_BLOCK_ACCEPTANCE = 0.27, 0.6
MIN_BETA = 1e-12
SHORT_AMONG_INDEPENDENT = Move(beta=0.4, jump_rate=0.7)


def start(
    mixture: Mixture, white: Floats, log_likelihood: Floats, rng: np.random.Generator
) -> Walkers:
    """Walkers at the rows of `white`, each with a fresh random stream."""
    keys = rng.integers(1 << 64, size=len(white), dtype=np.uint64)
    return Walkers(mixture.frames(white), log_likelihood, np.zeros(len(white), np.int64), keys, 0)


def jump_rate(mixture: Mixture, beta: float) -> float:
    """The share of steps that draw afresh from the whole mixture."""
    if beta == 1:
        return 1.0
    return max(MIN_JUMP_RATE, beta**2 / 2) if mixture.shapes and not mixture.blocks else 0.0


@dataclass
class Sampler:
    """A target, the proposal, and where the chains are."""

    target: Target
    mixture: Mixture
    beta: float
    walkers: Walkers
    #: Whether to mix short moves in with independent ones, which frees a chain stuck in a tail.
    short_moves: bool = False

    def advance(self, steps: int, trace: Trace | None) -> None:
        """Take `steps` steps. If that raises, the chains stay where they were."""
        move = Move(self.beta, jump_rate(self.mixture, self.beta))
        if self.short_moves and self.beta == 1 and self.mixture.shapes:
            move = SHORT_AMONG_INDEPENDENT
        self.walkers = self.target.advance(self.mixture, move, self.walkers, steps, trace)

    def use(self, mixture: Mixture, starts: tuple[Floats, Floats] | None = None) -> None:
        """Move about another mixture from now on; with `starts`, from those points and values."""
        white, values = starts or (self.walkers.white, self.walkers.log_likelihood)
        self.walkers = self.walkers._replace(frames=mixture.frames(white), log_likelihood=values)
        self.mixture = mixture


def move(
    target: Target,
    white: Floats,
    log_likelihood: Floats,
    mixture: Mixture,
    beta: float,
    steps: int,
    rng: np.random.Generator,
    *,
    temperature: float = 1.0,
    correction: float = 1.0,
) -> Walkers:
    """Move particles under mixture x (prior / mixture)^correction x likelihood^temperature.

    A log likelihood of -inf is rejected at every temperature.
    """
    settings = Move(beta, jump_rate(mixture, beta), temperature, correction)
    return target.advance(
        mixture, settings, start(mixture, white, log_likelihood, rng), steps, None
    )


def next_beta(beta: float, acceptance: float, mixture: Mixture) -> float:
    """A step size nearer the target rate, taking acceptance to be 2 Phi(-c beta) for some c."""
    if acceptance <= 0:
        return max(beta / 5, MIN_BETA)
    target = TARGET_BLOCK_ACCEPTANCE if mixture.blocks else TARGET_ACCEPTANCE
    quantile = NormalDist().inv_cdf
    factor = quantile(target / 2) / quantile(min(acceptance, 0.8) / 2)
    return min(max(beta * factor, MIN_BETA), 1.0)
