"""The draws of a run so far, with what it takes to continue it."""

import os
import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._support.arrays import finite_floats, read_only
from .._support.checks import check_choice, check_count, check_positive
from .._support.progress import Progress
from .._support.types import Floats
from .mixture import Mixture
from .prior_base import MAX_STORED_VALUES
from .proposals import PROPOSALS
from .step import Sampler
from .walkers import Trace, Walkers

#: Draws are made in blocks of about this length. An interruption loses only the block under way.
BLOCK_SECONDS, REMOTE_BLOCK_SECONDS = 0.1, 2.0
MAX_THIN = 1 << 31


def check_storage(chains: int, draws: int, width: int) -> None:
    """Refuse a run whose draws would pass the limit, or not fit in this machine's memory."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else 0
    limit = min(MAX_STORED_VALUES, memory // 8 or MAX_STORED_VALUES)
    if (values := chains * draws * (width + 1)) > limit:
        raise ValueError(
            f"{chains:,} chains of {draws:,} draws of {width:,} parameters take "
            f"{values / 2**27:,.1f} GiB, past the limit of {limit / 2**27:.1f} GiB. Ask for fewer "
            "draws with a larger thin, or list the parameters you need in keep."
        )


@dataclass(frozen=True)
class Run:
    """Stored draws, and the proposal and state that follow the last of them."""

    draws: Floats
    log_likelihood: Floats
    #: Proposals accepted in each chain since warm-up.
    accepted: Any
    thin: int
    #: Proposals in each step.
    moves: int
    keep: tuple[int, ...]
    warmup: int
    proposal: str
    mixture: Mixture
    beta: float
    short_moves: bool
    walkers: Walkers

    def extended(
        self, sampler: Sampler, more: int, progress: Progress
    ) -> tuple[Self, BaseException | None]:
        """The run with `more` draws; or with fewer, and the exception that stopped it."""
        chains, done, width = self.draws.shape
        total = done + more
        draws, values = np.empty((chains, total, width)), np.empty((chains, total))
        draws[:, :done], values[:, :done] = self.draws, self.log_likelihood
        is_local = sampler.target.runner is sampler.target.model
        seconds = BLOCK_SECONDS if is_local else REMOTE_BLOCK_SECONDS
        walkers, accepted, block, failure = self.walkers, self.accepted, 1, None
        stride = self.thin * self.moves
        progress.restart(more * stride, "sampling")
        try:
            while done < total:
                end, began = min(done + block, total), time.perf_counter()
                trace = Trace(draws[:, done:end], values[:, done:end], stride, False, self.keep)
                sampler.advance((end - done) * stride, trace)
                progress.update((end - done) * stride)
                # One statement, so that Ctrl-C cannot leave the three out of step.
                done, walkers, accepted = end, sampler.walkers, accepted + sampler.walkers.accepted
                block = max(1, int(block * seconds / (time.perf_counter() - began + 1e-5)))
        except BaseException as error:
            failure = error
        draws, values = read_only(draws)[:, :done], read_only(values)[:, :done]
        changes = {"draws": draws, "log_likelihood": values, "accepted": accepted}
        return replace(self, walkers=walkers, **changes), failure

    def state(self) -> dict[str, Any]:
        """Entries for a saved file."""
        state = {k: v for k, v in vars(self).items() if k not in ("mixture", "walkers", "keep")}
        state |= {"keep": np.array(self.keep, np.int64), **self.mixture.state()}
        return state | {name: getattr(self.walkers, name) for name in ("frames", "keys")}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The run among a saved file's entries."""
        draws, frames = np.asarray(state["draws"], float), np.asarray(state["frames"], float)
        values = finite_floats(state["log_likelihood"], "log_likelihood", ndim=2)
        keys, accepted = state["keys"].astype(np.uint64), state["accepted"].astype(np.int64)
        keep, mixture = tuple(state["keep"].tolist()), Mixture.from_state(state, frames.shape[-1])
        chains, count, width = draws.shape
        if (
            values.shape != (chains, count)
            or not keys.shape == accepted.shape == (chains,)
            or frames.shape != (chains, len(mixture.shapes) + 1, mixture.dim)
            or len(keep) not in (0, width)
            or draws.size == 0
        ):
            raise ValueError("the saved chains' arrays do not fit together")
        thin = check_count(state["thin"], "thin", maximum=MAX_THIN)
        moves = check_count(state.get("moves", 1), "moves", maximum=MAX_THIN)
        warmup = check_count(state["warmup"], "warmup", minimum=0)
        made = warmup + count * thin * moves
        walkers = Walkers(frames, values[:, -1].copy(), accepted, keys, made)
        proposal = check_choice(state["proposal"], "proposal", PROPOSALS)
        beta = min(check_positive(state["beta"], "beta"), 1.0)
        short = bool(state.get("short_moves", False))
        stored = (read_only(draws.view()), values, accepted)
        return cls(*stored, thin, moves, keep, warmup, proposal, mixture, beta, short, walkers)
