"""Tables drawn from random Bayesian networks."""

import numpy as np
from scipy.linalg import block_diag

import evidens as ev


def random_parents(nodes, rng, degree=1.5):
    """About `degree` parents a node and at most 4, listed parents first."""
    order = [f"x{node}" for node in rng.permutation(nodes)]
    return {
        child: [order[i] for i in rng.permutation(place)[: min(rng.poisson(degree), 4)]]
        for place, child in enumerate(order)
    }


def gaussian_network(nodes, rows, seed, degree=1.5):
    """A table, in an order that hides the graph, and the graph."""
    rng = np.random.default_rng(seed)
    graph, table = random_parents(nodes, rng, degree), {}
    for child, parents in graph.items():
        table[child] = rng.normal(size=rows)
        for parent in parents:
            table[child] += rng.choice([-1, 1]) * rng.uniform(0.4, 1.0) * table[parent]
    return dict(sorted(table.items())), graph


def discrete_network(nodes, rows, seed, degree=1.5):
    """The same with three categories a column, and Dirichlet conditional probabilities."""
    rng = np.random.default_rng(seed)
    graph, table = random_parents(nodes, rng, degree), {}
    for child, parents in graph.items():
        cell = np.zeros(rows, int)
        for parent in parents:
            cell = 3 * cell + table[parent]
        cuts = rng.dirichlet(np.ones(3), 3 ** len(parents)).cumsum(axis=1)[cell, :2]
        table[child] = (rng.random((rows, 1)) > cuts).sum(axis=1)
    return dict(sorted(table.items())), graph


def separate_blocks(network, nodes, rows, seeds, degree=1.5):
    """A wide table whose edge probabilities are known, since edges between its blocks are barred.

    Returns the table, those edges and the exact matrix.
    """
    blocks = [network(nodes, rows, seed, degree)[0] for seed in seeds]
    table = {(b, name): block[name] for b, block in enumerate(blocks) for name in block}
    apart = [(a, b) for a in table for b in table if a[0] != b[0]]
    return table, apart, block_diag(*(ev.networks.edge_probabilities(b).matrix for b in blocks))
