"""Warm-up: windows of moves, between which the step size is tuned and the proposal refitted.

Chains share information only at these fixed points, so thread counts cannot affect the result.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._support.autocorrelation import autocorrelation_time
from .._support.progress import Progress
from .blocks import in_blocks
from .diagnostics import longest_stay
from .edge import MAX_THINNESS, thinness
from .proposals import Proposal
from .refitting import Draws, Refitter
from .step import Sampler, next_beta
from .walkers import Trace

#: The windows of an automatic warm-up, which ends after any of them once the chains have settled.
#: A fit reaches only a little beyond the last one, so many windows serve better than long ones.
WINDOWS = (100, 200, 400, 800, *[1600] * 15)
#: The least automatic warm-up for a fit that is in doubt.
PATIENCE = 700
#: Step sizes are tuned this many times a window.
STAGES = 10
#: Independent proposals accepted this often leave little to gain from a refit.
GOOD_ACCEPTANCE = 0.65
#: Below this the fit is loose enough for independent proposals to stick now and then.
CLOSE_ACCEPTANCE = 0.85
#: A step gets enough moves to bring the autocorrelation time down to this many steps.
GOOD_TIME = 3.0
MIN_FITTED_POINTS, MAX_FITTED_POINTS, MAX_FITTED_VALUES = 32, 8192, 1 << 23
#: How many coordinates are watched for slow mixing.
WATCHED = 48


class Window(NamedTuple):
    """What the later part of a window showed."""

    acceptance: float
    #: With all white coordinates if they were asked for, or else some.
    draws: Draws
    #: The moves that the slowest quantity takes to forget its value.
    worst_time: float


def warm_up(
    sampler: Sampler,
    proposal: Proposal,
    steps: int | None,
    tune: bool,
    most_moves: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[str, int]:
    """Make `steps` moves, or as many as seem needed.

    Returns the name of the resulting proposal, and the moves that a step should take from now on.
    """
    windows = _windows(steps, most_moves)
    progress.restart(steps, "warm-up")
    made, since_refit, slowest, name, moves = 0, 0, 0.0, proposal.name, 1
    refitter = Refitter(sampler, rng)
    for number, length in enumerate(windows, start=1):
        may_change = number < len(windows) and not sampler.mixture.blocks
        may_refit = may_change and proposal.refit
        window = _run_window(sampler, length, tune, may_refit, progress)
        made, since_refit = made + length, since_refit + length
        sampler.short_moves |= tune and window.acceptance < CLOSE_ACCEPTANCE
        # Slow chains have lucky windows, and their times are underestimated in all of them.
        slowest = max(window.worst_time, slowest / 1.5 if length >= WINDOWS[-1] else 0)
        if since_refit >= WINDOWS[0]:
            moves = min(math.ceil((slowest / GOOD_TIME) ** 1.3), most_moves)
        # Refits are worth their cost while warm-up is shorter than the run that would follow.
        is_due = not _is_good(sampler, window, tune) and bool(steps or made < 800 * moves)
        may_refit = may_refit and (is_due or _is_thin(sampler, window))
        has_draws = len(window.draws.white) >= MIN_FITTED_POINTS
        if may_change and tune and (cut := in_blocks(sampler, window.acceptance)):
            sampler.use(cut)
            sampler.beta, since_refit = 1.0, 0
        elif may_refit and has_draws and refitter.try_funnel(window.draws):
            sampler.beta = 1.0 if tune else sampler.beta
            since_refit, slowest, name = 0, 0.0, "adaptive"
        elif may_refit and has_draws and refitter.try_mixture(window.draws):
            sampler.beta = min(1.0, 3 * sampler.beta) if tune else sampler.beta
            since_refit, name = 0, "adaptive"
        elif steps is None and (made >= PATIENCE or not (may_refit or _may_surprise(sampler))):
            # Each accepted move forgets this share of the distance to the centre.
            forgetting = window.acceptance * (1 - math.sqrt(1 - sampler.beta**2))
            if since_refit * forgetting > 15 and (moves == 1 or since_refit > 20 * slowest):
                break
    return name, moves


def _is_good(sampler: Sampler, window: Window, tune: bool) -> bool:
    """Whether a refit has little to gain."""
    is_bold = sampler.beta == 1 or not tune
    return is_bold and window.acceptance > GOOD_ACCEPTANCE and window.worst_time < 1.5 * GOOD_TIME


def _is_thin(sampler: Sampler, window: Window) -> bool:
    return thinness(sampler.mixture, *window.draws[:2]) > MAX_THINNESS


def _may_surprise(sampler: Sampler) -> bool:
    """Whether the fit is loose, and the tails may be heavier than a short window shows."""
    return sampler.short_moves and bool(sampler.mixture.shapes) and not sampler.target.log_concave


def _windows(steps: int | None, most_moves: int) -> list[int]:
    """Lengths that double; of a given total, the last fifth is to settle in."""
    if steps is None:
        return list(WINDOWS[: 5 + most_moves // 4])
    last = -(-steps // 5)
    windows, left, length = [], steps - last, WINDOWS[0]
    while left > 0:
        windows.append(length if left >= 3 * length else left)
        left, length = left - windows[-1], 2 * length
    return [*windows, last] if steps else []


def _run_window(
    sampler: Sampler, length: int, tune: bool, record_all: bool, progress: Progress
) -> Window:
    chains, dim = sampler.walkers.white.shape
    keep = () if record_all else tuple(range(0, dim, -(-dim // WATCHED)))
    width, stages = len(keep) or dim, max(1, min(STAGES, length // 5))
    room = min(MAX_FITTED_POINTS, MAX_FITTED_VALUES // width)
    thin = min(-(-length * chains // max(room, 4 * chains)), length // stages)
    edges = [length * stage // stages for stage in range(stages + 1)]
    traces, rates = [], []
    for stage, (begin, end) in enumerate(itertools.pairwise(edges)):
        steps, shape = end - begin, (chains, (end - begin) // thin)
        traces.append(Trace(np.empty((*shape, width)), np.empty(shape), thin, True, keep))
        sampler.advance(steps, traces[-1])
        decisions = chains * steps * sampler.mixture.decisions
        rates.append(float(sampler.walkers.accepted.sum()) / decisions)
        if tune:
            # Later stages move beta less, which averages out the noise in their rates.
            gain = 1 / max(1, stage - stages // 2)
            wanted = next_beta(sampler.beta, rates[-1], sampler.mixture)
            sampler.beta *= (wanted / sampler.beta) ** gain
        progress.update(steps)
    return _assess(traces[stages // 3 :], float(np.mean(rates[stages // 2 :])))


def _assess(traces: list[Trace], acceptance: float) -> Window:
    white = np.concatenate([trace.draws for trace in traces], axis=1)
    values = np.concatenate([trace.log_likelihood for trace in traces], axis=1).clip(-1e100, 1e100)
    some = np.moveaxis(white[..., :: -(-white.shape[2] // WATCHED)], 2, 0)
    times = autocorrelation_time(np.concatenate([some, [values]]))
    # One long stay in a tail foretells longer ones, though it hardly shows in the correlations.
    worst = max(times.max(), longest_stay(white, values) / 3)
    size = values.size / max(np.median(times), 1)
    draws = Draws(white.reshape(values.size, -1), values.ravel(), size)
    return Window(acceptance, draws, 1 + max(worst - 1, 0) * traces[0].thin)
