"""Bayesian networks: exact scores, structure search and posterior edge probabilities."""

from ._edges import EdgeProbabilities, edge_probabilities
from ._graphs import EquivalenceClass
from ._scores import node_scores, score
from ._search import Network, search

__all__ = [
    "EdgeProbabilities",
    "EquivalenceClass",
    "Network",
    "edge_probabilities",
    "node_scores",
    "score",
    "search",
]
