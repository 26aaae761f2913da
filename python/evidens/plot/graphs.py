"""Drawing a Bayesian network in layers, with parents above their children."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from .._support.checks import check_level
from .canvas import given_or_new, literal

Edge = tuple[Any, Any]
_WHOLE_FIGURE = {"left": 0.02, "right": 0.98, "bottom": 0.02, "top": 0.92}
_BOX = {"boxstyle": "round,pad=0.35", "facecolor": "#e8f0f8", "edgecolor": "C0"}


def network(graph: Any, ax: Any = None, *, threshold: float | None = None) -> Any:
    """Draw a network.

    Args:
        graph: The result of `networks.search`, its ``cpdag()`` (whose undirected edges have no
            arrow), the result of `networks.edge_probabilities`, or ``{column: [its parents]}``.
        ax: The axes to draw on; by default those of a new figure.
        threshold: For edge probabilities, draw the pairs joined with more than this probability,
            which sets the line's weight. An arrow needs two thirds of it. Default 0.5.
    """
    nodes, edges = _read(graph, threshold)
    layers = _layers(nodes, list(edges))
    widest, longest = max(map(len, layers)), max(len(str(node)) for node in nodes)
    size = (widest * (0.7 + 0.09 * longest), 0.9 * len(layers))
    ax = given_or_new(ax, figsize=np.clip(size, (4, 2.5), 30), gridspec_kw=_WHOLE_FIGURE)
    places = {
        node: ((index + 0.5) / len(layer), -depth)
        for depth, layer in enumerate(layers)
        for index, node in enumerate(layer)
    }
    boxes = {
        node: ax.text(*place, literal(node), ha="center", va="center", color="0.1", bbox=_BOX)
        for node, place in places.items()
    }
    for (parent, child), (is_directed, weight) in edges.items():
        ax.add_patch(_arrow(boxes[parent], boxes[child], is_directed, weight))
    ax.set(xlim=(0, 1), ylim=(0.6 - len(layers), 0.4))
    ax.set_axis_off()
    return ax


def _arrow(start: Any, end: Any, is_directed: bool, weight: float) -> Any:
    """An edge between two labelled boxes."""
    from matplotlib.patches import FancyArrowPatch

    # An edge that passes a layer bends outwards, to miss the nodes there.
    (x0, y0), (x1, y1) = start.get_position(), end.get_position()
    bend = 0.0 if y0 - y1 == 1 else 0.3 if x0 + x1 <= 1 else -0.3
    return FancyArrowPatch(
        (x0, y0),
        (x1, y1),
        arrowstyle="-|>" if is_directed else "-",
        connectionstyle=f"arc3,rad={bend}",
        patchA=start.get_bbox_patch(),
        patchB=end.get_bbox_patch(),
        mutation_scale=13,
        shrinkA=0,
        shrinkB=0,
        linewidth=1.4 * weight,
        color=str(0.9 - 0.7 * weight),
        clip_on=False,
        zorder=4,  # a box has its size only once it is drawn
    )


def _read(graph: Any, threshold: Any) -> tuple[list[Any], dict[Edge, tuple[bool, float]]]:
    """The nodes, and for each edge whether it has an arrow and how sure it is."""
    if hasattr(graph, "adjacency") and hasattr(graph, "matrix"):
        least = check_level(0.5 if threshold is None else threshold, "threshold")
        edges, joined = {}, graph.adjacency
        for pair in np.argwhere(np.triu(joined > least, 1)).tolist():
            a, b = pair if graph.matrix[*pair] >= joined[*pair] / 2 else pair[::-1]
            is_directed = graph.matrix[a, b] > 0.67 * joined[a, b]
            edges[graph.nodes[a], graph.nodes[b]] = (is_directed, float(joined[a, b]))
        return list(graph.nodes), edges
    if threshold is not None:
        raise ValueError("threshold applies only to the result of edge_probabilities")
    if hasattr(graph, "undirected"):
        edges = dict.fromkeys(graph.directed, (True, 1.0))
        return list(graph.nodes), edges | dict.fromkeys(graph.undirected, (False, 1.0))
    if not isinstance(parents := getattr(graph, "parents", graph), Mapping) or not parents:
        raise TypeError("graph must be a result from evidens.networks, or a dict of parents")
    edges = {(parent, child): (True, 1.0) for child in parents for parent in parents[child]}
    return list(dict.fromkeys([*parents, *(parent for parent, _ in edges)])), edges


def _layers(nodes: list[Any], edges: list[Edge]) -> list[list[Any]]:
    """Each node one layer below its lowest parent, and ordered to lie near its neighbours."""
    parents = {node: [a for a, b in edges if b == node] for node in nodes}
    while True:
        try:
            order = list(TopologicalSorter(parents).static_order())
            break
        except CycleError as error:  # undirected or merely probable edges can close a loop
            parent, child = error.args[1][:2]
            parents[child].remove(parent)
    depth: dict[Any, int] = {}
    for node in order:
        depth[node] = 1 + max((depth[parent] for parent in parents[node]), default=-1)
    for node in order:  # a root moves down to just above its first child
        if not parents[node]:
            depth[node] = min((depth[b] for b in nodes if node in parents[b]), default=1) - 1
    layers = [[n for n in nodes if depth[n] == level] for level in range(max(depth.values()) + 1)]
    near = {n: [a if b == n else b for a, b in edges if n in (a, b)] or [n] for n in nodes}
    across = {node: (i + 0.5) / len(layer) for layer in layers for i, node in enumerate(layer)}
    for layer in (layers + layers[::-1]) * 3:
        layer.sort(key=lambda node: sum(across[other] for other in near[node]) / len(near[node]))
        across |= {node: (i + 0.5) / len(layer) for i, node in enumerate(layer)}
    return layers
