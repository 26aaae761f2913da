"""Posterior probabilities of edges, averaged over all graphs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.arrays import read_only
from .._support.backend import primitives
from .._support.checks import check_choice, check_count, check_number, check_positive
from .._support.errors import ConvergenceWarning, warn
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from . import effort
from .graphs import Edge, abridged, digraph
from .likelihood import likelihood
from .overfit import overfitted_nodes
from .prior import constrained, read_prior
from .sampler import sample_edges
from .scores import PriorChoice
from .table import Name, Table


@dataclass(frozen=True, repr=False, eq=False)
class EdgeProbabilities:
    """The posterior probability of each directed edge: ``result[parent, child]``, by name.

    Attributes:
        nodes: The columns, in the order of the matrices' axes.
        matrix: The probabilities, indexed by [parent, child].
        error: One standard error of each entry; zero if `is_exact`.
        is_exact: Whether all graphs were summed, rather than sampled.
        converged: Whether every error is within the target, with no sign of graphs out of reach.
    """

    nodes: tuple[Name, ...]
    matrix: Floats
    error: Floats
    is_exact: bool
    converged: bool

    def __getitem__(self, edge: Edge) -> float:
        if not isinstance(edge, tuple) or len(edge) != 2 or any(n not in self.nodes for n in edge):
            raise KeyError(f"{edge!r} is not a (parent, child) pair of the table's columns")
        return float(self.matrix[self.nodes.index(edge[0]), self.nodes.index(edge[1])])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    @property
    def adjacency(self) -> Floats:
        """The probability that each pair of columns is joined, in either direction."""
        return np.minimum(self.matrix + self.matrix.T, 1.0)

    def edges(self, threshold: float = 0.5) -> dict[Edge, float]:
        """The (parent, child) edges more probable than `threshold`, most probable first."""
        found = np.argwhere(self.matrix > check_number(threshold, "threshold")).tolist()
        found.sort(key=lambda pair: -self.matrix[pair[0], pair[1]])
        return {
            (self.nodes[a], self.nodes[b]): float(self.matrix[a, b]) for a, b in found if a != b
        }

    def to_networkx(self, threshold: float = 0.5) -> Any:
        """`edges` as a ``networkx.DiGraph``, each with the attribute ``probability``."""
        edges = self.edges(threshold).items()
        return digraph(self.nodes, [(*edge, {"probability": value}) for edge, value in edges])

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.network`; returns the axes."""
        from .. import plot

        return plot.network(self, ax, **options)

    def __repr__(self) -> str:
        edges = abridged([f"{a} -> {b} {value:.2f}" for (a, b), value in self.edges(0.25).items()])
        accuracy = "exact" if self.is_exact else f"largest error {self.error.max():.2g}"
        return (
            f"EdgeProbabilities({edges}; {accuracy}{'' if self.converged else ', not converged'})"
        )


def edge_probabilities(
    table: Any,
    *,
    score: str = "auto",
    method: str = "auto",
    max_parents: int | None = None,
    rng: Seed = None,
    graph_prior: PriorChoice = None,
    required: Iterable[Edge] | None = None,
    forbidden: Iterable[Edge] | None = None,
    target_error: float = 0.02,
    max_steps: int | None = None,
    **hyperparameters: Any,
) -> EdgeProbabilities:
    """The posterior probability of each edge, over all acyclic graphs on a table's columns.

    Each graph has the weight that `graph_prior` gives it, however many orderings it has.

    Args:
        table: A pandas, polars or Arrow frame, or a dict of columns, with no missing values.
        score: As in `score`.
        method: ``"exact"`` sums over all graphs, for up to 22 columns. ``"mcmc"`` samples them, for
            up to 500. ``"auto"`` is exact where that is affordable, as far as 20 columns.
        max_parents: As in `search`.
        rng: A seed or a generator. One seed gives one result, at any number of threads.
        graph_prior: As in `score`.
        required: As in `search`.
        forbidden: As in `search`.
        target_error: Sampling stops once no edge has a larger standard error.
        max_steps: The most proposals over all chains. The default, 1e8, is a minute or two of
            one core.
        **hyperparameters: As in `score`.

    Warns:
        ConvergenceWarning: If `max_steps` runs out before `target_error` is met, or if BDeu
            may favour overfitted graphs, which sampling does not reach.
    """
    check_choice(method, "method", ["auto", "exact", "mcmc"])
    target_error = check_positive(target_error, "target_error")
    if max_steps is not None:
        max_steps = check_count(max_steps, "max_steps", minimum=1_000, maximum=10**15)
        if method == "exact":
            raise ValueError("max_steps does not apply to method='exact'; leave one of them out")
    generator = as_generator(rng)
    data = Table(table)
    if method == "exact":
        effort.refuse_past(effort.MAX_EXACT_EDGES, data, method, "use method='mcmc'")
    effort.refuse_past(effort.MAX_SAMPLED_EDGES, data, "mcmc", "select fewer, or use search")
    prior, columns = read_prior(data, graph_prior), likelihood(data, score, hyperparameters)
    prior = constrained(prior, data, columns, max_parents, required, forbidden)

    count = len(data.names)
    is_exact = method == "exact" or (
        method == "auto" and effort.exact_is_quick(data, columns, prior, edges=True)
    )
    if is_exact:
        sums = primitives("networks").exact_edge_probabilities(prior.model(columns))
        matrix, error = np.reshape(sums, (count, count)).clip(0, 1), np.zeros((count, count))
    else:
        max_steps = max_steps or effort.default_steps()
        matrix, error = sample_edges(columns, prior, target_error, max_steps, generator)
    converged = bool(error.max() <= target_error)
    if not is_exact and (overfitted := overfitted_nodes(columns, prior, matrix)):
        converged = False
        warn(
            f"BDeu may favour overfitted graphs, in which {data.names[overfitted[0]]!r} has more "
            f"parents than {data.rows:,} rows support. Sampling does not reach them, so .error may "
            f"be far too small. Pass max_parents={columns.supported_parents} to rule them out",
            ConvergenceWarning,
        )
    elif not converged:
        warn(
            f"after max_steps={max_steps:,}, {np.count_nonzero(error > target_error)} edges have a "
            f"standard error above {target_error:g}, up to {error.max():.2g}; see .error. Raise "
            "max_steps, or narrow the graphs with max_parents or a sparser graph_prior",
            ConvergenceWarning,
        )
    return EdgeProbabilities(data.names, read_only(matrix), read_only(error), is_exact, converged)
