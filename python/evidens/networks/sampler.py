"""Runs chains over graphs, steering their proposals, until they agree on every edge."""

from dataclasses import replace

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from .graphs import Graph
from .likelihood import Likelihood
from .prior import GraphPrior

_CHAINS = 16
#: The likely parents of a node, whose subsets are scored ahead of each round.
_CANDIDATES = 12


def sample_edges(
    likelihood: Likelihood,
    prior: GraphPrior,
    target_error: float,
    max_steps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Edge frequencies and their standard errors, from the spread between the chains.

    Two short rounds are warm-up, and each later one is half as long as all before it.
    """
    starts = [_rival_mode(likelihood, prior, rng) for _ in range(_CHAINS)]
    sampler = primitives("networks").Sampler(prior.model(likelihood), starts)
    frequencies = np.zeros((_CHAINS, *prior.edges.shape))
    for chain, graph in zip(frequencies, starts, strict=True):
        for child, parents in enumerate(graph):
            chain[parents, child] = 1

    def run(steps: int, share: float) -> None:
        guide = _nearby(frequencies, prior), _affinity(frequencies)
        found = sampler.run(steps, *guide, _seed(rng)).reshape(frequencies.shape)
        frequencies[:] = (1 - share) * frequencies + share * found

    left = max_steps // _CHAINS
    warmup = max(min(300 * len(prior.edges), left // 16), 1)
    for _ in range(2):
        run(warmup, 0.75)  # the rest keeps the starts' edges among the candidates
    kept, left, steps = 0, left - 2 * warmup, 4 * warmup
    while True:
        run(steps, steps / (kept + steps))
        kept, left = kept + steps, left - steps
        error = frequencies.std(axis=0, ddof=1) / np.sqrt(_CHAINS)
        if error.max() <= target_error or left <= 0:
            return frequencies.mean(axis=0), error
        steps = min(max(kept // 2, 1), left)


def _rival_mode(likelihood: Likelihood, prior: GraphPrior, rng: np.random.Generator) -> Graph:
    """A good graph once each pair's log weight has had noise added.

    Modes within a few nats of the best take turns to win, so the proposals learn of them all.
    The noise is symmetric, to keep equivalent graphs tied.
    """
    noise = np.triu(rng.normal(size=prior.edges.shape))
    model = replace(prior, edges=prior.edges + noise + noise.T).model(likelihood)
    return primitives("networks").local_search(model, 0, _seed(rng))


def _nearby(frequencies: Floats, prior: GraphPrior) -> Graph:
    """For each node: its parents in any chain, then its other neighbours, then theirs."""
    edges = frequencies.mean(axis=0)
    joined = edges + edges.T
    # Eighths add up exactly, so the product is the same however BLAS shares it among threads.
    strong = np.round(8 * joined**2) / 8
    closeness = 2 * frequencies.max(axis=0).T ** 2 + joined / 2 + strong @ strong / 10
    np.fill_diagonal(closeness, 0)
    closeness[prior.edges == -np.inf] = 0
    nearest = np.argsort(-closeness, kind="stable")[:, :_CANDIDATES]
    return [
        sorted(nodes[row[nodes] > 0.01].tolist())
        for nodes, row in zip(nearest, closeness, strict=True)
    ]


def _affinity(frequencies: Floats) -> Floats:
    """Highest for the pairs that the chains disagree on, and above zero for any likely edge."""
    edges, spread = frequencies.mean(axis=0), frequencies.var(axis=0)
    affinity = spread / max(spread.max(), 1e-9) + edges**2 / 50
    return affinity + affinity.T


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
