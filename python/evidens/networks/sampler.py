"""Runs tempered chains over graphs until they agree on every edge."""

from dataclasses import replace

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .graphs import Graph
from .likelihood import Likelihood
from .prior import GraphPrior

#: Past this many columns, hot graphs are too dense to trade places with cold ones.
_MAX_TEMPERED = 50
#: Chains and their rungs, with tempering and without.
_TEMPERED, _UNTEMPERED = (8, 6), (32, 1)


def sample_edges(
    likelihood: Likelihood,
    prior: GraphPrior,
    target_error: float,
    max_steps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Edge frequencies and their standard errors, from the spread between independent chains.

    The first round is warm-up, and each later one is half as long as all before it.
    """
    backend, model, columns = primitives("networks"), prior.model(likelihood), len(prior.edges)
    chains, rungs = _TEMPERED if columns <= _MAX_TEMPERED else _UNTEMPERED
    # The spread of the score grows as the root of the columns, and the rungs must overlap.
    powers = np.exp(-1.35 / np.sqrt(columns) * np.arange(rungs)).tolist()
    starts = [_rival_mode(likelihood, prior, rng) for _ in range(chains)]
    graphs = [start for start in starts for _ in range(rungs)]

    def run(steps: int, edges: Floats) -> Floats:
        found, graphs[:] = backend.sample_edges(
            model, powers, _nearby(edges), graphs, steps, _seed(rng)
        )
        return found.reshape(chains, columns, columns)

    edges = np.zeros((columns, columns))
    for graph in starts:
        for child, parents in enumerate(graph):
            edges[parents, child] += 1 / chains
    left = max_steps // len(graphs)
    steps = max(min(2_000 * columns, left // 16), 1)
    edges = run(steps, edges).mean(axis=0)
    total, kept, left, steps = np.zeros((chains, columns, columns)), 0, left - steps, 4 * steps
    while True:
        total += steps * run(steps, edges)
        kept, left = kept + steps, left - steps
        edges = total.mean(axis=0) / kept
        error = total.std(axis=0, ddof=1) / (kept * np.sqrt(chains))
        if error.max() <= target_error or left <= 0:
            return edges, error
        steps = min(max(kept // 2, 1), left)


def _rival_mode(likelihood: Likelihood, prior: GraphPrior, rng: np.random.Generator) -> Graph:
    """The best graph once each pair's log weight has had noise added.

    Modes within a few nats of the best take turns to win, so chains that cannot cross between
    them disagree, and the error shows it. The noise is symmetric, to keep equivalent graphs tied.
    """
    restarts = 2 if len(prior.edges) <= 150 else 0
    noise = np.triu(rng.normal(size=prior.edges.shape))
    model = replace(prior, edges=prior.edges + noise + noise.T).model(likelihood)
    return primitives("networks").local_search(model, restarts, _seed(rng))


def _nearby(edges: Floats) -> Graph:
    """For each node, those often joined to it or to a likely neighbour of it."""
    joined = edges + edges.T
    likely = (joined > 0.5).astype(np.float64)
    near = (joined > 0.03) | (likely @ likely > 0)
    np.fill_diagonal(near, False)
    return [np.flatnonzero(row).tolist() for row in near]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
