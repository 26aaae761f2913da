import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import evidens as ev

score, node_scores = ev.networks.score, ev.networks.node_scores


def test_every_score_equals_bnlearns(backend, outside_values, read_table):
    tables = {name: read_table(name) for name in {c["file"] for c in outside_values["networks"]}}
    for case in outside_values["networks"]:
        whole = tables[case["file"]]
        transform = np.log if case["transform"] == "log" else np.asarray
        table = {name: transform(column[: case["first_rows"]]) for name, column in whole.items()}
        if case["type"] == "bge":
            nu = 0 if case["nu"] == "zero" else None
            options = {"score": "bge", "iss_mu": case["iss.mu"], "iss_w": case["iss.w"], "nu": nu}
        else:
            levels = {name: set(column.tolist()) for name, column in whole.items()}
            options = {"score": "bdeu", "iss": case["iss"], "levels": levels}
        by_node = node_scores(table, case["parents"], **options)
        assert by_node == pytest.approx(case["by_node"], abs=1e-6, rel=0)
        assert sum(by_node.values()) == pytest.approx(case["total"], abs=1e-6, rel=0)
        if case["first_rows"] > 20 and case.get("nu", "mean") == "mean" and case.get("iss", 1) == 1:
            assert score(table, case["parents"]) == pytest.approx(case["total"], abs=1e-6, rel=0)


@pytest.mark.parametrize("levels", [2, 7, 2500])
def test_bdeu_is_a_product_of_urn_draws(backend, rng, levels):
    rows, iss = 1500, 3.0
    table = {name: rng.integers(levels, size=rows) for name in "abcd"}
    mass = iss / levels**4
    cells, margins, expected = Counter(), Counter(), 0.0
    for *parents, child in zip(*(table[name].tolist() for name in "abcd"), strict=True):
        key = tuple(parents)
        expected += math.log((mass + cells[key, child]) / (levels * mass + margins[key]))
        cells[key, child] += 1
        margins[key] += 1
    found = node_scores(
        table, {"d": list("abc")}, score="bdeu", iss=iss, levels=dict.fromkeys("abcd", levels)
    )
    assert found["d"] == pytest.approx(expected, abs=1e-8)


def test_bdeu_survives_more_parent_combinations_than_a_double_holds(backend, rng):
    table = {i: rng.permutation(np.arange(40) % 10) for i in range(400)}
    found = node_scores(table, {0: range(1, 400)})[0]
    assert found == pytest.approx(-40 * math.log(10))


def test_bge_of_a_complete_graph_is_a_product_of_student_predictions(backend, rng):
    data = rng.normal(size=(12, 3)) @ rng.normal(size=(3, 3)) + 2
    mean, size, freedom = np.array([1.0, 0, -1]), 2.0, 7.0
    found = score(
        dict(enumerate(data.T)), {1: [0], 2: [0, 1]}, score="bge", nu=mean, iss_mu=2, iss_w=7
    )
    scatter, expected = np.eye(3) * size * (freedom - 4) / (size + 1), 0.0
    for row in data:
        shape = scatter * (size + 1) / (size * (freedom - 2))
        expected += stats.multivariate_t(mean, shape, freedom - 2).logpdf(row)
        scatter = scatter + size / (size + 1) * np.outer(row - mean, row - mean)
        mean, size, freedom = (size * mean + row) / (size + 1), size + 1, freedom + 1
    assert found == pytest.approx(expected, abs=1e-10)


def test_nig_is_a_multivariate_student_density(backend, rng):
    x, z, y = rng.normal(1, 2, size=(3, 15))
    options = {"shape": 3, "rate": 2, "coefficient_variance": 5, "iss_mu": 0.1, "nu": 0, "scale": 1}
    found = node_scores({"x": x, "y": y, "z": z}, {"y": ["x", "z"]}, score="nig", **options)
    shape = 2 / 3 * (np.eye(15) + 10 + 5 * (np.outer(x, x) + np.outer(z, z)))
    assert found["y"] == pytest.approx(stats.multivariate_t(None, shape, 6).logpdf(y), abs=1e-10)


@pytest.mark.parametrize("levels", [None, 3])
def test_graphs_score_alike_exactly_when_they_are_equivalent(draw_network, all_graphs, levels):
    table = dict(enumerate(draw_network(4, 200, 1, levels)[0].values()))
    classes = {}
    for graph in all_graphs(4):
        parents = dict(enumerate(graph))
        network = ev.networks.Network(parents, 0.0, 0.0, False, "bge")
        classes.setdefault(network.cpdag(), []).append((score(table, parents), set(network.edges)))
    assert len(classes) == 185
    assert np.diff(sorted(members[0][0] for members in classes.values())).min() > 1e-7
    for cpdag, members in classes.items():
        scores, edges = zip(*members, strict=True)
        assert np.ptp(scores) < 1e-9
        assert set(cpdag.directed) == set.intersection(*edges)
        assert set(cpdag.to_networkx().edges) == set.union(*edges)


def test_five_nodes_have_the_known_number_of_equivalence_classes(all_graphs):
    networks = (ev.networks.Network(dict(enumerate(g)), 0, 0, False, "bge") for g in all_graphs(5))
    assert len({network.cpdag() for network in networks}) == 8782


@pytest.mark.parametrize(
    ("prior", "weight"),
    [("uniform", 1), (0.2, 1 / 64), ("fair", 1 / 9), ({("x0", "x1"): 0.9, ("x1", "x0"): 0.1}, 9)],
)
def test_a_graph_prior_adds_its_log_weight(draw_network, prior, weight):
    table, parents = draw_network(4, 30, 0)[0], {"x1": ["x0"], "x2": ["x0", "x1"]}
    gain = score(table, parents, graph_prior=prior) - score(table, parents)
    assert gain == pytest.approx(math.log(weight), abs=1e-10)


@pytest.mark.parametrize("unit", [1e-300, 1e-6, 1e9, 1e300])
@pytest.mark.parametrize("name", ["auto", "nig"])
def test_extreme_units_change_only_the_jacobian(draw_network, unit, name):
    table, parents = draw_network(5, 500, 2)
    scaled = {column: values * unit for column, values in table.items()}
    expected = score(table, parents, score=name, scale="std") - 2500 * math.log(unit)
    assert score(scaled, parents, score=name) == pytest.approx(expected, abs=1e-7)
    found, plain = (
        ev.networks.search(t, score=name, scale=s) for t, s in [(scaled, None), (table, "std")]
    )
    assert found.parents == plain.parents


def test_origin_and_row_order_do_not_matter_over_many_blocks(draw_network, rng):
    table, parents = draw_network(3, 400_000, 3)
    table = {name: np.round(column * 64) / 64 for name, column in table.items()}
    order = np.argsort(table["x0"])
    moved = {name: column[order] + 2.0**30 for name, column in table.items()}
    assert score(moved, parents) == pytest.approx(score(table, parents), abs=1e-6)


def test_constant_and_collinear_columns_have_finite_scores(backend, rng):
    z = rng.normal(size=500)
    for unit in (1, 1e4, 1e12):
        table = {"a": z * unit, "b": 2 * z * unit + 1, "c": np.full(500, 0.1)}
        forward, backward = score(table, {"b": ["a"]}), score(table, {"a": ["b"]})
        assert forward == pytest.approx(backward, abs=0.1 if unit == 1e4 else 1e-6)
        assert forward > score(table, {}) + 1000
    with pytest.raises(ValueError, match="linear in others"):
        score(table, {"b": ["a"]}, score="bge")
    assert math.isfinite(score({"a": [0.5], "b": [1.5]}, {"a": ["b"]}))
