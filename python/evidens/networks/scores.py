"""The score of a given graph."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from .graphs import Edge, read_parents
from .likelihood import likelihood
from .prior import read_prior
from .table import Name, Table

PriorChoice: TypeAlias = str | float | Mapping[Edge, float] | None


def score(
    table: Any,
    parents: Mapping[Name, Iterable[Name]],
    *,
    score: str = "auto",
    graph_prior: PriorChoice = None,
    **hyperparameters: Any,
) -> float:
    """The log marginal likelihood of a table under a graph, plus the graph's log prior weight.

    Args:
        table: A pandas, polars or Arrow frame, or a dict of columns, with no missing values.
        parents: ``{column: [its parents]}``. A column left out has none.
        score: ``"bdeu"`` for categories; ``"bge"`` or ``"nig"`` for Gaussian columns. ``"auto"``
            is BDeu if every column holds labels or a few whole numbers, else BGe, with
            ``scale="std"`` if some column's spread is far from the unit that its prior assumes.
        graph_prior: ``None`` or ``"uniform"`` weighs all graphs alike. A probability q multiplies
            a graph's weight by q / (1 - q) for each edge; ``{(parent, child): q}`` does so for the
            edges listed. ``"fair"`` divides it by the number of parent sets of each node's size.
            The graph with no edges has weight 1.
        **hyperparameters: For BDeu, ``iss=1`` and ``levels``, which maps columns to their lists or
            numbers of categories. For BGe, ``iss_mu=1``, ``iss_w`` (columns + 2), ``nu`` (the
            column means) and ``scale=1``, the unit of each column in the prior, or ``"std"``. For
            NIG, ``shape=1``, ``rate=0.5``, ``coefficient_variance=1``, ``iss_mu=1``, ``nu`` and
            ``scale="std"``.

    Returns:
        The log score. With no graph prior it is the log evidence, as `bayes_factor` takes it.

    Raises:
        ValueError: For a cycle, an unknown column or a missing value.
    """
    terms = node_scores(table, parents, score=score, graph_prior=graph_prior, **hyperparameters)
    return math.fsum(terms.values())


def node_scores(
    table: Any,
    parents: Mapping[Name, Iterable[Name]],
    *,
    score: str = "auto",
    graph_prior: PriorChoice = None,
    **hyperparameters: Any,
) -> dict[Name, float]:
    """Each column's term of `score`, which takes the same arguments."""
    data = Table(table)
    graph = read_parents(parents, data)
    terms = 0.0 if graph_prior is None else read_prior(data, graph_prior).by_node(graph)
    scores = terms + likelihood(data, score, hyperparameters).by_node(graph)
    return dict(zip(data.names, scores.tolist(), strict=True))
