"""Acyclic graphs over a table's columns, and their equivalence classes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from .table import Name, Table

#: The positions of each column's parents, in increasing order.
Graph: TypeAlias = list[list[int]]
Edge: TypeAlias = tuple[Name, Name]


@dataclass(frozen=True, repr=False)
class EquivalenceClass:
    """The graphs that imply the same independences, as a partly directed graph (a CPDAG).

    Two classes over the same columns compare equal exactly when their graphs are equivalent.

    Attributes:
        nodes: The columns.
        directed: The (parent, child) edges that point the same way in every graph of the class.
        undirected: The edges that point either way, each once, with its ends in column order.
    """

    nodes: tuple[Name, ...]
    directed: tuple[Edge, ...]
    undirected: tuple[Edge, ...]

    def to_networkx(self) -> Any:
        """A ``networkx.DiGraph`` that holds each undirected edge in both directions."""
        backwards = [(b, a) for a, b in self.undirected]
        return digraph(self.nodes, [*self.directed, *self.undirected, *backwards])

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.network`; returns the axes."""
        from .. import plot

        return plot.network(self, ax, **options)

    def __repr__(self) -> str:
        edges = [f"{a} -> {b}" for a, b in self.directed]
        edges += [f"{a} -- {b}" for a, b in self.undirected]
        return f"EquivalenceClass({abridged(edges)})"


def abridged(edges: Sequence[str]) -> str:
    """The first few edges, for a repr."""
    rest = f", and {len(edges) - 20:,} more" if len(edges) > 20 else ""
    return ", ".join(edges[:20]) + rest or "no edges"


def digraph(nodes: Iterable[Name], edges: Iterable[Any]) -> Any:
    try:
        import networkx
    except ImportError as error:
        raise ImportError("to_networkx needs NetworkX: pip install networkx") from error
    graph = networkx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def read_parents(parents: Any, table: Table) -> Graph:
    """A user's ``{column: [its parents]}``. Columns left out have no parents."""
    if not isinstance(parents, Mapping):
        raise TypeError(
            "parents must map each column to a list of its parents, such as a search result's "
            f".parents; got {type(parents).__name__}"
        )
    graph: Graph = [[] for _ in table.names]
    for child, members in parents.items():
        if isinstance(members, str | bytes) or not isinstance(members, Iterable):
            raise TypeError(f"parents[{child!r}] must be a list of columns; got {members!r}")
        positions = sorted([table.position(member, "parents") for member in members])
        if len(set(positions)) < len(positions):
            raise ValueError(f"parents[{child!r}] lists a column twice; list each once")
        graph[table.position(child, "parents")] = positions
    refuse_cycle(graph, table, "parents")
    return graph


def read_edges(edges: Any, table: Table, argument: str) -> list[tuple[int, int]]:
    """A user's (parent, child) pairs, as positions."""
    advice = f"{argument} must hold (parent, child) pairs of columns"
    if isinstance(edges, str | Mapping) or not isinstance(edges, Iterable):
        raise TypeError(f"{advice}; got {type(edges).__name__}")
    pairs = []
    for edge in edges:
        if isinstance(edge, str) or not isinstance(edge, Iterable) or len(ends := [*edge]) != 2:
            raise TypeError(f"{advice}; found {edge!r}")
        pairs.append((table.position(ends[0], argument), table.position(ends[1], argument)))
    return pairs


def _parents_first(graph: Sequence[Collection[int]]) -> list[int]:
    """The nodes in order, or too few if there is a cycle. Several times quicker than graphlib."""
    children = [0] * len(graph)
    for parents in graph:
        for parent in parents:
            children[parent] += 1
    peeled = [node for node, count in enumerate(children) if count == 0]
    for node in peeled:
        for parent in graph[node]:
            children[parent] -= 1
            if children[parent] == 0:
                peeled.append(parent)
    return peeled[::-1]


def refuse_cycle(graph: Graph, table: Table, argument: str) -> None:
    try:
        if len(_parents_first(graph)) < len(graph):
            TopologicalSorter(dict(enumerate(graph))).prepare()
    except CycleError as error:
        cycle = " -> ".join(str(table.names[node]) for node in error.args[1])
        raise ValueError(f"{argument} has a cycle, {cycle}; remove one of its edges") from None


def equivalence_class(parents: Mapping[Name, Sequence[Name]]) -> EquivalenceClass:
    """Finds the compelled edges in one pass down the graph, by Chickering's (1995) rules."""
    nodes = tuple(parents)
    position = {name: index for index, name in enumerate(nodes)}
    graph = [{position[p] for p in members} for members in parents.values()]
    rank = {node: index for index, node in enumerate(_parents_first(graph))}
    if len(rank) < len(graph):
        raise ValueError("parents has a cycle; remove one of its edges")
    compelled, directed, free = graph.copy(), [], []
    for node in rank:
        if own := graph[node]:
            last = max(own, key=rank.__getitem__)
            # Either a collider at the node, or a compelled edge into `last` that would make one.
            if len(own - graph[last]) == 1 and compelled[last] <= own:
                compelled[node] = compelled[last]
                free += [(min(p, node), max(p, node)) for p in own - compelled[node]]
            directed += [(p, node) for p in compelled[node]]
    return EquivalenceClass(
        nodes,
        tuple([(nodes[a], nodes[b]) for a, b in sorted(directed)]),
        tuple([(nodes[a], nodes[b]) for a, b in sorted(free)]),
    )
