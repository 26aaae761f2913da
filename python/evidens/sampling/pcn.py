"""The public call that runs pCN chains."""

from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.checks import check_choice, check_count, check_number
from .._support.progress import progress_bar
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from .chains import Chains
from .model import show
from .prior_base import MAX_STORED_VALUES, NormalPrior, Prior
from .proposals import PROPOSALS, draw_starts, first_fit
from .rotation import may_rotate
from .run import MAX_THIN, Run, check_storage
from .step import Sampler, start
from .target import Target
from .warmup import warm_up

MAX_WARMUP = 1 << 40
MAX_MOVES = 64


def sample_pcn(
    like: Any,
    prior: Any,
    *,
    draws: int = 1000,
    warmup: int | None = None,
    chains: int = 8,
    thin: int = 1,
    moves: int | None = None,
    beta: float | None = None,
    proposal: str = "auto",
    vectorized: bool = False,
    initial: Any = None,
    keep: Any = None,
    rng: Seed = None,
    progress: bool | None = None,
    executor: Any = None,
) -> Chains:
    """Draw from a posterior with preconditioned Crank-Nicolson chains.

    Warns with a `ConvergenceWarning` if the chains disagree. If Ctrl-C or an error stops the run
    after warm-up, the exception's ``chains`` attribute holds the draws so far.

    Args:
        like: An object from `evidens.likelihoods`, or a function from a ``(dim,)`` array to its
            log likelihood. ``-inf`` rejects a point; NaN and ``+inf`` are errors.
        prior: A `GaussianPrior`, a `GaussianProcessPrior`, or a list of continuous SciPy
            distributions, frozen or of the newer kind, one for each parameter.
        draws: How many to keep from each chain.
        warmup: Steps that each chain takes first, of one move each. By default 100 to 25,500, as
            needed.
        chains: How many chains.
        thin: Steps from one kept draw to the next.
        moves: Proposals in each step after warm-up. By default 1 to 64, as the posterior needs;
            1 with ``proposal="prior"`` or a fixed `beta`.
        beta: The step size, in (0, 1]. By default it is tuned in warm-up.
        proposal: What the chains move about. ``"prior"`` is textbook pCN, ``"laplace"`` a Gaussian
            at each mode, and ``"adaptive"`` a mixture fitted to draws. ``"auto"`` starts from the
            second where it can, and refits if that helps.
        vectorized: Whether `like` takes a ``(chains, dim)`` array and returns a value a row.
        initial: Starting parameters, of shape ``(dim,)`` or ``(chains, dim)``.
        keep: The parameters to store; by default all.
        rng: A seed or a NumPy generator. The draws do not depend on the thread count.
        progress: Whether to show a bar. By default long interactive runs do.
        executor: A ``distributed.Client`` or a `concurrent.futures` executor, which gets one task
            for each chain. The draws are the same as without it.
    """
    draws, chains = check_count(draws, "draws"), check_count(chains, "chains")
    thin = check_count(thin, "thin", maximum=MAX_THIN)
    if moves is not None:
        moves = check_count(moves, "moves", maximum=MAX_THIN // thin)
    if warmup is not None:
        warmup = check_count(warmup, "warmup", minimum=0, maximum=MAX_WARMUP)
    if beta is not None and not 0 < (beta := check_number(beta, "beta")) <= 1:
        raise ValueError(f"beta must be above 0 and at most 1, or None to tune it; got {beta}")
    check_choice(proposal, "proposal", PROPOSALS)
    rotate = may_rotate(proposal, thin * (moves or 1))
    target = Target(like, prior, vectorized, batch=chains, executor=executor, rotate=rotate)
    keep = _check_keep(keep, target.prior.dim)
    width = len(keep) or target.prior.dim
    check_count(chains, "chains", maximum=MAX_STORED_VALUES // 16 // max(target.dim, 8))
    check_storage(chains, draws, width)
    generator = as_generator(rng)

    with progress_bar(progress) as bar:
        given = None if initial is None else _given_starts(target, initial, chains)
        budget = np.inf if warmup is None else warmup * chains
        first = first_fit(target, proposal, given and given[0], budget, generator)
        white, values = given or draw_starts(target, first.mixture, chains, generator)
        walkers = start(first.mixture, white, values, generator)
        sampler = Sampler(target, first.mixture, beta or 1.0, walkers)
        most = moves or (1 if beta or proposal == "prior" else _most_moves(target))
        name, needed = warm_up(sampler, first, warmup, beta is None, most, generator, bar)
        run = Run(
            np.empty((chains, 0, width)),
            np.empty((chains, 0)),
            accepted=np.zeros(chains, np.int64),
            thin=thin,
            moves=moves or needed,
            keep=keep,
            warmup=sampler.walkers.step,
            proposal=name,
            mixture=sampler.mixture,
            beta=sampler.beta,
            short_moves=sampler.short_moves,
            walkers=sampler.walkers,
        )
        result = Chains(run, target.prior, like, bool(vectorized), _bounds(target.prior, keep))
        result._add_draws(target, draws, bar)
    result._warn_unless_converged()
    return result


def _most_moves(target: Target) -> int:
    """Fewer in high dimension, where a move is dear and a run should not take hours unasked."""
    return max(1, min(MAX_MOVES, 256 * MAX_MOVES // target.dim))


def _check_keep(keep: Any, dim: int) -> tuple[int, ...]:
    """Distinct indices from 0; empty for all."""
    if keep is None:
        return ()
    indices = np.arange(dim)[keep] if isinstance(keep, slice) else np.atleast_1d(keep)
    if indices.ndim != 1 or indices.size == 0:
        raise ValueError("keep must list at least one parameter, or be None for all")
    if indices.dtype.kind not in "iu":
        raise TypeError(f"keep must list parameters by their integer positions; got {keep!r:.80}")
    if indices.min() < -dim or indices.max() >= dim:
        raise ValueError(f"keep must list positions below {dim}, the number of parameters")
    positions = tuple((indices.astype(np.int64) % dim).tolist())
    if len(set(positions)) < len(positions):
        raise ValueError("keep lists a parameter twice; list each once")
    return positions


def _given_starts(target: Target, initial: Any, chains: int) -> tuple[Floats, Floats]:
    """Each chain's start in white coordinates, and its log likelihood."""
    points, dim = np.atleast_1d(finite_floats(initial, "initial")), target.prior.dim
    if dim == 1 and points.shape == (chains,):
        points = points[:, None]
    if points.shape not in ((dim,), (chains, dim)):
        raise ValueError(
            f"initial must have shape ({dim},) or ({chains}, {dim}); got {points.shape}"
        )
    points = np.atleast_2d(points)
    white = target.to_white(points)
    values = target.log_likelihood(white)
    if values.min() == -np.inf:
        raise ValueError(
            f"the log likelihood is -inf at initial point {show(points[values.argmin()])}; "
            "start where the data are possible, or leave initial out"
        )
    rows = np.arange(chains) % len(points)
    return white[rows], values[rows]


def _bounds(prior: Prior, keep: tuple[int, ...]) -> dict[int, Any]:
    indices = () if isinstance(prior, NormalPrior) else keep or range(prior.dim)
    return {i: support for i in indices if (support := prior.support(i))}
