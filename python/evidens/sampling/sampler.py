"""Chains in motion: everything that decides their next step."""

from dataclasses import dataclass

from .mixture import Mixture
from .step import advance
from .target import Target
from .walkers import Trace, Walkers


@dataclass
class Sampler:
    """A target, the proposal, and where the chains are."""

    target: Target
    mixture: Mixture
    beta: float
    walkers: Walkers

    def advance(self, steps: int, trace: Trace | None) -> None:
        """Take `steps` steps. If that raises, the chains stay where they were."""
        self.walkers = advance(self.target, self.mixture, self.walkers, self.beta, steps, trace)

    def use(self, mixture: Mixture) -> None:
        """Move about another mixture from now on."""
        self.walkers = self.walkers._replace(frames=mixture.frames(self.walkers.white))
        self.mixture = mixture
