"""Warm-up: windows of steps, between which the step size is tuned and the proposal refitted.

Chains share information only at these fixed points, so thread counts cannot affect the result.
"""

import itertools
import math

import numpy as np

from .._support.autocorrelation import autocorrelation_time
from .._support.progress import Progress
from .._support.types import Floats
from .blocks import in_blocks
from .fitting import fit_mixture
from .proposals import Proposal
from .sampler import Sampler
from .step import TARGET_ACCEPTANCE, TARGET_BLOCK_ACCEPTANCE, next_beta
from .walkers import Trace

#: The windows of an automatic warm-up, which ends after any of them once the chains have settled.
WINDOWS = (100, 200, 400, 800, 1600)
#: Step sizes are tuned this many times a window.
BLOCKS = 10
#: Independent proposals accepted this often leave little to gain from a refit.
GOOD_ACCEPTANCE = 0.65
MAX_FITTED_POINTS, MAX_FITTED_VALUES = 8192, 1 << 23


def warm_up(
    sampler: Sampler,
    proposal: Proposal,
    steps: int | None,
    tune: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> str:
    """Run `steps` steps, or as many as seem needed, and name the proposal that results."""
    windows = WINDOWS if steps is None else _windows(steps)
    progress.restart(steps, "warm-up")
    since_refit, name = 0, proposal.name
    for number, length in enumerate(windows, start=1):
        may_change = number < len(windows) and not sampler.mixture.blocks
        may_refit = may_change and proposal.refit
        acceptance, white = _run_window(sampler, length, tune, may_refit, progress)
        since_refit += length
        is_good = acceptance > GOOD_ACCEPTANCE and (sampler.beta == 1 or not tune)
        if may_change and tune and (cut := in_blocks(sampler, acceptance)):
            sampler.use(cut)
            sampler.beta, since_refit = 1.0, 0
        elif may_refit and not is_good and _refit(sampler, proposal, white, rng):
            sampler.beta = min(1.0, 3 * sampler.beta) if tune else sampler.beta
            since_refit, name = 0, "adaptive"
        elif steps is None and (is_good or not may_refit or number > 2):
            # Each accepted step forgets this share of the distance to the centre.
            forgetting = acceptance * (1 - math.sqrt(1 - sampler.beta**2))
            if since_refit * forgetting > 15:
                break
    return name


def _windows(steps: int) -> list[int]:
    """Lengths that double, then a fifth of the steps to settle in."""
    last = -(-steps // 5)
    windows, left, length = [], steps - last, WINDOWS[0]
    while left > 0:
        windows.append(length if left >= 3 * length else left)
        left, length = left - windows[-1], 2 * length
    return [*windows, last] if steps else []


def _run_window(
    sampler: Sampler, length: int, tune: bool, record: bool, progress: Progress
) -> tuple[float, Floats]:
    """The acceptance rate over the later blocks, and if `record` their white draws."""
    chains, dim = sampler.walkers.white.shape
    blocks = max(1, min(BLOCKS, length // 5))
    room = min(MAX_FITTED_POINTS, MAX_FITTED_VALUES // dim)
    thin = -(-length * chains // max(room, 4 * chains))
    edges = [length * block // blocks for block in range(blocks + 1)]
    aim = TARGET_BLOCK_ACCEPTANCE if sampler.mixture.blocks else TARGET_ACCEPTANCE
    recorded, rates = [np.empty((chains, 0, dim))], []
    for block, (begin, end) in enumerate(itertools.pairwise(edges)):
        steps, trace = end - begin, None
        if record and block >= blocks // 3:
            every = min(thin, steps)
            recorded.append(np.empty((chains, steps // every, dim)))
            trace = Trace(recorded[-1], np.empty((chains, steps // every)), every, True, ())
        sampler.advance(steps, trace)
        rates.append(
            float(sampler.walkers.accepted.sum()) / (chains * steps * sampler.mixture.decisions)
        )
        if tune:
            # Later blocks move beta less, which averages out the noise in their rates.
            gain = 1 / max(1, block - blocks // 2)
            sampler.beta *= (next_beta(sampler.beta, rates[-1], aim) / sampler.beta) ** gain
        progress.update(steps)
    later = rates[blocks // 2 :]
    return sum(later) / len(later), np.concatenate(recorded, axis=1)


def _refit(sampler: Sampler, first: Proposal, white: Floats, rng: np.random.Generator) -> bool:
    """Switch to a mixture that predicts the (chain, draw, dim) points better, if there is one."""
    chains, draws, dim = white.shape
    if chains * draws < 32:
        return False
    some = white[..., :: -(-dim // 32)]
    size = chains * draws / max(np.median(autocorrelation_time(np.moveaxis(some, 2, 0))), 1)
    points = white.reshape(-1, dim)
    fitted = fit_mixture(
        points, rng=rng, effective_size=size, max_shapes=16, current=sampler.mixture
    )
    if fitted is sampler.mixture:
        return False
    if len(first.mixture.shapes) > 1:  # no mode is forgotten because this window missed it
        fitted = fitted.blend(first.mixture, 0.1)
    if np.mean(fitted.logpdf(points) - sampler.mixture.logpdf(points)) < 0.02:
        return False
    sampler.use(fitted)
    return True
