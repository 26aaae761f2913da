import pickle
from math import comb

import numpy as np
import pytest
from bench.network_data import discrete_network, separate_blocks

import evidens as ev
from evidens._support.backend import primitives

edge_probabilities = ev.networks.edge_probabilities


def test_uninformative_data_give_each_graph_the_same_weight(backend):
    # Robinson's recurrence counts graphs with a weight on each edge; its derivative counts edges.
    def graphs(nodes, weight):
        counts = [1]
        for n in range(1, nodes + 1):
            terms = (
                comb(n, k) * (1 + weight) ** (k * (n - k)) * counts[n - k] for k in range(1, n + 1)
            )
            counts.append(sum((-1) ** i * term for i, term in enumerate(terms)))
        return counts[-1]

    nodes = 12 if backend == "compiled" else 6
    mean_edges = (graphs(nodes, 1 + 1e-30j).imag / 1e-30) / graphs(nodes, 1)
    found = edge_probabilities({node: ["only"] for node in range(nodes)})
    expected = (1 - np.eye(nodes)) * mean_edges / (nodes * (nodes - 1))
    np.testing.assert_allclose(found.matrix, expected, atol=1e-11)


@pytest.mark.parametrize("rows", [25, 100_000])
def test_exact_sums_equal_the_reference(isa, draw_network, rows):
    table, _ = draw_network(7, rows, 11)
    with ev.config(backend="reference"):
        expected = edge_probabilities(table).matrix
    np.testing.assert_allclose(edge_probabilities(table).matrix, expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("nodes", "rows", "levels", "error", "options"),
    [
        (5, 5, None, 0.005, {}),
        (
            5,
            40,
            None,
            0.006,
            {"max_parents": 2, "required": [("x0", "x1")], "forbidden": [("x2", "x3")]},
        ),
        (8, 150, 3, 0.01, {"graph_prior": "fair"}),
        (12, 3000, None, 0.02, {}),
    ],
)
def test_sampling_agrees_with_the_exact_sums(draw_network, nodes, rows, levels, error, options):
    table, _ = draw_network(nodes, rows, 12, levels)
    exact = edge_probabilities(table, **options)
    sampled = edge_probabilities(table, method="mcmc", target_error=error, rng=0, **options)
    assert sampled.converged
    assert not sampled.is_exact
    assert np.abs(sampled.matrix - exact.matrix).max() < 4 * error


def test_the_reference_sampler_agrees_too(draw_network):
    table, _ = draw_network(3, 20, 13)
    with ev.config(backend="reference"):
        sampled = edge_probabilities(
            table, method="mcmc", target_error=0.025, max_steps=100_000, rng=0
        )
    assert np.abs(sampled.matrix - edge_probabilities(table).matrix).max() < 4 * 0.025


def test_one_seed_gives_one_result_on_any_threads(draw_network):
    table, _ = draw_network(22, 300, 14, degree=0.7)
    results = []
    for threads in (1, 3):
        with ev.config(threads=threads):
            results.append(edge_probabilities(table, rng=1, target_error=1, max_steps=300_000))
    assert not results[0].is_exact
    np.testing.assert_array_equal(results[0].matrix, results[1].matrix)


def test_a_run_cut_short_says_so(draw_network):
    with pytest.warns(ev.ConvergenceWarning, match="max_steps"):
        found = edge_probabilities(draw_network(22, 30, 15)[0], max_steps=5000, rng=0)
    assert not found.converged
    assert "not converged" in repr(found)


@pytest.mark.parametrize(("rows", "copies"), [(100, 1), (60, 2), (3000, 1)])
def test_sampling_owns_up_to_overfitted_graphs_that_it_cannot_reach(rows, copies, recwarn):
    table = {k: v.repeat(copies) for k, v in discrete_network(12, rows, 26, 2.5)[0].items()}
    exact = edge_probabilities(table, score="bdeu").matrix
    found = edge_probabilities(table, score="bdeu", method="mcmc", rng=0, max_steps=10**6)
    assert found.converged == (np.abs(found.matrix - exact).max() < 4 * 0.02) == (rows == 3000)
    assert found.converged != any("Pass max_parents=" in str(w.message) for w in recwarn)


def test_edges_are_read_by_name(rng):
    a, b, c = rng.normal(size=(3, 2000))
    found = pickle.loads(pickle.dumps(edge_probabilities({"a": a, "b": b, "c": a + b + c})))
    assert found["a", "c"] == np.asarray(found)[0, 2] > 0.8 > 0.2 > found["c", "a"]
    assert found.adjacency[2, 0] == pytest.approx(1)
    assert set(found.edges()) == set(found.to_networkx().edges) == {("a", "c"), ("b", "c")}
    with pytest.raises(KeyError, match="pair"):
        found["a", "z"]
    assert edge_probabilities({"a": a}, method="mcmc").matrix.tolist() == [[0.0]]


@pytest.mark.parametrize(
    ("seeds", "rows", "degree"),
    [
        pytest.param(range(5), 1000, 1.5, id="rival modes"),
        pytest.param([60, 61], 1000, 2, id="parents that help only together"),
        pytest.param([21, 22], 300, 2.5, id="more combinations than rows"),
    ],
)
def test_sampling_finds_and_weighs_every_mode(seeds, rows, degree):
    table, apart, exact = separate_blocks(discrete_network, 12, rows, seeds, degree)
    found = edge_probabilities(table, forbidden=apart, rng=0)
    assert found.converged
    assert np.abs(found.matrix - exact).max() < 4 * 0.02


def test_blocks_count_each_graph_once_however_many_orderings_it_has():
    # With no parents allowed alone, only blocks move. A collider has two orderings, no edges six.
    core = primitives("networks")
    columns = core.discrete([np.zeros(1, int)] * 3, [1, 1, 1], 1.0)
    model = core.Model(columns, np.zeros((3, 3)), np.array([0, -np.inf, 0]), [[], [], []])
    sampler = core.Sampler(model, [[[], [], []]] * 16)
    found = sampler.run(50_000, [[1, 2], [0, 2], [0, 1]], np.ones((3, 3)), 0).reshape(16, 9)
    edges = found.sum(axis=1)
    assert abs(edges.mean() - 1.5) < 4 * edges.std() / 4 < 0.1
