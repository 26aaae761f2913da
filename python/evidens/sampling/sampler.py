"""Chains in motion: everything that decides their next step."""

from dataclasses import dataclass

from .._support.types import Floats
from .mixture import Mixture
from .step import advance, jump_rate
from .target import Target
from .walkers import Move, Trace, Walkers

SHORT_AMONG_INDEPENDENT = Move(beta=0.4, jump_rate=0.7)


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
        self.walkers = advance(self.target, self.mixture, move, self.walkers, steps, trace)

    def use(self, mixture: Mixture, starts: tuple[Floats, Floats] | None = None) -> None:
        """Move about another mixture from now on; with `starts`, from those points and values."""
        white, values = starts or (self.walkers.white, self.walkers.log_likelihood)
        self.walkers = self.walkers._replace(frames=mixture.frames(white), log_likelihood=values)
        self.mixture = mixture
