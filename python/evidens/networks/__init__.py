"""Bayesian networks: exact scores, structure search and posterior edge probabilities."""

from ._search import Network, search
from .edges import EdgeProbabilities, edge_probabilities
from .graphs import EquivalenceClass
from .scores import node_scores, score

__all__ = [
    "EdgeProbabilities",
    "EquivalenceClass",
    "Network",
    "edge_probabilities",
    "node_scores",
    "score",
    "search",
]
