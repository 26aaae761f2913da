"""Whether a run can be trusted, and if not what to do about it."""

from .diagnostics import disagreement
from .edge import ends_at_edge
from .prior_base import Prior
from .quantiles import Quantiles
from .run import Run

#: Chains that needed this many moves a step have a poor fit, whose edge is worth a look.
MANY_MOVES = 8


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
