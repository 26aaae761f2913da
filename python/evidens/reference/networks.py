"""Family scores, searches and edge probabilities of Bayesian networks, by their definitions.

A graph is a list of each node's parents, in increasing order.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, permutations
from typing import Any, TypeAlias

import numpy as np

from .._support.types import Floats, Numbers

Graph: TypeAlias = list[list[int]]
#: The log marginal likelihood of a node given its parents.
Columns: TypeAlias = Callable[[int, list[int]], float]


def gaussian(matrix: Floats, shift: float, constant: Floats, exponent: Floats) -> Columns:
    def family(node: int, parents: list[int]) -> float:
        block, cross = matrix[np.ix_(parents, parents)], matrix[parents, node]
        residual = matrix[node, node] + shift - cross @ np.linalg.solve(block, cross)
        size, log_determinant = len(parents), np.linalg.slogdet(block)[1]
        return float(constant[size] - log_determinant / 2 - exponent[size] * np.log(residual))

    return family


def discrete(codes: Any, levels: list[int], imaginary_size: float) -> Columns:
    rows = [column.tolist() for column in codes]

    def log_weight(columns: list[int]) -> float:
        log_mass = math.log(imaginary_size) - sum(math.log(levels[c]) for c in columns)
        mass = math.exp(log_mass)
        counts = Counter(zip(*(rows[c] for c in columns), strict=True)).values() or [len(rows[0])]
        return sum(log_mass + math.lgamma(mass + n) - math.lgamma(mass + 1) for n in counts)

    return lambda node, parents: log_weight([*parents, node]) - log_weight(parents)


def family_scores(columns: Columns, graph: Graph) -> list[float]:
    return [columns(node, parents) for node, parents in enumerate(graph)]


class Model:
    """A likelihood with a prior. `edge_prior` is indexed by [child, parent]."""

    def __init__(self, columns: Columns, edge_prior: Floats, size_prior: Floats, required: Graph):
        @cache
        def family(node: int, parents: tuple[int, ...]) -> float:
            if len(parents) >= len(size_prior) or not set(required[node]) <= set(parents):
                return -math.inf
            prior = size_prior[len(parents)] + edge_prior[node, list(parents)].sum()
            return float(prior) + columns(node, list(parents))

        self.family, self.required, self.nodes = family, required, tuple(range(len(required)))

    def score(self, graph: Graph) -> float:
        return sum(self.family(node, tuple(parents)) for node, parents in enumerate(graph))


def _subsets(nodes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for size in range(len(nodes) + 1):
        yield from combinations(nodes, size)


def _without(nodes: Iterable[int], *others: int) -> tuple[int, ...]:
    return tuple(node for node in nodes if node not in others)


def exact_search(model: Model) -> Graph:
    @cache
    def best_graph(nodes: tuple[int, ...]) -> tuple[float, dict[int, tuple[int, ...]]]:
        options = []
        for sink in nodes:
            rest = _without(nodes, sink)
            score, graph = best_graph(rest)
            own, parents = max(((model.family(sink, s), s) for s in _subsets(rest)), key=first)
            options.append((score + own, {**graph, sink: parents}))
        return max(options, key=first, default=(0.0, {}))

    def first(option: tuple[float, Any]) -> float:
        return option[0]

    return [list(best_graph(model.nodes)[1][node]) for node in model.nodes]


def exact_edge_probabilities(model: Model) -> list[float]:
    """1 - Z(graphs without the edge) / Z(all graphs), by inclusion and exclusion over sinks.

    Each sum is a vector over the edge left out; leaving out 0 -> 0 leaves all graphs.
    """
    count = len(model.nodes)

    @cache
    def log_families(node: int, allowed: tuple[int, ...]) -> Floats:
        sets = list(_subsets(allowed))
        scores = np.array([model.family(node, parents) for parents in sets])
        sums = np.full((count, count), np.logaddexp.reduce(scores))
        for parent in allowed:
            sums[parent, node] = np.logaddexp.reduce(scores[[parent not in s for s in sets]])
        return sums.ravel()

    @cache
    def log_graphs(nodes: tuple[int, ...]) -> Floats:
        if not nodes:
            return np.zeros(count * count)
        terms, signs = [], []
        for sinks in list(_subsets(nodes))[1:]:
            rest = _without(nodes, *sinks)
            terms.append(log_graphs(rest) + sum(log_families(sink, rest) for sink in sinks))
            signs.append(-((-1) ** len(sinks)))
        scale = np.max(terms, axis=0).clip(-1e300)
        with np.errstate(divide="ignore"):
            return scale + np.log(signs @ np.exp(terms - scale))

    totals = log_graphs(model.nodes)
    return (-np.expm1(totals - totals[0])).tolist()


def _changed(graph: Graph, parent: int, child: int, reverse: bool) -> Graph:
    """The graph with an edge toggled, and with `reverse` the opposite edge too."""
    graph = list(graph)
    graph[child] = sorted(set(graph[child]) ^ {parent})
    if reverse:
        graph[parent] = sorted(set(graph[parent]) ^ {child})
    return graph


def _is_acyclic(graph: Graph) -> bool:
    try:
        TopologicalSorter(dict(enumerate(graph))).prepare()
    except CycleError:
        return False
    return True


def _neighbours(model: Model, graph: Graph) -> Iterator[tuple[float, set[int], Graph]]:
    for parent, child in permutations(model.nodes, 2):
        for reverse in {False, parent in graph[child]}:
            other = _changed(graph, parent, child, reverse)
            if (score := model.score(other)) > -math.inf:
                yield score, {parent, child}, other


def _tabu_search(model: Model, graph: Graph) -> Graph:
    best, idle = graph, 0
    recent: deque[set[int]] = deque(maxlen=10)
    while idle < 20:
        record = model.score(best) + 1e-7
        for score, pair, other in sorted(_neighbours(model, graph), key=lambda move: -move[0]):
            if (score > record or pair not in recent) and _is_acyclic(other):
                graph = other
                recent.append(pair)
                break
        best, idle = (graph, 0) if model.score(graph) > record else (best, idle + 1)
    return best


def local_search(model: Model, restarts: int, seed: int) -> Graph:
    """Tabu search, restarted from the best graph after a random walk."""
    rng = np.random.default_rng(seed)
    best = _tabu_search(model, model.required)
    idle = 0
    while idle < restarts:
        start = best
        for _ in range(2 * len(model.nodes)):
            start = _metropolis(model, start, 0.0, rng)
        found = _tabu_search(model, start)
        idle = 0 if model.score(found) > model.score(best) + 1 else idle + 1
        best = max(best, found, key=model.score)
    return best


def _metropolis(model: Model, graph: Graph, power: float, rng: np.random.Generator) -> Graph:
    parent, child, reverse = (int(u * len(model.nodes)) for u in rng.random(3))
    other = _changed(graph, parent, child, reverse % 2 == 1)
    if parent == child or (gain := model.score(other) - model.score(graph)) == -math.inf:
        return graph
    return other if -power * gain < rng.exponential() and _is_acyclic(other) else graph


class Sampler:
    """Metropolis chains that change one edge at a time."""

    def __init__(self, model: Model, starts: list[Graph]):
        self.model, self.graphs = model, list(starts)

    def run(self, steps: int, nearby: Graph, affinity: Floats, seed: int) -> Floats:
        """How often each chain held each edge. Only the compiled sampler takes guidance."""
        rng, count = np.random.default_rng(seed), len(self.model.nodes)
        frequencies = np.zeros((len(self.graphs), count, count))
        for chain, counts in enumerate(frequencies):
            for _ in range(steps):
                self.graphs[chain] = _metropolis(self.model, self.graphs[chain], 1.0, rng)
                for child, parents in enumerate(self.graphs[chain]):
                    counts[parents, child] += 1
        return frequencies.ravel() / steps


@np.errstate(all="ignore")
def means_and_scatter(columns: list[Numbers]) -> Floats:
    """A row of means, above the scatter matrix about them."""
    table = np.array(columns, dtype=np.float64)
    means = (gaps := table - table[:, :1]).mean(axis=1, keepdims=True)
    return np.vstack([(table[:, :1] + means).T, (gaps - means) @ (gaps - means).T])
