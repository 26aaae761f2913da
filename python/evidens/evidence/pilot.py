"""An adaptive run of tempered particles, which learns the stages from start to posterior."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._support.types import Floats
from ..sampling.annealing import next_temperature
from ..sampling.mixture import Mixture
from ..sampling.step import next_beta
from .cover import fit_covering
from .run import Run
from .tempering import Particles, Path, Stage, resample

#: Most copies that a stage makes of one particle. A long tail of weights hints at a longer one.
_MAX_COPIES = 5
#: Particles move until their correlation with where they began falls below these.
_POTENTIAL_MEMORY, _POSITION_MEMORY = 0.25, 0.4
#: Most steps about a reference that may yet be refitted, and about the final one.
_TRIAL_STEPS, _MAX_STEPS = 14, 200
#: A reference covers the particles if the target exceeds it by under this many nats at the worst.
_COVERED = 2.0
#: Refits of a reference that does not: on the way, and at the posterior.
_MAX_REFITS, _MAX_LAST_REFITS = 2, 4
_MAX_STAGES = 2000
#: Distinct points to start from, where the likelihood is zero nearly everywhere.
_FEWEST_STARTS = 100
#: A reference that needs smaller steps than this is too rough to be worth extending.
_USEFUL_BETA = 0.5
#: Weights of the references fitted past the posterior, in the one fitted to it.
_CORE_SHARES = (0.15, 0.08, 0.04)


@dataclass(frozen=True)
class Pilot:
    """A finished adaptive run. Adapting biases its evidence, so that is only a last resort."""

    path: Path
    stages: list[Stage]
    particles: Particles
    log_evidence: float
    #: The likelihood calls that it took.
    calls: int


def explore(path: Path, count: int) -> Pilot:
    """Carry `count` particles to the posterior, choosing each stage from where they are."""
    particles, tries = path.draw(count, enough=_FEWEST_STARTS)
    particles = particles[np.arange(count) * tries.size // count]
    log_evidence, stages = math.log(tries.size / tries[-1]), list[Stage]()
    stage = Stage(0.0, path.start or Mixture.prior(path.run.target.dim), 1.0, 0)
    while stage.temperature < 1:
        # Out of budget, jump to the end; the result is then marked as not converged.
        stopping = path.run.calls_left <= 0 or len(stages) >= _MAX_STAGES
        reached = next_temperature(path.potential(particles), stage.temperature, 1.0, _MAX_COPIES)
        reached = 1.0 if stopping else reached
        particles, stage, gain = _advance(path, particles, stage, reached)
        stages.append(stage)
        log_evidence += gain
    if path.start is None and len(stage.reference.shapes) > 1 and stage.beta > _USEFUL_BETA:
        stages[-1] = replace(stage, reference=_with_cores(path, particles, stage))
    return Pilot(path, stages, particles, log_evidence, path.run.target.calls)


def _advance(
    path: Path, particles: Particles, last: Stage, temperature: float
) -> tuple[Particles, Stage, float]:
    """Reweight, resample and mix: the new particles, their stage and the log evidence gained."""
    run, stage = path.run, replace(last, temperature=temperature)
    log_weights = (temperature - last.temperature) * path.potential(particles)
    (gain,), rows = resample(log_weights[None], run.rng)
    if path.start is not None:
        return *_mix(path, particles[rows], stage, _MAX_STEPS), float(gain)
    log_target = particles.log_target(temperature)
    reference = fit_covering(particles.white, log_weights, log_target, last.reference, run.rng)
    return *_settle(run, particles[rows], replace(stage, reference=reference)), float(gain)


def _with_cores(path: Path, particles: Particles, stage: Stage) -> Mixture:
    """The posterior's reference, joined by those of a few temperatures above 1.

    A spike or a neck that holds a few percent of the posterior has too few particles to be fitted.
    A little past the posterior it holds most of them.
    """
    reference = stage.reference
    for share in _CORE_SHARES:
        if path.run.calls_left > 0:
            now = stage.temperature
            higher = next_temperature(particles.log_likelihood, now, 2 * now, _MAX_COPIES)
            particles, stage, _ = _advance(path, particles, stage, higher)
            reference = reference.blend(stage.reference, share)
    return reference


def _settle(run: Run, particles: Particles, stage: Stage) -> tuple[Particles, Stage]:
    """Mix the particles, and refit the reference until it covers wherever they have gone.

    Where the reference falls short of the target by a factor, particles take that many steps to
    flow in or out. So a neck that it misses is also short of particles, and is found only bit by
    bit: small steps spread the few that are there, and the next fit reaches further.
    """
    path = Path(run, None)
    most = _MAX_LAST_REFITS if stage.temperature == 1 else _MAX_REFITS
    for refits_left in range(most, -1, -1):
        particles, stage = _mix(path, particles, stage, _TRIAL_STEPS)
        excess = particles.log_target(stage.temperature) - stage.reference.logpdf(particles.white)
        median, upper, worst = np.quantile(excess, [0.5, 0.75, 0.998])
        # In many dimensions small misfits add up to a normal spread, which no refit removes.
        covered = worst - median < max(_COVERED, 6 * (upper - median))
        if covered or not refits_left or run.calls_left <= 0:
            break
        for shrink, steps in ((1, 8), (0.3, 4), (0.1, 4)):
            particles, _ = path.move(
                particles, replace(stage, beta=stage.beta * shrink, steps=steps)
            )
        log_target, even = particles.log_target(stage.temperature), np.zeros(excess.size)
        reference = fit_covering(particles.white, even, log_target, stage.reference, run.rng)
        stage = replace(stage, reference=reference)
    if stage.steps >= _TRIAL_STEPS:
        particles, stage = _mix(path, particles, stage, _MAX_STEPS)
    patience = 0 if covered else round(math.exp(min(worst - median, 4)) / 2)
    return particles, replace(stage, steps=max(stage.steps, patience))


def _mix(path: Path, start: Particles, stage: Stage, limit: int) -> tuple[Particles, Stage]:
    """Move the particles until they forget their start, tuning the step size on the way."""
    particles, beta, steps = start, stage.beta, 0
    ranks = _ranks(path.potential(start))
    unmoved, fresh = np.ones(len(ranks), dtype=bool), not stage.reference.blocks
    while steps < limit:
        block = 1 + steps // 3
        moves = Stage(stage.temperature, stage.reference, beta, block)
        particles, accepted = path.move(particles, moves)
        acceptance = accepted.mean() / (block * stage.reference.decisions)
        beta, steps = float(next_beta(beta, acceptance, stage.reference)), steps + block
        unmoved &= accepted == 0
        # With beta at 1 every accepted whole move is a fresh draw.
        fresh &= moves.beta == 1
        forgotten = (
            unmoved.mean() < _POTENTIAL_MEMORY
            and _correlation(ranks, _ranks(path.potential(particles))) < _POTENTIAL_MEMORY
            and (fresh or _correlation(start.white, particles.white) < _POSITION_MEMORY)
        )
        if forgotten or path.run.calls_left <= 0:
            break
    return particles, Stage(stage.temperature, stage.reference, beta, steps)


def _ranks(values: Floats) -> Floats:
    return np.searchsorted(np.sort(values), values).astype(np.float64)[:, None]


def _correlation(before: Floats, after: Floats) -> float:
    """The average over columns; a constant column counts as uncorrelated."""
    before, after = before - before.mean(axis=0), after - after.mean(axis=0)
    cross, first, second = (
        np.einsum("ij,ij->j", *pair) for pair in ((before, after), (before,) * 2, (after,) * 2)
    )
    return float(np.mean(cross / (np.sqrt(first * second) + 1e-300)))
