import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bench.network_data import discrete_network

import evidens as ev

networks = ev.networks
CALLS = [lambda t, **k: networks.score(t, {}, **k), networks.search, networks.edge_probabilities]
NUMBERS = {"a": [0.5, 1.0, 2.0, 4.0], "b": [1.0, 3.0, 2.0, 7.0], "c": [3.0, 1.0, 4.0, 1.0]}
LABELS = {"a": ["u", "v", "u", "w"], "b": ["no", "yes", "no", "no"]}
CONTAINERS = [
    pd.DataFrame,
    pl.DataFrame,
    pa.table,
    lambda t: pd.DataFrame(t).convert_dtypes(),
    lambda t: pd.DataFrame(t).convert_dtypes(dtype_backend="pyarrow"),
    lambda t: pd.DataFrame(t, dtype=object),
    lambda t: {name: pd.Series(values) for name, values in t.items()},
    lambda t: {name: pl.Series(values) for name, values in t.items()},
    lambda t: {name: np.repeat(np.array(values), 2)[::2] for name, values in t.items()},
]
CATEGORICAL = [
    lambda t: pd.DataFrame(t).astype("category"),
    lambda t: pl.DataFrame(t).cast(pl.Categorical),
    lambda t: pa.table({name: pa.array(values).dictionary_encode() for name, values in t.items()}),
    lambda t: {name: pd.Categorical(values) for name, values in t.items()},
]


@pytest.mark.parametrize(
    ("table", "container"),
    [(NUMBERS, c) for c in CONTAINERS] + [(LABELS, c) for c in CONTAINERS + CATEGORICAL],
)
def test_containers_give_the_same_score_and_refuse_gaps(table, container):
    expected = networks.score(table, {"b": ["a"]})
    assert networks.score(container(table), {"b": ["a"]}) == pytest.approx(expected, abs=1e-12)
    with pytest.raises(ValueError, match="'b' has missing"):
        networks.score(container({**table, "b": [*table["b"][:3], None]}), {})


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8", "u8", "f4", "f8", ">i4", "O"])
def test_codes_count_as_categories(dtype):
    codes = {"a": [0, 127, 0, 5] * 2, "b": [0, 1, 0, 0] * 2}
    expected = networks.score({k: v * 2 for k, v in LABELS.items()}, {"b": ["a"]})
    table = {name: np.array(values, dtype) for name, values in codes.items()}
    assert networks.score(table, {"b": ["a"]}) == pytest.approx(expected, abs=1e-12)


def test_auto_reads_measurements_as_numbers(rng):
    flags = rng.random(300) < 0.5
    assert networks.search({"a": flags, "b": ~flags}).score == "bdeu"
    assert networks.search({"a": flags, "b": rng.normal(size=300)}).score == "bge"
    assert networks.search({"a": flags, "b": rng.integers(100, size=300)}).score == "bge"
    assert networks.search(pd.DataFrame(rng.normal(size=(9, 2)))).parents.keys() == {0, 1}


def test_declared_categories_count_even_if_unused():
    levels = ["no", "yes", "maybe"]
    expected = networks.score(LABELS, {"b": ["a"]}, levels={"b": 3})
    assert expected != pytest.approx(networks.score(LABELS, {"b": ["a"]}))
    for column in (
        pd.Series(pd.Categorical(LABELS["b"], levels)),
        pd.Categorical(LABELS["b"], levels),
        pl.Series(LABELS["b"], dtype=pl.Enum(levels)),
    ):
        assert networks.score({**LABELS, "b": column}, {"b": ["a"]}) == pytest.approx(expected)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("table", "options", "error", "message"),
    [
        ({"a": [1.5, np.nan]}, {}, ValueError, "complete data"),
        ({"a": [1.0, np.inf]}, {}, ValueError, "complete data"),
        ({"a": [1.0, np.nan]}, {"score": "bdeu"}, ValueError, "complete data"),
        ({"a": ["u", np.nan]}, {}, ValueError, "complete data"),
        ({"a": [np.str_("u"), np.nan]}, {}, ValueError, "complete data"),
        ({"a": [1.5, pd.NA]}, {}, ValueError, "complete data"),
        ({"a": np.ma.array([1, 2], mask=[0, 1])}, {}, ValueError, "complete data"),
        ({"a": [1, 2], "b": [1]}, {}, ValueError, "one length"),
        ({"a": [[1, 2]]}, {}, ValueError, "one-dimensional"),
        ({"a": [[1], [1, 2]]}, {}, ValueError, "one value in each row"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), {}, ValueError, "two columns of one name"),
        ({"a": []}, {}, ValueError, "no rows"),
        ({}, {}, ValueError, "0 columns"),
        (dict.fromkeys(range(2001), (1,)), {}, ValueError, "1 to 2,000"),
        (np.eye(3), {}, TypeError, "data frame or a dict"),
        (pl.LazyFrame(NUMBERS), {}, TypeError, "collect"),
        ({"a": [1j]}, {}, TypeError, "real numbers"),
        ({**NUMBERS, "d": LABELS["a"]}, {}, TypeError, "'d' holds categories"),
        ({"a": np.arange(50) / 7}, {"score": "bdeu"}, ValueError, "continuous"),
        ({"a": np.arange(70_000)}, {"score": "bdeu"}, ValueError, "limit"),
        ({"a": [1e300, -1e300]}, {"score": "bge"}, ValueError, "scale='std'"),
        (NUMBERS, {"score": "bic"}, ValueError, "score must be"),
        (NUMBERS, {"iss": 2}, TypeError, "iss is not an option"),
        (NUMBERS, {"typo": None}, TypeError, "typo is not an option"),
        (NUMBERS, {"iss_w": 4}, ValueError, "iss_w must exceed"),
        (NUMBERS, {"iss_mu": 1e308}, ValueError, "iss_mu"),
        (NUMBERS, {"nu": {"a": 0}}, ValueError, "each of the 3"),
        (NUMBERS, {"scale": 0}, ValueError, "scale must be positive"),
        (NUMBERS, {"graph_prior": 1}, ValueError, "graph_prior"),
        (LABELS, {"iss": 0}, ValueError, "iss must be positive"),
        (LABELS, {"levels": {"a": 2}}, ValueError, "at least 3"),
        (LABELS, {"levels": {"a": ["u", "v"]}}, ValueError, "lacks 'w'"),
    ],
)
def test_bad_tables_and_options_are_named(call, table, options, error, message):
    with pytest.raises(error, match=message):
        call(table, **options)


@pytest.mark.parametrize(
    ("parents", "error", "message"),
    [
        ({"a": ["b"], "b": ["c"], "c": ["a"]}, ValueError, "cycle, a -> c -> b -> a"),
        ({"a": ["a"]}, ValueError, "cycle"),
        ({"z": []}, ValueError, "unknown column 'z'"),
        ({"a": ["z"]}, ValueError, "unknown column 'z'"),
        ({"a": ["b", "b"]}, ValueError, "twice"),
        ({"a": "b"}, TypeError, "list of columns"),
        ([("a", "b")], TypeError, "must map"),
    ],
)
def test_bad_graphs_are_named(parents, error, message):
    with pytest.raises(error, match=message):
        networks.score(NUMBERS, parents)


@pytest.mark.parametrize("call", CALLS[1:])
def test_impossible_requests_are_refused(call):
    with pytest.raises(ValueError, match="required has a cycle"):
        call(NUMBERS, required=[("a", "b"), ("b", "a")])
    with pytest.raises(ValueError, match="both required and forbidden"):
        call(NUMBERS, required=[("a", "b")], forbidden=[("a", "b")])
    with pytest.raises(ValueError, match="max_parents=1"):
        call(NUMBERS, required=[("a", "c"), ("b", "c")], max_parents=1)
    with pytest.raises(TypeError, match="pairs"):
        call(NUMBERS, forbidden=("a", "b"))
    with pytest.raises(ValueError, match="past the limit"):
        call(dict.fromkeys(range(26), (0.5, 1.5)), method="exact")


@pytest.mark.parametrize("call", CALLS)
def test_an_identifier_is_refused_unless_the_score_is_chosen(call, rng):
    codes = {"a": rng.integers(3, size=40), "b": rng.integers(2, size=40)}
    for identifier in (rng.permutation(40) + 1000, [f"row {row}" for row in range(40)]):
        with pytest.raises(ValueError, match="'id' looks like an identifier"):
            call({"id": identifier, **codes})
        call({"id": identifier, **codes}, score="bdeu")


def test_constant_columns_change_neither_the_score_chosen_nor_the_edges(backend, rng):
    assert networks.search({**LABELS, "k": [0.5] * 4}).score == "bdeu"
    table = {"a": 0.2 * rng.normal(size=500), "j": np.zeros(500), "k": np.full(500, 0.1)}
    assert networks.search(table).edges == networks.search(table, method="greedy").edges == []
    assert not networks.edge_probabilities(table).matrix.any()
    assert networks.search(table, required=[("k", "a")]).edges == [("k", "a")]


def test_auto_does_not_reward_parents_that_give_each_row_its_own_cell():
    table, _ = discrete_network(14, 300, 22, 2.5)
    assert max(map(len, networks.search(table, score="bdeu").parents.values())) > 7
    assert max(map(len, networks.search(table).parents.values())) < 4
    required = [(f"x{parent}", "x0") for parent in range(1, 8)]
    assert len(networks.search(table, required=required).parents["x0"]) == 7


def test_series_must_share_an_index():
    frame = pd.DataFrame(NUMBERS)
    with pytest.raises(ValueError, match="different indexes"):
        networks.search({"a": frame["a"], "b": frame["b"].sort_values()})
