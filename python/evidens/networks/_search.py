"""The search for the highest-scoring graph."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .._support.backend import primitives
from .._support.checks import check_choice, check_count
from .._support.display import html_columns
from .._support.randomness import as_generator
from .._support.types import Seed
from . import effort
from .graphs import Edge, EquivalenceClass, abridged, digraph, equivalence_class
from .likelihood import likelihood
from .prior import constrained, read_prior
from .scores import PriorChoice
from .table import Name, Table


@dataclass(frozen=True, repr=False)
class Network:
    """The graph that a search found. `bayes_factor` and `model_probabilities` take it as it is.

    Attributes:
        parents: ``{column: [its parents]}``, for every column.
        log_score: `log_evidence` plus the graph's log prior weight: what the search maximised.
        log_evidence: The exact log marginal likelihood of the table under this graph.
        is_optimal: Whether the search proved that no allowed graph scores higher.
        score: The score used: ``"bge"``, ``"bdeu"`` or ``"nig"``.
    """

    parents: dict[Name, list[Name]]
    log_score: float
    log_evidence: float
    is_optimal: bool
    score: str

    @property
    def edges(self) -> list[Edge]:
        """The (parent, child) pairs."""
        return [(parent, child) for child, parents in self.parents.items() for parent in parents]

    def cpdag(self) -> EquivalenceClass:
        """The graph's equivalence class: which edges the data can orient, and which they cannot."""
        return equivalence_class(self.parents)

    def to_networkx(self) -> Any:
        """The graph as a ``networkx.DiGraph``."""
        return digraph(self.parents, self.edges)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.network`; returns the axes."""
        from .. import plot

        return plot.network(self, ax, **options)

    def _repr_html_(self) -> str:
        title = f"Network, {self.score} log score {self.log_score:.3f}"
        columns = {"column": list(self.parents), "parents": list(self.parents.values())}
        return html_columns(title + ", optimal" * self.is_optimal, columns)

    def __repr__(self) -> str:
        edges = abridged([f"{parent} -> {child}" for parent, child in self.edges])
        return (
            f"Network({edges}; score={self.score!r}, log_score={self.log_score:.3f}, "
            f"is_optimal={self.is_optimal})"
        )


def search(
    table: Any,
    *,
    score: str = "auto",
    method: str = "auto",
    max_parents: int | None = None,
    rng: Seed = None,
    graph_prior: PriorChoice = None,
    required: Iterable[Edge] | None = None,
    forbidden: Iterable[Edge] | None = None,
    restarts: int | None = None,
    **hyperparameters: Any,
) -> Network:
    """Find the acyclic graph over a table's columns with the highest score.

    Args:
        table: A pandas, polars or Arrow frame, or a dict of columns, with no missing values.
        score: As in `score`.
        method: ``"exact"`` is dynamic programming, for up to 25 columns. ``"greedy"`` is one tabu
            search, with moves that reorder the nodes. ``"auto"`` is exact where that is quick, as
            far as 20 columns, and otherwise the greedy search with restarts.
        max_parents: The most parents of any column. By default there is no limit, but where
            ``score="auto"`` chooses BDeu it allows about as many combinations of parents'
            categories as rows, and at least four parents.
        rng: A seed or a generator. One seed gives one graph, at any number of threads.
        graph_prior: As in `score`.
        required: (parent, child) edges that the graph must have.
        forbidden: (parent, child) edges that it must not have.
        restarts: Restart the greedy search from shaken copies of the best graph until this many
            in a row gain less than 1. Giving it makes ``"auto"`` use that search.
        **hyperparameters: As in `score`.
    """
    check_choice(method, "method", ["auto", "exact", "greedy"])
    if restarts is not None:
        restarts = check_count(restarts, "restarts", minimum=0, maximum=10**9)
        if method == "exact":
            raise ValueError("restarts does not apply to method='exact'; leave one of them out")
    generator = as_generator(rng)
    data = Table(table)
    if method == "exact":
        effort.refuse_past(effort.MAX_EXACT_SEARCH, data, method, "use method='auto'")
    prior, columns = read_prior(data, graph_prior), likelihood(data, score, hyperparameters)
    prior = constrained(prior, data, columns, max_parents, required, forbidden)

    if method == "auto" and restarts is None:
        if effort.exact_is_quick(data, columns, prior, edges=False):
            method = "exact"
        restarts = effort.default_restarts(len(data.names))
    backend, model = primitives("networks"), prior.model(columns)
    if method == "exact":
        graph = backend.exact_search(model)
    else:
        graph = backend.local_search(model, restarts or 0, int(generator.integers(2**63)))

    evidence, names = columns.by_node(graph), data.names
    return Network(
        parents={names[child]: [names[p] for p in parents] for child, parents in enumerate(graph)},
        log_score=math.fsum(evidence + prior.by_node(graph)),
        log_evidence=math.fsum(evidence),
        is_optimal=method == "exact",
        score=columns.name,
    )
