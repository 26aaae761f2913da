from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, product

import numpy as np
import pytest

import evidens as ev


@pytest.fixture(scope="session")
def draw_network():
    """Draws (table, parents) from a random network: Gaussian, or with that many categories."""

    def draw(nodes, rows, seed, levels=None, degree=1.5):
        rng = np.random.default_rng(seed)
        order = [f"x{node}" for node in rng.permutation(nodes)]
        table, graph = {}, {}
        for place, child in enumerate(order):
            graph[child] = [order[i] for i in rng.permutation(place)[: min(rng.poisson(degree), 3)]]
            signal = rng.normal(size=rows)
            for parent in graph[child]:
                signal += rng.choice([-1, 1]) * rng.uniform(0.5, 1) * table[parent]
            table[child] = signal if levels is None else np.floor(signal).astype(int) % levels
        return dict(sorted(table.items())), graph

    return draw


@pytest.fixture(scope="session")
def all_graphs():
    """Every acyclic graph on some nodes, as tuples of parent tuples."""

    @cache
    def graphs(count):
        found, pairs = [], list(combinations(range(count), 2))
        for ways in product(range(3), repeat=len(pairs)):
            parents = [[] for _ in range(count)]
            for (a, b), way in zip(pairs, ways, strict=True):
                if way:
                    parents[b if way == 1 else a].append(a if way == 1 else b)
            try:
                TopologicalSorter(dict(enumerate(parents))).prepare()
            except CycleError:
                continue
            found.append(tuple(map(tuple, parents)))
        return found

    return graphs


@pytest.fixture(scope="session")
def enumerate_posterior(all_graphs):
    """The best score and the edge probabilities, from the public score of every allowed graph."""

    def posterior(table, max_parents=9, required=(), forbidden=(), **options):
        names = list(table)

        @cache
        def family(child, positions):
            name, parents = names[child], [names[p] for p in positions]
            if (
                len(parents) > max_parents
                or any(b == name and a not in parents for a, b in required)
                or any(b == name and a in parents for a, b in forbidden)
            ):
                return -np.inf
            return ev.networks.node_scores(table, {name: parents}, **options)[name]

        graphs = all_graphs(len(names))
        scores = np.array([sum(map(family, range(len(names)), graph)) for graph in graphs])
        weights = np.exp(scores - scores.max())
        edges = [[0.0] * len(names) for _ in names]
        for weight, graph in zip((weights / weights.sum()).tolist(), graphs, strict=True):
            for child, parents in enumerate(graph):
                for parent in parents:
                    edges[parent][child] += weight
        return scores.max(), np.array(edges)

    return posterior
