"""Noticing when BDeu's posterior lies in graphs that no sampler reaches.

Once most rows have a combination of parents' categories to themselves, BDeu stops charging for
parents. Far poorer families lie between those and the ordinary ones, so chains do not cross.
"""

import math

import numpy as np

from .._support.types import Floats
from .graphs import Graph
from .likelihood import Likelihood
from .prior import GraphPrior

#: Overfitted families count unless all together have less than exp(-this) of the best one's weight.
_NEGLIGIBLE = 3


def overfitted_nodes(likelihood: Likelihood, prior: GraphPrior, edges: Floats) -> list[int]:
    """The nodes whose overfitted families may rival their best ordinary one.

    Each kind is searched among the nodes that the edge probabilities put nearest. The best
    overfitted family then stands for all of them, which errs on the side of a warning.
    """
    most = max(likelihood.supported_parents, *map(len, prior.required))
    if prior.max_parents <= most:
        return []
    closeness = edges + edges.T + edges @ edges.T  # parents, children and their other parents
    choices = [
        [u for u in np.argsort(-row).tolist() if u not in (v, *given) and weights[u] > -np.inf]
        for v, (row, given, weights) in enumerate(
            zip(closeness, prior.required, prior.edges, strict=True)
        )
    ]
    nearest = [nodes[: 2 * most + 4] for nodes in choices]
    blankets = [[u for u in nodes if closeness[v, u] > 0.5] for v, nodes in enumerate(choices)]
    ordinary, sparse = _climb(likelihood, prior, blankets, nearest, range(most + 1))
    sizes = range(most + 1, prior.max_parents + 1)
    dense = np.maximum(
        _climb(likelihood, prior, nearest, nearest, sizes)[1],
        _climb(likelihood, prior, choices, [], sizes)[1],  # repeated rows favour the fullest
    )
    gaps = dense - sparse - prior.by_node(ordinary)
    return [
        node
        for node, free in enumerate(choices)
        if gaps[node] + _log_prior_mass(prior, node, free, sizes) > -_NEGLIGIBLE
    ]


def _climb(
    likelihood: Likelihood, prior: GraphPrior, starts: Graph, choices: Graph, sizes: range
) -> tuple[Graph, Floats]:
    """Each node's parents and likelihood after two rounds of toggling its choices, last first."""
    graph = [sorted((a + b)[: sizes[-1]]) for a, b in zip(prior.required, starts, strict=True)]
    best = likelihood.by_node(graph)
    for turn in 2 * [*reversed(range(max(map(len, choices), default=0)))]:
        trials = [sorted({*a} ^ {*b[turn : turn + 1]}) for a, b in zip(graph, choices, strict=True)]
        scores = likelihood.by_node(trials)
        for node in np.flatnonzero(scores >= best):
            if len(trials[node]) in sizes:
                graph[node], best[node] = trials[node], scores[node]
    return graph, best


def _log_prior_mass(prior: GraphPrior, node: int, free: list[int], sizes: range) -> float:
    """About the total prior weight of a node's families of these sizes."""
    given, weights = prior.required[node], prior.edges[node]
    each = weights[free].sum() / max(len(free), 1)
    terms = [
        math.log(ways) + prior.sizes[size] + (size - len(given)) * each
        for size in sizes
        if (ways := math.comb(len(free), size - len(given)))
    ]
    return float(np.logaddexp.reduce(terms) + weights[given].sum())
