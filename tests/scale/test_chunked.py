import os
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import evidens as ev
from evidens.kde.chunked import correlation, rows, sources

OPTIONS = [
    {},
    {"bandwidth": "silverman", "effective_size": 50},
    {"bandwidth": 0.2},
    {"bandwidth": 0.2, "kernel": "uniform"},
    {"bandwidth": 0.2, "kernel": ev.kernel("epanechnikov", order=4)},
    {"bandwidth": 0.2, "bounds": (0, None)},
    {"bandwidth": 0.2, "bounds": (0, None), "kernel": "triangular"},
    {"bandwidth": 0.2, "bounds": (0, 30), "boundary": "reflect"},
    {"bandwidth": 0.2, "bounds": (0, 30), "boundary": "periodic"},
    {"effective_size": "autocorrelation", "bandwidth": "scott"},
    {"adaptive": True},
    {"bias_correction": True, "bounds": (0, None)},
]


@pytest.fixture(autouse=True)
def _one_task_at_a_time(request):
    if "client" in request.fixturenames:
        yield
    else:
        with dask.config.set(scheduler="synchronous"):
            yield


@pytest.fixture
def _never_gathered(monkeypatch):
    """Short arrays take the path of those too long to copy."""
    monkeypatch.setattr(sources.DaskChunks, "most_copied", 0)
    monkeypatch.delattr(sources.DaskChunks, "gathered")
    monkeypatch.delattr(sources.Chunks, "gathered")


def assert_same_curve(ours, expected, tolerance=1e-10):
    assert_allclose(ours.bandwidth, expected.bandwidth, rtol=tolerance)
    assert_allclose(np.hstack(ours.points), np.hstack(expected.points), rtol=1e-12, atol=1e-12)
    assert_allclose(ours.values, expected.values, rtol=0, atol=tolerance * expected.values.max())


@pytest.mark.parametrize("options", [*OPTIONS, {"effective_size": "autocorrelation"}], ids=str)
@pytest.mark.parametrize("points", [None, 40])
def test_a_dask_array_gives_the_in_memory_curve(options, points, rng):
    data = rng.gamma(2, size=3000)
    lazy = da.from_array(data, chunks=((1, 0, 999, *[200] * 10),))
    assert_same_curve(ev.density(lazy, points, **options), ev.density(data, points, **options))


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_option_works_without_gathering_the_rows(options, rng):
    data, logs = rng.gamma(2, size=3000), rng.normal(size=3000) - 1e4
    data[:700], logs[1000:1300], logs[2500:] = np.nan, -np.inf, logs[2500:] - 3
    options = options | {"nan_policy": "omit"}
    lazy = ev.density(da.from_array(data, 300), log_weights=da.from_array(logs, 700), **options)
    assert_same_curve(lazy, ev.density(data, log_weights=logs, **options), 1e-9)


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize("name", ["claw", "cauchy", "rounded"])
def test_a_long_array_is_summed_exactly_at_nearly_the_same_bandwidth(name, rng):
    claw = ev.theory.marron_wand(10).sample(600_000, rng)
    data = {"claw": claw, "cauchy": rng.standard_cauchy(600_000), "rounded": claw.round(2)}[name]
    curve = ev.density(da.from_array(data, 200_000))
    assert curve.bandwidth == pytest.approx(ev.select_bandwidth(data), rel=0.01)
    assert curve.mass == pytest.approx(1, abs=0.01)
    assert_same_curve(curve, ev.density(data, curve.points, bandwidth=curve.bandwidth))


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize("options", [{}, {"bounds": [(0, None), None], "boundary": "reflect"}])
def test_grids_add_over_chunks(options, rng, monkeypatch):
    data, weights = rng.gamma(3, size=(4000, 2)), rng.uniform(size=4000)
    lazy, options = da.from_array(data, (900, 1)), options | {"weights": weights}
    assert_same_curve(ev.density(lazy, 30, **options), ev.density(data, 30, **options), 2e-4)
    monkeypatch.setattr(rows, "SUBSAMPLE", 4000)
    curve = ev.density(lazy, 30, **options)
    assert_allclose(curve.bandwidth, ev.density(data, 30, **options).bandwidth, rtol=0.15)
    options["bandwidth_matrix"] = curve.bandwidth_matrix
    assert_same_curve(curve, ev.density(data, curve.points, **options), 2e-4)
    assert_same_curve(ev.density(lazy, curve.points, **options), curve)


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_linear_boundary_adds_over_chunks_that_lie_apart(kernel, rng):
    data = rng.exponential(size=(4000, 2)) @ [[1, 0.5], [0, 1]]
    data, points = data[np.argsort(data[:, 0])], (np.linspace(-0.5, 4, 19), np.linspace(0, 4, 20))
    options = {"bounds": [(0, None), (0, 20)], "kernel": kernel, "weights": rng.uniform(size=4000)}
    lazy = ev.density(da.from_array(data, ((100, 400, 3500), 2)), points, **options)
    assert_same_curve(lazy, ev.density(data, points, **options), 5e-4)


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize(("columns", "memory"), [(1, 0.5), (1, 0.9995), (2, 0.9)])
def test_a_long_chain_gets_nearly_the_same_bandwidth(columns, memory, rng, monkeypatch):
    monkeypatch.setattr(rows, "SUBSAMPLE", 20_000)
    monkeypatch.setattr(correlation, "MOST_SUMS", 10_000)
    chain = lfilter([1], [1, -memory], rng.normal(size=(200_000, columns)), axis=0)
    options = {"effective_size": "autocorrelation"}
    curve = ev.density(da.from_array(chain, (30_000, 1)), 8, **options)
    expected = ev.density(chain, 8, **options).bandwidth
    assert_allclose(curve.bandwidth, expected, rtol=0.01 if columns == 1 else 0.1)


def test_filtered_arrays_series_and_labelled_arrays(rng, backend):
    data = rng.normal(size=200)
    lazy, expected = da.from_array(data, 70), ev.density(data[data > 0], 9, bandwidth=0.3)
    series = dd.from_pandas(pd.Series(data, name="x"), npartitions=3)
    for source, names in [
        (lazy[lazy > 0], None),
        (lazy[lazy > 0][:, None], None),
        (da.ma.masked_less(lazy, 0), None),
        (series[series > 0], ("x",)),
        (xr.DataArray(lazy, name="y").where(lambda y: y > 0), ("y",)),
    ]:
        curve = ev.density(source, 9, bandwidth=0.3, nan_policy="omit")
        assert_same_curve(curve, expected)
        assert curve.names == names


@pytest.mark.usefixtures("_never_gathered")
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([0, 1, 2, np.nan], {}, "starts at row 2.*nan_policy"),
        ([np.nan] * 4, {"nan_policy": "omit"}, "no row"),
        ([0, 1, 2, 3], {"weights": [0, 0, 0, 0]}, "no row"),
        ([0, 1, 2, 3], {"weights": [1, 1, -1, 1]}, "negative"),
        ([0, 1, 2, 3], {"weights": [1, 1]}, "length 4"),
        ([0, 1, 2, 3], {"bounds": (1, None)}, "outside the bounds"),
        ([0, 1, 2, 3], {"effective_size": 0.5}, "at least 1"),
        ([0, 1, 2, 3], {"effective_size": "many"}, "effective_size"),
        ([[0, 1], [2, 3]], {"adaptive": True}, "all the rows"),
        ([1, 1, 1, 1], {}, "no spread"),
        ([[[0]]], {}, "shape"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        ev.density(da.from_array(np.array(data), 2), **options)


@pytest.fixture
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(processes=True, host="127.0.0.1", silence_logs=50, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.filterwarnings("ignore")  # Dask's own, as it restarts the worker
def test_a_cluster_gives_the_same_curve_even_if_a_worker_dies(client, rng, tmp_path, monkeypatch):
    data, marker, here = rng.normal(size=20_000), tmp_path / "died", os.getpid()

    def die_once(block, block_id):
        assert os.getpid() != here
        if block_id == (6,) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    lazy, expected = da.from_array(data, 2000), ev.density(data)
    assert_same_curve(ev.density(lazy), expected)
    monkeypatch.setattr(sources.DaskChunks, "most_copied", 0)
    assert_same_curve(ev.density(lazy.map_blocks(die_once, meta=data[:0])), expected)
    assert marker.exists()


@pytest.mark.parametrize("case", ["plain", "int16", "missing", "distant modes"])
def test_a_memory_map_is_not_loaded_whole(case, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAPPED_CHUNK", 1 << 17)
    data, options = np.tile(rng.normal(size=1_000_003), 6), {"bandwidth": 0.1}
    if case == "plain":
        options = {}
    elif case == "int16":
        data, options = (data * 100).astype(np.int16), {}
    elif case == "missing":
        data[::7], options["nan_policy"] = np.nan, "omit"
    else:
        data[::2] += 1e6
    np.save(tmp_path / "data.npy", data)
    mapped = np.asarray(np.load(tmp_path / "data.npy", mmap_mode="r"))
    tracemalloc.start()
    curve = ev.density(mapped, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * data.size * 0.7
    assert curve.mass == pytest.approx(1, abs=0.01)
    expected = ev.density(data, curve.points, **options)
    assert_same_curve(curve, expected, 0.01 if case == "int16" else 1e-10)
