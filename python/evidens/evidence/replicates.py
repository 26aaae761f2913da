"""Evidence from independent runs through a pilot's stages.

With the stages fixed, each run's evidence is unbiased and the runs are independent. Their spread is
then an error bar that holds however well the moves mix. The runs advance together as one array.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._support.large_arrays import slices
from .._support.log_weights import normalised_weights
from .._support.types import Floats
from .averages import log_average
from .pilot import Pilot
from .run import Estimate, WeightedDraws
from .tempering import Particles, Path, Stage, resample

#: Fewest runs whose spread is used as an error.
_LEAST_RUNS = 32
#: Largest standard deviation of one run's log evidence. Beyond it the evidences are so skewed that
#: their spread understates the error, and larger runs are made instead.
_MAX_SPREAD = 0.8
#: Fewest steps at one temperature that are worth the cost of reweighting.
_STEPS_AT_ONCE = 4


def replicate(pilot: Pilot) -> Estimate:
    """Add runs until their average meets the target, or the budget ends."""
    # A stage adds about 1 / size to the variance of a run's log evidence. The fewest runs then
    # give an error near 0.05, so a looser target can do with smaller ones.
    size = max(64, 6 * len(pilot.stages)) // (2 if pilot.path.run.target_error >= 0.08 else 1)
    stages = _subdivided(_with_foresight(pilot.stages))
    estimate = _last_resort(pilot)
    while (runs := _Runs(pilot.path, stages, size)).affordable() >= _LEAST_RUNS:
        runs.extend(_LEAST_RUNS)
        while runs.spread() <= _MAX_SPREAD and (more := min(runs.wanted(), runs.affordable())) > 0:
            runs.extend(more)
        estimate = runs.estimate()
        if estimate.doubt is None:
            break
        size, stages = 2 * size, [replace(stage, steps=2 * stage.steps) for stage in stages]
    return estimate


def _with_foresight(stages: list[Stage]) -> list[Stage]:
    """The stages, with each irregular reference joined by the next and the last.

    The pilot may find a peak or a neck only after it has begun to matter.
    """
    last, joined = stages[-1].reference, []
    for stage, following in pairwise(stages):
        if len(last.shapes) > 1 and stage.reference is not last:
            ahead = following.reference.blend(last, 0.4)
            stage = replace(
                stage, reference=stage.reference.blend(ahead, 0.3), steps=stage.steps + 3
            )
        joined.append(stage)
    return [*joined, stages[-1]]


def _subdivided(stages: list[Stage]) -> list[Stage]:
    """Each stage's steps spread over its rise in temperature, which lowers the variance."""
    parts, previous = [], 0.0
    for stage in stages:
        count = max(stage.steps // _STEPS_AT_ONCE, 1)
        for temperature in np.linspace(previous, stage.temperature, count + 1)[1:]:
            parts.append(replace(stage, temperature=float(temperature), steps=stage.steps // count))
        previous = stage.temperature
    return parts


class _Runs:
    """Independent runs of `size` particles each."""

    def __init__(self, path: Path, stages: list[Stage], size: int) -> None:
        self.path, self.stages, self.size = path, stages, size
        self.draws, self.log_evidences = WeightedDraws(path.run), np.empty(0)
        self.means: list[Floats] = []

    def affordable(self) -> int:
        cost = self.size * (1 + sum(stage.steps for stage in self.stages))
        return self.path.run.calls_left // cost

    def wanted(self) -> int:
        """Further runs needed, with a margin so as not to stop on a luckily small error."""
        count = self.log_evidences.size
        excess = min(self.average()[1] / self.path.run.target_error, 1e9) ** 2
        return 0 if excess <= 1 else int(count * min(1.2 * excess - 1, 3))

    def average(self) -> tuple[float, float]:
        """The log evidence, and an error that allows for its own uncertainty.

        A few skewed values tend to understate their spread just when their mean is low.
        """
        value, error = log_average(self.log_evidences)
        return value, error * (1 + self.log_evidences.size**-0.5)

    def spread(self) -> float:
        return float(self.log_evidences.std(ddof=1))

    def extend(self, count: int) -> None:
        at_once = max(self.path.run.largest_batch // self.size, 1)
        for runs in slices(count, at_once):
            log_evidences, particles = self._anneal(runs.stop - runs.start)
            self.log_evidences = np.r_[self.log_evidences, log_evidences]
            self.draws.add(particles.white, np.repeat(log_evidences, self.size))
            self.means.append(particles.white.reshape(log_evidences.size, self.size, -1).mean(1))

    def _anneal(self, count: int) -> tuple[Floats, Particles]:
        particles, tries = self.path.draw(count * self.size)
        # The unbiased estimate, from tries until a fixed count, of the share with any likelihood.
        tries = np.diff(tries[self.size - 1 :: self.size], prepend=0)
        log_evidences, temperature = np.log((self.size - 1) / (tries - 1)), 0.0
        for stage in self.stages:
            potential = self.path.potential(particles).reshape(count, self.size)
            gains, rows = resample((stage.temperature - temperature) * potential, self.path.run.rng)
            particles, _ = self.path.move(particles[rows], stage)
            log_evidences, temperature = log_evidences + gains, stage.temperature
        return log_evidences, particles

    def estimate(self) -> Estimate:
        value, error = self.average()
        white, log_weights = self.draws.arrays()
        doubt = None
        if (spread := self.spread()) > _MAX_SPREAD:
            doubt = f"independent runs differ by {spread:.2g} in log evidence"
            error = max(error, spread)
        independence = self._independence(white, log_weights)
        return Estimate("smc", value, error, white, log_weights, independence, doubt=doubt)

    def _independence(self, white: Floats, log_weights: Floats) -> float:
        """The variance that a run's mean would have for independent particles, over its own."""
        shares = normalised_weights(log_weights)
        variance = shares @ (white - shares @ white) ** 2
        between = np.concatenate(self.means).var(axis=0, ddof=1)
        return 1 / max(float(np.mean(self.size * between / (variance + 1e-300))), 1)


def _last_resort(pilot: Pilot) -> Estimate:
    white = pilot.particles.white
    doubt = "max_calls left no room for independent runs"
    return Estimate("smc", pilot.log_evidence, math.inf, white, np.zeros(len(white)), doubt=doubt)
