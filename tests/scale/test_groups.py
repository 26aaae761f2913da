import datetime
import itertools
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evidens as ev
from evidens.kde.groups.labels import read_groups

KERNELS = ["gaussian", "epanechnikov", "uniform", "box", "triangular", "biweight", "triweight"]


@pytest.fixture
def ragged(rng):
    """Positive values in shuffled groups of unlike size and scale."""
    groups = rng.permutation(np.repeat([7, -2, 30, 4], [150, 40, 300, 9]))
    return rng.gamma(2, size=len(groups)) * (1 + groups % 3), groups


def assert_rows_match_density(table, data, groups, **options):
    for row, label in enumerate(table.labels):
        rows = groups == label
        own = {k: v[rows] if k.endswith("weights") else v for k, v in options.items()}
        curve = ev.density(data[rows], table.points, **own)
        assert table.status[row] == "ok"
        assert_allclose(table.bandwidth[row], curve.bandwidth, rtol=1e-9)
        assert_allclose(table.values[row], curve.values, atol=1e-9 * curve.values.max(), rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bandwidth": 0.4},
        *(
            {"bandwidth": name}
            for name in ("silverman", "scott", "sj", "isj", "lscv", "likelihood")
        ),
        {"kernel": ev.kernel("gaussian", order=4)},
        {"bounds": (0, None)},
        {"bounds": (0, 25)},
        {"bounds": (0, 40), "kernel": "epanechnikov"},
        {"bounds": (0, None), "kernel": "uniform", "bandwidth": 0.7},
        {"bounds": (0, 25), "bandwidth": 9.0},
        {"bounds": (0, 25), "bandwidth": 19.0, "kernel": "triangular"},
        {"bounds": (0, 25), "bandwidth": 40.0, "kernel": "biweight"},
        {"bounds": (0, None), "boundary": "reflect"},
        {"bounds": (0, 40), "boundary": "periodic", "bandwidth": 9.0},
        {"bias_correction": True},
        {"adaptive": True},
        {"effective_size": 20},
        {"effective_size": "autocorrelation"},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_row_is_the_density_of_its_group(ragged, rng, options, weighted):
    data, groups = ragged
    options = options | ({"weights": rng.uniform(size=len(data))} if weighted else {})
    table = ev.density_by_group(data, groups, **options)
    assert table.labels.tolist() == [-2, 4, 7, 30]
    assert table.sizes.tolist() == [40, 9, 150, 300]
    assert_rows_match_density(table, data, groups, **options)
    assert_allclose(np.trapezoid(table.values, table.points), 1, atol=0.01)


@pytest.mark.parametrize("kernel", KERNELS)
def test_values_are_the_textbook_sums(ragged, kernel, isa):
    data, groups = ragged
    points = np.array([3.0, -np.inf, 0.5, 9.0, 0.5, 1e300, 2.0])
    table = ev.density_by_group(data, groups, points, kernel=kernel, bandwidth=0.7)
    for label, row in zip(table.labels, table.values, strict=True):
        terms = ev.kernel(kernel)((points[:, None] - data[groups == label]) / 0.7)
        assert_allclose(row, terms.mean(axis=1) / 0.7, atol=1e-11)


@pytest.mark.parametrize("boundary", ["linear", "reflect", "periodic"])
def test_both_bounds_hold_for_blocks_of_groups(boundary, rng, backend, monkeypatch):
    monkeypatch.setattr("evidens.kde.groups.estimates.CELLS_AT_ONCE", 250)
    groups = np.r_[rng.integers(5, size=500), 5]
    data, options = rng.uniform(-1, 2, 501), {"bounds": (-1, 2), "boundary": boundary}
    points = [2, -1, -1.5, 0.3, 1.9, -0.9, np.inf, 2.1]
    table = ev.density_by_group(data, groups, points, bandwidth=0.1, **options)
    assert_rows_match_density(table, data, groups, bandwidth=0.1, **options)
    table = ev.density_by_group(data, groups, points, bandwidth="silverman", **options)
    assert np.isnan(table.values).any(axis=1).tolist() == [False] * 5 + [True]
    assert np.isnan(table.values[-1]).all()


@pytest.mark.parametrize("kernel", ["gaussian", "uniform", "triweight"])
@pytest.mark.parametrize("bandwidth", [0.01, 0.5])
def test_tiny_groups_and_heavy_tails_are_the_textbook_sums(kernel, bandwidth, rng, isa):
    groups = np.repeat(np.arange(5), [1, 3, 30, 300, 900])
    data, weights = rng.standard_cauchy(len(groups)), rng.uniform(size=len(groups))
    points = np.r_[np.linspace(-30, 30, 601), data[::5]]
    options = {"kernel": kernel, "bandwidth": bandwidth, "weights": weights}
    table = ev.density_by_group(data, groups, points, **options)
    terms = ev.kernel(kernel)((points[:, None] - data) / bandwidth) / bandwidth
    for group, row in enumerate(table.values):
        expected = np.average(terms, axis=1, weights=weights * (groups == group))
        assert_allclose(row, expected, rtol=0, atol=1e-10 * expected.max())


def test_backends_and_thread_counts_agree(rng):
    groups = rng.integers(300, size=9000)
    data = rng.normal(groups % 5)
    options = {"weights": rng.uniform(size=9000), "bandwidth": "silverman"}
    with ev.config(backend="reference"):
        expected = ev.density_by_group(data, groups, 20, **options)
    for threads in (1, 3):
        with ev.config(threads=threads):
            table = ev.density_by_group(data, groups, 20, **options)
        assert_allclose(table.points, expected.points, rtol=1e-9)
        assert_allclose(table.values, expected.values, atol=1e-9)


@pytest.mark.parametrize("dtype", ["i8", "i2", "U9"])
def test_threads_keep_each_groups_rows_in_order(dtype, rng):
    groups = np.r_[rng.integers(3000, size=150_000), 3000:3100].astype(dtype)
    with ev.config(threads=3):
        grouping = read_groups(groups, len(groups))
        rows = grouping.arranged(np.arange(len(groups)))
    assert_array_equal(grouping.labels, np.unique(groups))
    assert_array_equal(rows, np.argsort(groups, kind="stable"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", ["groups", "sketch"])
def test_arrays_edited_during_a_call_corrupt_nothing(call, rng, race):
    clean, labels = rng.standard_cauchy(400_000 if call == "sketch" else 20_000), np.arange(20_000)
    data, groups = clean.copy(), labels % 50

    def vandalise(done):
        for value in itertools.cycle([np.nan, np.inf, -1e300]):
            data[::3], groups[::3] = value, labels[::3]
            data[:], groups[:] = clean, labels % 50
            if done.wait(1e-4):
                return

    def run():
        if call == "groups":
            return ev.density_by_group(data, groups, 20, bandwidth="silverman").values
        sketch = ev.DensitySketch()
        sketch.update(data)
        return sketch.resolution

    expected = run()
    race(vandalise, [run] * 10)
    assert_array_equal(run(), expected)


def test_a_large_group_among_small_ones(rng):
    groups = np.minimum(rng.integers(-3, 3000, size=400_000), 0)
    data = rng.normal(size=len(groups)).astype(np.float32)
    assert_rows_match_density(ev.density_by_group(data, groups, 50), data, groups)


def test_a_failed_group_leaves_the_others_alone(rng, backend):
    z = rng.normal(size=50)
    data = np.r_[z, np.full(50, 0.1), 3.0, np.nan, np.nan, 1.0, 2.0]
    groups = np.repeat(["fine", "flat", "one", "only nan", "weightless"], [50, 50, 1, 2, 2])
    options = {"weights": groups != "weightless", "nan_policy": "omit"}
    table = ev.density_by_group(data, groups, **options)
    assert table.status[0] == "ok"
    assert all("no spread" in status for status in table.status[1:3])
    assert all("no data" in status for status in table.status[3:])
    assert np.isnan(table.values[1:]).all()
    assert np.isnan(table.bandwidth[1:]).all()
    assert_allclose(table["fine"].values, ev.density(z, table.points).values, atol=1e-9)
    assert "4 not estimated" in repr(table)
    given = ev.density_by_group(data, groups, [0.1, 3.0], bandwidth=2.0, **options)
    assert_allclose(given.values[[1, 2], [0, 1]], 0.5 / np.sqrt(2 * np.pi))


@pytest.mark.parametrize("points", [None, 5])
def test_every_group_may_fail(points):
    table = ev.density_by_group([1.0, 2.0], ["a", "b"], points)
    assert np.isnan(table.values).all()


def test_weights_are_scaled_within_each_group(ragged, rng):
    data, groups = ragged
    logs = rng.normal(size=len(data))
    expected = ev.density_by_group(data, groups, 30, weights=np.exp(logs)).values
    for options in (
        {"log_weights": logs - 1e4 * groups},
        {"weights": np.exp(logs) * np.where(groups == 7, 1e-300, 1e300)},
    ):
        assert_allclose(
            ev.density_by_group(data, groups, 30, **options).values, expected, atol=1e-8
        )


@pytest.mark.parametrize("options", [{}, {"kernel": "uniform"}, {"adaptive": True}], ids=str)
def test_default_points_resolve_unlike_groups(rng, options):
    z = rng.normal(size=200)
    parts = [z, z * 1e-6, z * 1e4, z + 1e9, np.r_[z, 1e12], np.exp(3 * z), rng.standard_cauchy(200)]
    groups = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    table = ev.density_by_group(np.concatenate(parts), groups, **options)
    assert set(table.status) == {"ok"}
    assert (np.diff(table.points) > 0).all()
    assert_allclose(np.trapezoid(table.values, table.points), 1, atol=0.01)


def test_default_points_stay_few_for_many_heavy_tails(rng):
    table = ev.density_by_group(rng.standard_cauchy(100_000), rng.integers(500, size=100_000))
    assert len(table.points) < 12_000
    assert_allclose(np.trapezoid(table.values, table.points), 1, atol=0.01)


@pytest.mark.parametrize("options", [{}, {"kernel": "epanechnikov", "bounds": (-5, None)}], ids=str)
def test_a_fill_value_does_not_fail_its_group(rng, options):
    data, groups = np.r_[rng.normal(size=1000), 1e20, 1e300], np.arange(1002) % 2
    table = ev.density_by_group(data, groups, **options)
    assert_rows_match_density(table, data, groups, **options)
    assert_allclose(np.trapezoid(table.values, table.points), 1, atol=0.01)


@pytest.mark.parametrize(("shift", "scale"), [(1e3, 1), (0, 1e3), (1e7, 1e-3)])
def test_default_axes_resolve_unlike_groups(shift, scale, rng):
    z = rng.normal(size=(300, 2))
    table = ev.density_by_group(np.r_[z, z * [scale, 1] + shift], np.arange(600) // 300)
    assert_allclose([table[0].mass, table[1].mass], 1, atol=0.01)


def test_a_group_too_fine_for_float64_says_so():
    table = ev.density_by_group([0, 1, 1e17], [0, 0, 1], bandwidth=0.5)
    assert table.status[0] == "ok"
    assert "unresolved" in table.status[1]
    assert np.isnan(table.values[1]).all()


DAY = datetime.date(2020, 1, 2)
TIMES = np.array(["2021", "2020", "NaT", "2021"], "M8[ns]")


@pytest.mark.parametrize(
    ("groups", "labels"),
    [
        (["b", "a", None, "b"], ["a", "b", None]),
        (np.array(["long name b", "long name a", "z", "long name b"]), None),
        (np.array([b"b", b"a", b"c", b"b"]), [b"a", b"b", b"c"]),
        (np.array(["b", "a", "c", "b"], np.dtypes.StringDType()), ["a", "b", "c"]),
        (np.array([5, -1, 9, 5], np.int8), [-1, 5, 9]),
        ([2**70, 1, 2**70 + 1, 2**70], [1, 2**70, 2**70 + 1]),
        ([2**63, -1, 2**63 + 1, 2**63], [-1, 2**63, 2**63 + 1]),
        (np.array([0.0, -1, np.nan, -0.0]), None),
        (["1", 1, float("nan"), "1"], [1, "1", None]),
        ([(1, "b"), (1, "a"), (1, None), (1, "b")], [(1, "a"), (1, "b"), (1, None)]),
        ([2j, DAY.year, None, 2j], [2020, 2j, None]),
        (np.ma.masked_equal([2, 1, 0, 2], 0), [1, 2, None]),
        (np.array([[1, 2], [1, 1], [2, 0], [1, 2]]), [(1, 1), (1, 2), (2, 0)]),
        ([np.array([1, 1, 2, 1]), pd.Series([2, 1, 0, 2])], [(1, 1), (1, 2), (2, 0)]),
        (TIMES, None),
        (pd.Series(TIMES).dt.tz_localize("UTC"), None),
        (pd.Series(["b", "a", None, "b"], index=[3, 2, 1, 0]), ["a", "b", None]),
        (pd.Series(["b", "a", pd.NA, "b"], dtype=object), ["a", "b", None]),
        (pd.Categorical(["b", "a", None, "b"], ["unused", "b", "a"]), ["a", "b", None]),
        (pd.array([2**60 + 1, 2**60, None, 2**60 + 1], "Int64"), [2**60, 2**60 + 1, None]),
        (pd.DataFrame({"x": list("aaba"), "y": [2, 1, 0, 2]}), [("a", 1), ("a", 2), ("b", 0)]),
        (pl.Series(["b", "a", None, "b"]), ["a", "b", None]),
        (pl.Series(["b", "a", None, "b"], dtype=pl.Categorical), ["a", "b", None]),
        (pl.Series([2**60 + 1, 2**60, None, 2**60 + 1]), [2**60, 2**60 + 1, None]),
        (pl.Series([True, False, None, True]), [False, True, None]),
        (pl.Series([DAY, DAY.replace(day=1), None, DAY]), None),
        (pl.Series(TIMES), None),
        (pl.Series(np.array([2, 1, 3, 2], "M8[ns]")), None),
        (pa.array(np.array([2, 1, "NaT", 2], "m8[ns]")), None),
        (pl.Series([datetime.time(2), datetime.time(1), None, datetime.time(2)]), None),
        (pl.DataFrame({"x": list("aaba"), "y": [2, 1, 0, 2]}), [("a", 1), ("a", 2), ("b", 0)]),
        (pa.array(["b", "a", None, "b"]).dictionary_encode(), ["a", "b", None]),
    ],
)
def test_labels_of_any_type_are_sorted_with_the_missing_one_last(groups, labels, backend):
    table = ev.density_by_group([0, 10, 20, 0], groups, [0, 10, 20], bandwidth=1, kernel="box")
    assert_array_equal(table.values, [[0, 1, 0], [1, 0, 0], [0, 0, 1]])
    assert labels is None or table.labels.tolist() == labels
    for label, row in zip(table.labels, table.values, strict=True):
        assert_array_equal(table[label].values, row)
    with pytest.raises(KeyError, match="no group"):
        table["absent"]


@pytest.mark.parametrize("column", [np.array, pl.Series, pd.Series])
def test_a_time_finds_its_group_however_it_is_written(column):
    days = np.array([DAY, DAY.replace(day=1)], "M8[us]")
    table = ev.density_by_group([1.0, 0.0], column(days), [1], bandwidth=1, kernel="box")
    for label in (DAY, days[0], pd.Timestamp(DAY), datetime.datetime(2020, 1, 2)):
        assert table[label].values == [1]
    assert DAY.replace(day=3) not in table


def test_every_way_of_being_missing_is_one_group():
    groups = [None, float("nan"), np.nan, pd.NA, pd.NaT, "a"]
    assert ev.density_by_group(range(6), groups, 2, bandwidth=1).sizes.tolist() == [1, 5]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"groups": [0, 1]}, ValueError, "groups must have length 4"),
        ({"groups": "abcd"}, TypeError, "one label for each row"),
        ({"groups": [{}, {}, {}, {}]}, TypeError, "hashable"),
        ({"data": [0, 1, 2, np.nan]}, ValueError, "nan_policy"),
        ({"data": [0, 1, 2, np.inf], "nan_policy": "omit"}, ValueError, "infinite"),
        ({"weights": [-1, -1, -1, -1]}, ValueError, "log_weights"),
        ({"bounds": (1, None)}, ValueError, "outside the bounds"),
        ({"bandwidth": "best"}, ValueError, "bandwidth"),
        ({"bandwidth": 1e4, "bounds": (0, 3)}, ValueError, "width of the bounds"),
        ({"effective_size": "many"}, ValueError, "effective_size"),
        ({"colour": "red"}, TypeError, "unknown option"),
        ({"data": [-1e308, 0, 1, 1e308], "bandwidth": 1}, ValueError, "overflows"),
        ({"points": [np.nan]}, ValueError, "points"),
    ],
)
def test_bad_input_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        ev.density_by_group(**{"data": [0, 1, 2, 3], "groups": [0, 0, 1, 1], **arguments})


@pytest.mark.parametrize(("columns", "points"), [(1, 10**7), (1, 10**12), (2, 5000)])
def test_a_table_past_the_limit_is_refused_before_it_is_allocated(columns, points, rng):
    tracemalloc.start()
    with pytest.raises(ValueError, match="limit"):
        ev.density_by_group(
            rng.normal(size=(640, columns)), np.arange(640) % 64, points, bandwidth=1
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e7


@pytest.mark.parametrize("points", [None, 12, ([0.0, 1.0], 7)], ids=str)
def test_groups_in_two_dimensions_share_their_axes(points, rng):
    groups = np.repeat([0, 1, 2], [200, 150, 1])
    data = rng.normal(groups[:, None] * [3, -1], size=(351, 2))
    table = ev.density_by_group(data, groups, points)
    for group in (0, 1):
        curve = ev.density(data[groups == group], table.points)
        assert_allclose(table.values[group], curve.values, atol=1e-12)
        assert_allclose(table.bandwidth[group], curve.bandwidth)
        assert points is not None or table[group].mass == pytest.approx(1, abs=0.01)
    assert table.status[2] != "ok"
    assert np.isnan(table.values[2]).all()
    assert np.isnan(ev.density_by_group(data[-2:], groups[-2:], points).values).all()
    with pytest.raises(ValueError, match="selector"):
        ev.density_by_group(data, groups, points, bandwidth="sj")
