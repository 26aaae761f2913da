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
        edges = self.edges
        if isolated := list(likelihood.isolated):
            edges = edges.copy()
            edges[isolated] = edges[:, isolated] = -np.inf
            for child, parents in enumerate(self.required):
                edges[child, parents] = self.edges[child, parents]
        return primitives("networks").Model(likelihood.columns, edges, self.sizes, self.required)


def read_prior(
    table: Table,
    graph_prior: Any,
    max_parents: Any = None,
    required: Any = None,
    forbidden: Any = None,
) -> GraphPrior:
    count = len(table.names)
    edges, sizes = _log_weights(graph_prior, table)
    if max_parents is not None:
        sizes = sizes[: check_count(max_parents, "max_parents", minimum=0) + 1]
    if forbidden is not None:
        for parent, child in read_edges(forbidden, table, "forbidden"):
            edges[child, parent] = -np.inf
    prior = GraphPrior(edges, sizes, [[] for _ in range(count)])
    if required is not None:
        _require(prior, required, table)
    return prior


def _require(prior: GraphPrior, required: Any, table: Table) -> None:
    for parent, child in sorted(set(read_edges(required, table, "required"))):
        edge = table.names[parent], table.names[child]
        if prior.edges[child, parent] == -np.inf:
            raise ValueError(f"the edge {edge} is both required and forbidden; drop it from one")
        prior.required[child].append(parent)
        if len(prior.required[child]) > prior.max_parents and parent != child:
            raise ValueError(
                f"required gives {edge[1]!r} more parents than max_parents={prior.max_parents}; "
                "raise it, or require fewer edges"
            )
    refuse_cycle(prior.required, table, "required")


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
