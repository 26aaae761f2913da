import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx
import numpy as np
import pytest

import evidens as ev

search, score = ev.networks.search, ev.networks.score
LIMITS = {"max_parents": 2, "required": [("x0", "x1")], "forbidden": [("x2", "x3"), ("x3", "x2")]}


@pytest.mark.parametrize(
    ("nodes", "rows", "options"),
    [
        (1, 9, {"score": "bge"}),
        (2, 9, {"score": "bdeu"}),
        (3, 1, {"score": "bge"}),
        (4, 50, {"score": "nig", "graph_prior": "fair"}),
        (4, 20_000, {"score": "bge", "graph_prior": {("x1", "x0"): 0.99}}),
        (4, 40, {"score": "bge", "max_parents": 0}),
        (5, 30, {"score": "bge"}),
        (5, 100, {"score": "bdeu", "iss": 5}),
        (5, 300, {"score": "bge", "graph_prior": 0.3, **LIMITS}),
    ],
)
def test_exact_results_equal_enumeration(
    backend, draw_network, enumerate_posterior, nodes, rows, options
):
    table, _ = draw_network(nodes, rows, 4, 3 if options["score"] == "bdeu" else None)
    best, edges = enumerate_posterior(table, **options)
    found = search(table, **options)
    assert found.is_optimal
    assert found.log_score == pytest.approx(best, abs=1e-7)
    assert search(table, restarts=4, rng=0, **options).log_score == pytest.approx(best, abs=1e-6)
    posterior = ev.networks.edge_probabilities(table, **options)
    assert posterior.is_exact
    np.testing.assert_allclose(posterior.matrix, edges, atol=1e-9, rtol=0)


@pytest.mark.parametrize("levels", [None, 2, 5, 40])
def test_every_instruction_set_finds_the_reference_optimum(isa, draw_network, levels):
    table, _ = draw_network(7, 1100, 5, levels)
    options = {"score": "bdeu" if levels else "bge", "max_parents": 3}
    with ev.config(backend="reference"):
        best = search(table, **options).log_score
    assert search(table, **options).log_score == pytest.approx(best, abs=1e-7)
    assert search(table, restarts=8, rng=0, **options).log_score == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("levels", [None, 3])
def test_no_single_edge_improves_a_greedy_result(isa, draw_network, levels):
    table, _ = draw_network(25, 600, 6, levels)
    found = search(table, method="greedy", rng=0)
    assert not found.is_optimal
    graph = found.to_networkx()
    assert networkx.is_directed_acyclic_graph(graph)
    for child in list(table)[-4:]:
        for parent in set(table) - networkx.descendants(graph, child) - {child}:
            changed = {**found.parents, child: set(found.parents[child]) ^ {parent}}
            assert score(table, changed) < found.log_score + 1e-6


@pytest.mark.parametrize("levels", [None, 3])
def test_the_default_reaches_the_true_graphs_score(draw_network, levels):
    table, parents = draw_network(40, 2000, 7, levels)
    found = search(table, rng=0)
    assert found.log_score >= score(table, parents) - 1e-6
    assert found.log_score == pytest.approx(score(table, found.parents), abs=1e-8)


def test_exact_search_handles_twenty_nodes(draw_network):
    table, parents = draw_network(20, 1000, 8)
    found = search(table, max_parents=4)
    assert found.is_optimal
    assert found.log_score >= score(table, parents) - 1e-7
    assert found.log_score >= search(table, max_parents=4, restarts=4, rng=0).log_score - 1e-7


def test_heuristic_search_keeps_to_constraints(draw_network):
    table, parents = draw_network(30, 500, 9)
    edges = [(parent, child) for child in parents for parent in parents[child]]
    required = [(f"x{i}", f"x{i + 1}") for i in range(6)]
    forbidden = set(edges[::2]) - set(required)
    found = search(table, required=required, forbidden=forbidden, max_parents=2, restarts=4, rng=0)
    assert set(required) <= set(found.edges)
    assert not forbidden & set(found.edges)
    assert max(map(len, found.parents.values())) == 2
    assert networkx.is_directed_acyclic_graph(found.to_networkx())


@pytest.mark.parametrize("levels", [None, 3])
def test_one_seed_gives_one_graph_on_any_threads(draw_network, levels):
    table, _ = draw_network(30, 200, 10, levels)

    def run(threads):
        with ev.config(threads=threads):
            return search(table, restarts=6, rng=3)

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(run, [1, 2, 3])
    assert others == [first, first]


def test_the_result_reports_what_the_data_can_orient(backend, rng):
    a, b, c, d, e, f = rng.normal(size=(6, 2000))
    table = {"a": a, "b": b, "c": a + b + c, "d": a + b + c + d, "e": e, "f": e + f}
    found = search(table, graph_prior=0.1)
    assert found.cpdag().directed == (("a", "c"), ("b", "c"), ("c", "d"))
    assert found.cpdag().undirected == (("e", "f"),)
    assert found.log_evidence == pytest.approx(score(table, found.parents))
    assert found.log_score == pytest.approx(found.log_evidence - 4 * np.log(9))
    assert pickle.loads(pickle.dumps(found)) == found
    assert "c -> d" in repr(found)
    assert "e -- f" in repr(found.cpdag())


@pytest.mark.parametrize("method", ["exact", "greedy"])
def test_a_column_of_one_category_stays_unconnected(draw_network, method):
    table, _ = draw_network(9, 3000, 16, levels=3)
    found = search({"first": [0] * 3000, **table, "last": [0] * 3000}, method=method, rng=0)
    assert not {"first", "last"} & {end for edge in found.edges for end in edge}


def test_results_go_straight_into_model_comparison(draw_network):
    table, _ = draw_network(4, 30, 18)
    best, empty = search(table, graph_prior=0.4), search(table, max_parents=0)
    log_ratio = score(table, best.parents) - score(table, {})
    assert ev.bayes_factor(best, empty).log_value == pytest.approx(log_ratio)
    first, second = np.asarray(ev.model_probabilities([best, score(table, {})]))
    assert np.log(first / second) == pytest.approx(log_ratio)


@pytest.mark.parametrize("threads", [1, 3])
def test_greedy_counts_of_many_rows_lead_to_the_exact_optimum(draw_network, threads):
    table, _ = draw_network(6, 150_000, 19, levels=4)
    with ev.config(threads=threads):
        found = search(table, method="greedy", rng=0)
    assert found.log_score == pytest.approx(search(table).log_score, abs=1e-6)
