"""Priors over graphs, and constraints on them: both are products over families."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.checks import check_choice, check_count, check_level
from .._support.types import Floats
from .graphs import Graph, read_edges, refuse_cycle
from .likelihood import Likelihood
from .table import Table


@dataclass(frozen=True)
class GraphPrior:
    """Log weights, relative to the graph with no edges."""

    #: Of each edge, as [child, parent]; -inf forbids it.
    edges: Floats
    #: Of a family with 0, 1, ... parents, up to the most allowed.
    sizes: Floats
    required: Graph

    @property
    def max_parents(self) -> int:
        return len(self.sizes) - 1

    def by_node(self, graph: Graph) -> Floats:
        terms = self.sizes[[len(parents) for parents in graph]]
        children = [child for child, parents in enumerate(graph) for _ in parents]
        np.add.at(terms, children, self.edges[children, [p for parents in graph for p in parents]])
        return terms

    def model(self, likelihood: Likelihood) -> Any:
        """The backend's object for the posterior."""
        return primitives("networks").Model(
            likelihood.columns, self.edges, self.sizes, self.required
        )


def read_prior(table: Table, graph_prior: Any) -> GraphPrior:
    """A user's `graph_prior`, with no constraints."""
    return GraphPrior(*_log_weights(graph_prior, table), [[] for _ in table.names])


def constrained(
    prior: GraphPrior,
    table: Table,
    likelihood: Likelihood,
    max_parents: Any,
    required: Any,
    forbidden: Any,
) -> GraphPrior:
    """The prior under a user's constraints, and those that the score needs to make sense."""
    edges, needed = prior.edges.copy(), [[*parents] for parents in prior.required]
    banned = set() if forbidden is None else set(read_edges(forbidden, table, "forbidden"))
    for parent, child in banned:
        edges[child, parent] = -np.inf
    if isolated := list(likelihood.isolated):
        edges[isolated] = edges[:, isolated] = -np.inf
    if required is not None:
        for parent, child in sorted(set(read_edges(required, table, "required"))):
            if (parent, child) in banned:
                raise ValueError(
                    f"the edge {table.names[parent], table.names[child]} is both required and "
                    "forbidden; drop it from one"
                )
            needed[child].append(parent)
            edges[child, parent] = prior.edges[child, parent]
        refuse_cycle(needed, table, "required")
    fullest = max(needed, key=len)
    if max_parents is None:
        max_parents = max(likelihood.most_parents, len(fullest))
    elif len(fullest) > check_count(max_parents, "max_parents", minimum=0):
        raise ValueError(
            f"required gives {table.names[needed.index(fullest)]!r} more parents than "
            f"max_parents={max_parents}; raise it, or require fewer edges"
        )
    return GraphPrior(edges, prior.sizes[: max_parents + 1], needed)


def _log_weights(graph_prior: Any, table: Table) -> tuple[Floats, Floats]:
    count = len(table.names)
    edges, sizes = np.zeros((count, count)), np.zeros(count)
    if isinstance(graph_prior, str):
        if check_choice(graph_prior, "graph_prior", ["uniform", "fair"]) == "fair":
            sizes -= [math.log(math.comb(count - 1, size)) for size in range(count)]
    elif isinstance(graph_prior, Mapping):
        pairs = read_edges(graph_prior.keys(), table, "graph_prior")
        for (parent, child), (edge, probability) in zip(pairs, graph_prior.items(), strict=True):
            if parent == child:
                raise ValueError(f"graph_prior has {edge}, but no column is its own parent")
            edges[child, parent] = _log_odds(probability, f"graph_prior[{edge}]")
    elif graph_prior is not None:
        edges += _log_odds(graph_prior, "graph_prior")
    return edges, sizes


def _log_odds(probability: Any, name: str) -> float:
    probability = check_level(probability, name)
    return math.log(probability) - math.log1p(-probability)
