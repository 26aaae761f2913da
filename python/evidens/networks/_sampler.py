"""Runs tempered chains over graphs until they agree on every edge."""

from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from . import _effort
from ._graphs import Graph

CHAINS = 8
#: Past this many columns, hot graphs are too dense to trade places with cold ones.
_MAX_TEMPERED = 50
_RUNGS = 6


def sample_edges(
    model: Any, columns: int, target_error: float, max_steps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Edge frequencies and their standard errors, from the spread between independent chains.

    Every chain starts at the best graph that a search finds. The first round is warm-up, and each
    later one is half as long as all before it.
    """
    backend = primitives("networks")
    rungs = _RUNGS if columns <= _MAX_TEMPERED else 1
    # The spread of the score grows as the root of the columns, and the rungs must overlap.
    powers = np.exp(-1.35 / np.sqrt(columns) * np.arange(rungs)).tolist()
    start = backend.local_search(model, _effort.default_restarts(columns), _seed(rng))
    graphs = [start] * (CHAINS * rungs)

    def run(steps: int, edges: Floats) -> Floats:
        found, graphs[:] = backend.sample_edges(
            model, powers, _nearby(edges), graphs, steps, _seed(rng)
        )
        return found.reshape(CHAINS, columns, columns)

    edges = np.zeros((columns, columns))
    for child, parents in enumerate(start):
        edges[parents, child] = 1
    left = max_steps // len(graphs)
    steps = max(min(2_000 * columns, left // 16), 1)
    edges = run(steps, edges).mean(axis=0)
    total, kept, left, steps = np.zeros((CHAINS, columns, columns)), 0, left - steps, 4 * steps
    while True:
        total += steps * run(steps, edges)
        kept, left = kept + steps, left - steps
        edges = total.mean(axis=0) / kept
        error = total.std(axis=0, ddof=1) / (kept * np.sqrt(CHAINS))
        if error.max() <= target_error or left <= 0:
            return edges, error
        steps = min(max(kept // 2, 1), left)


def _nearby(edges: Floats) -> Graph:
    """For each node, those often joined to it or to a likely neighbour of it."""
    joined = edges + edges.T
    likely = (joined > 0.5).astype(np.float64)
    near = (joined > 0.03) | (likely @ likely > 0)
    np.fill_diagonal(near, False)
    return [np.flatnonzero(row).tolist() for row in near]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
