"""The parts of tempered sequential Monte Carlo: particles, stages, moves and resampling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.log_weights import systematic_draws
from .._support.types import Floats
from ..sampling.mixture import Mixture, log_prior
from ..sampling.step import move
from .run import Run, no_support_error

#: Points with zero likelihood after which the search for a positive one is given up.
_MAX_MISSES = 1_000_000


@dataclass(frozen=True)
class Particles:
    """Points in white coordinates, one a row, with their log likelihoods."""

    white: Floats
    log_likelihood: Floats

    def __getitem__(self, rows: Any) -> "Particles":
        return Particles(self.white[rows], self.log_likelihood[rows])

    def log_target(self, temperature: float = 1.0) -> Floats:
        """The log of prior x likelihood^temperature."""
        return log_prior(self.white) + temperature * self.log_likelihood


@dataclass(frozen=True)
class Stage:
    """One temperature, and the pCN moves made there."""

    temperature: float
    reference: Mixture
    beta: float
    steps: int


@dataclass(frozen=True)
class Path:
    """The distributions start^(1 - t) (prior x likelihood)^t. A `start` of None is the prior."""

    run: Run
    start: Mixture | None

    def potential(self, particles: Particles) -> Floats:
        """The derivative of the log density in t."""
        if self.start is None:
            return particles.log_likelihood
        return self.start.log_weights(particles.white, particles.log_likelihood)

    def draw(self, count: int, enough: float = math.inf) -> tuple[Particles, Any]:
        """Draws from the start with a positive likelihood, and the number of the try for each.

        Where such draws are very rare, `enough` of them will do.
        """
        run, batches, found, tries = self.run, [], 0, 0
        while found < count:
            if tries >= _MAX_MISSES and found >= enough:
                break
            if tries >= _MAX_MISSES and tries * min(count, enough) > run.max_calls * found:
                raise no_support_error(tries)
            size = min(math.ceil((count - found) * (tries + 1) / (found + 1)), run.largest_batch)
            white = (self.start or Mixture.prior(run.target.dim)).sample(size, run.rng)
            values = run.log_likelihood(white)
            rows = np.flatnonzero(values > -np.inf)[: count - found]
            batches.append((white[rows], values[rows], tries + rows + 1))
            found, tries = found + rows.size, tries + size
        white, values, numbers = map(np.concatenate, zip(*batches, strict=True))
        return Particles(white, values), numbers

    def move(self, particles: Particles, stage: Stage) -> tuple[Particles, Any]:
        """The particles after the stage's steps, and how many of them each one accepted."""
        walkers = move(
            self.run.target,
            particles.white,
            particles.log_likelihood,
            stage.reference,
            stage.beta,
            stage.steps,
            self.run.rng,
            temperature=stage.temperature,
            correction=1.0 if self.start is None else stage.temperature,
        )
        self.run.show_progress()
        return Particles(walkers.white, walkers.log_likelihood), walkers.accepted


def resample(log_weights: Floats, rng: "np.random.Generator") -> tuple[Floats, Any]:
    """For each row of weights: the log of their mean, and systematic draws as flat indices."""
    largest = log_weights.max(axis=1)
    weights = np.exp(log_weights - largest[:, None])
    return largest + np.log(weights.mean(axis=1)), systematic_draws(weights, rng)
