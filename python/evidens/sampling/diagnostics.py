"""The quick check of convergence that every run gets."""

import math

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .edge import ends_at_edge
from .prior_base import Prior
from .quantiles import Quantiles
from .run import Run

#: Above this the stretches disagree. With 8 chains it asks for about 250 effective draws.
MAX_RHAT = 1.03
MIN_DRAWS = 100
#: The check cuts the chains into at least this many stretches.
STRETCHES = 16
#: It samples a long stretch, reading this many draws or more; fewer if there are more stretches.
#: That adds under 0.001 of noise to R-hat.
DRAWS_READ = 256
#: A chain sticks where the proposal is too thin. A stay past both of these limits is the edge of
#: a region that no chain entered, and which comparing the chains therefore cannot show.
MAX_STAY, MAX_STAY_SHARE = 40, 0.005
#: Chains that needed this many moves a step have a poor fit, whose edge is worth a look.
MANY_MOVES = 8


def quick_rhat(draws: Floats) -> Floats:
    """Split R-hat of each column of (chain, draw, column), for location and spread.

    NaN for a column that never changes.
    """
    pieces = max(2, -(-STRETCHES // len(draws)))
    enough = max(32, int(DRAWS_READ * (STRETCHES / (pieces * len(draws))) ** 0.5))
    every = max(1, draws.shape[1] // pieces // enough)
    return primitives("sampling").split_rhat(draws, pieces, every)


def longest_stay(draws: Floats, log_likelihood: Floats) -> int:
    """The most consecutive draws of (chain, draw, column) that a chain spent at one point."""
    arrivals = np.ones(draws.shape[:2], bool)
    arrivals[:, 1:] = log_likelihood[:, 1:] != log_likelihood[:, :-1]
    arrivals[:, 1:] |= draws[:, 1:, 0] != draws[:, :-1, 0]
    return int(np.diff(np.flatnonzero(arrivals), append=arrivals.size).max())


def disagreement(draws: Floats, log_likelihood: Floats, keep: tuple[int, ...]) -> str | None:
    """Why the chains cannot be trusted, or None if the quick check passes."""
    chains, count, _ = draws.shape
    if chains * count < MIN_DRAWS or count < 16:
        return f"chains of length {count} are too short to tell"
    values = quick_rhat(draws)
    worst = values.argmax()  # the first NaN, if there is one
    if math.isnan(values[worst]):
        return f"parameter {keep[worst]} never moved"
    rhat, name = values[worst], f"parameter {keep[worst]}"
    if (other := quick_rhat(log_likelihood[..., None])[0]) > rhat:  # NaN if it is constant
        rhat, name = other, "the log likelihood"
    if rhat > MAX_RHAT:
        return f"split R-hat is {rhat:.3f} for {name}"
    limit = max(MAX_STAY, int(MAX_STAY_SHARE * chains * count))
    every = limit // MAX_STAY  # long runs need not be read in full
    if (stay := every * longest_stay(draws[:, ::every], log_likelihood[:, ::every])) > limit:
        return f"a chain was stuck at one point for {stay:,} draws, as in the neck of a funnel"
    return None


def doubt(run: Run, prior: Prior | None) -> str | None:
    """Why the draws cannot be trusted and the way out; None if they can."""
    transform = prior and prior.transform
    if isinstance(transform, Quantiles) and transform.out_of_reach(run.walkers.white):
        return (
            "they lie further out in a prior's tail than SciPy computes quantiles. "
            "The data contradict that prior: widen it"
        )
    if not run.mixture.complete:
        return (
            "the posterior has more modes than the search could list. Remove its symmetries, "
            "for instance by ordering exchangeable parameters, or narrow the prior"
        )
    keep = run.keep or tuple(range(run.draws.shape[2]))
    if reason := disagreement(run.draws, run.log_likelihood, keep):
        other = " or with proposal='auto'" if run.proposal == "prior" else ""
        return f"{reason}. Call extend for more draws, or run again with a larger thin{other}"
    is_poor_fit = run.proposal == "adaptive" and run.moves >= MANY_MOVES and not run.keep
    if is_poor_fit and prior and ends_at_edge(run.mixture, prior, run.draws, run.log_likelihood):
        return (
            "they reached only the edge of a narrow region, such as the neck of a funnel. Run "
            "again with a longer warmup, or write group effects as mean + spread * score, with "
            "the scores as parameters"
        )
    return None
