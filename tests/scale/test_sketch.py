import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import evidens as ev
from evidens._support.backend import primitives
from evidens.kde.sketch import summary

#: Enough rows that a sketch must give up holding them exactly.
LONG = 600_000
TOLERANCES = {"gaussian": 1e-6, "epanechnikov": 1e-4}


def sketch_of(data, parts=1, **columns):
    sketch = ev.DensitySketch()
    for rows in np.array_split(np.arange(len(data)), parts):
        sketch.update(data[rows], **{name: column[rows] for name, column in columns.items()})
        assert sketch.nbytes < 8e6
    return sketch


def merged(sketches):
    total = ev.DensitySketch()
    for sketch in sketches:
        total.merge(sketch)
        assert total.nbytes < 8e6
    return total


def assert_close_to_exact(sketch, data, bandwidth="auto", **weights):
    ends = np.partition(data, [200, -200])
    points = np.unique(np.r_[data[:: len(data) // 1000], ends[:200], ends[-200:]])
    for kernel, tolerance in TOLERANCES.items():
        kde = sketch.to_kde(kernel=kernel, bandwidth=bandwidth)
        assert kde.bandwidth >= sketch.resolution
        exact = ev.density(data, points, kernel=kernel, bandwidth=kde.bandwidth, **weights).values
        assert_allclose(kde.pdf(points), exact, rtol=0, atol=tolerance * exact.max())


@pytest.fixture(scope="module")
def z():
    return np.random.default_rng(5).normal(size=LONG)


@pytest.mark.parametrize("source", [*range(1, 16), "cauchy", "diamonds"])
def test_merged_in_any_order_it_gives_the_in_memory_density(source, rng, read_table):
    if source == "diamonds":
        data = read_table("diamonds.csv")["price"].astype(float)
    elif source == "cauchy":
        data = rng.standard_cauchy(LONG)
    else:
        data = ev.theory.marron_wand(source).sample(LONG, rng)
    parts = [sketch_of(part) for part in np.split(data, [len(data) // 9, len(data) // 3])]
    assert_close_to_exact(merged(rng.permutation(parts)), data)


STREAMS = {
    "sorted": np.sort,
    "falling cauchy": lambda z: -np.sort(z / z[::-1]),
    "drift": lambda z: z + np.linspace(0, 100, len(z)),
    "narrowing": lambda z: z * np.geomspace(100, 0.01, len(z)),
    "outliers": lambda z: np.r_[1e300, -1e12, z, 1e4],
    "offset": lambda z: z + 1e9,
    "tiny": lambda z: z * 1e-300,
    "huge": lambda z: z * 1e300,
    "skewed": lambda z: np.exp(3 * z),
    "distant modes": lambda z: np.r_[z, z / 2] + 1e4 * (np.r_[z[::-1], z[::-1]] > 0),
    "five modes": lambda z: z + 1e3 * (np.arange(len(z)) % 5),
    "mostly zero": lambda z: np.where(z < -0.2, 0, np.exp(z)),
    "tight clusters": lambda z: np.round(z[::-1], 1) + z * 1e-10,
    "constant start": lambda z: np.r_[np.full(400_000, 7.0), z],
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_stated_accuracy_holds_at_the_resolution(name, z):
    data = STREAMS[name](z)
    sketch = sketch_of(data, 3 if name == "distant modes" else 12)
    assert sketch.count == len(data)
    assert_close_to_exact(sketch, data, sketch.resolution)
    assert 0 < sketch.resolution < ev.select_bandwidth(data, "silverman")


def test_coarsening_of_heavy_tails_keeps_the_size_and_the_accuracy(rng):
    data = 1 / rng.uniform(-1, 1, 1_500_000) ** 5
    sketch = sketch_of(data, 10)
    assert np.count_nonzero(sketch._contents.summary.merged) > 5
    assert len(pickle.dumps(sketch)) < 8e6
    assert_close_to_exact(sketch, data, sketch.resolution)


@pytest.mark.parametrize("method", ["auto", "silverman", "scott", "sj", "isj", "lscv"])
@pytest.mark.parametrize("rounded", [False, True])
def test_selectors_see_the_rows_behind_the_summary(method, rounded, z):
    data = np.round(z, 1) if rounded else z
    h = sketch_of(data).to_kde(bandwidth=method).bandwidth
    assert h == pytest.approx(ev.select_bandwidth(data, method), rel=0.1)


@pytest.mark.parametrize("digits", [1, 12])
def test_the_default_sees_a_narrow_mode_that_takes_few_of_the_points(digits, z):
    data = np.r_[100 * z / z[::-1], 1e4 + z[:30_000].round(digits)]
    sketch = sketch_of(data, 2)
    expected = max(ev.select_bandwidth(data), sketch.resolution)
    assert sketch.to_kde().bandwidth == pytest.approx(expected, rel=0.05)


def test_a_short_stream_is_held_exactly(rng, backend):
    data, weights = rng.exponential(size=300), rng.uniform(size=300)
    sketch = sketch_of(data, 40, weights=weights)
    assert sketch.resolution == 0
    options = {"bounds": (0, None), "adaptive": True}
    expected = ev.KDE(data, weights=weights, **options)
    assert_allclose(sketch.to_kde(**options).pdf(data), expected.pdf(data), rtol=1e-9)
    assert sketch.effective_size == pytest.approx(expected.effective_size)


@pytest.mark.parametrize("repeat", [np.repeat, np.tile])
def test_a_long_stream_of_repeated_values_is_held_exactly(repeat, z):
    sketch = sketch_of(repeat(z[:260_000], 3))
    assert sketch.resolution == 0
    exact = ev.density(z[:260_000], z[:50], bandwidth=1e-5).values
    assert_allclose(sketch.to_kde(bandwidth=1e-5).pdf(z[:50]), exact, rtol=1e-9)


@pytest.mark.parametrize("data", [np.repeat, np.tile, "counts", "metropolis"])
def test_repeats_and_counts_do_not_shrink_the_bandwidth(data, z, rng):
    if data == "counts":
        rows, weights = z, {"weights": rng.poisson(1, LONG)}
    elif data == "metropolis":
        rows, weights = np.repeat(z[:400_000], rng.geometric(0.3, 400_000)), {}
    else:
        rows, weights = data(z[:20_000], 30), {}
    h = sketch_of(rows, 5, **weights).to_kde().bandwidth
    assert h == pytest.approx(ev.select_bandwidth(rows, **weights), rel=0.3)


def test_backends_agree(rng, monkeypatch, isa):
    monkeypatch.setattr(summary, "CAPACITY", 4000 + summary.FEW_ROWS)
    monkeypatch.setattr(summary, "TARGET", 2000)
    data = np.r_[rng.standard_cauchy(21_001) ** 3, 0.0, -0.0, 5e-324]
    compiled = sketch_of(data)._contents.summary.points()
    with ev.config(backend="reference"):
        reference = sketch_of(data)._contents.summary.points()
    assert np.count_nonzero(compiled[2]) > 5
    for ours, expected in zip(compiled, reference, strict=True):
        assert_allclose(ours, expected, rtol=1e-6, atol=1e-9)


def test_coarsening_twice_equals_coarsening_once(rng, backend):
    values, weights = np.sort(rng.normal(size=2000)), rng.uniform(size=2000)
    fine, coarse = (np.where(np.arange(2098) <= 1074 + e, np.inf, 0) for e in (-5, -1))
    coarsen = primitives("scale").coarsen
    once = coarsen(values, weights, coarse)
    assert_allclose(coarsen(*coarsen(values, weights, fine)[:2], coarse)[:2], once[:2], rtol=1e-8)
    for power in range(4):
        assert once[1] @ once[0] ** power == pytest.approx(weights @ values**power)


@pytest.mark.parametrize("scale", [1.0, 1e-300, 1e307])
def test_weights_keep_their_scale_across_chunks(scale, z):
    weights = np.exp(-z / 2 - 3) * np.linspace(0, 1, LONG)
    sketch = sketch_of(z, 7, weights=weights * scale)
    assert sketch.count == LONG - 1
    assert sketch.effective_size == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    assert_close_to_exact(sketch, z, 0.05, weights=weights)


@pytest.mark.parametrize("spread", [10, 0.1])
def test_the_cells_follow_the_weight_and_not_the_rows(spread, z):
    data = np.r_[z, -z] * 100
    weights = np.exp(-0.5 * ((data - 30) / spread) ** 2) + 1e-12
    sketch = sketch_of(data, 3, weights=weights)
    expected = ev.select_bandwidth(data, weights=weights)
    assert sketch.to_kde().bandwidth == pytest.approx(expected, rel=0.02)
    points = 30 + spread * z[:200]
    exact = ev.density(data, points, bandwidth=sketch.resolution, weights=weights).values
    found = sketch.to_kde(bandwidth=sketch.resolution).pdf(points)
    assert_allclose(found, exact, rtol=0, atol=1e-6 * exact.max())


@pytest.mark.parametrize("name", ["drift", "falling cauchy", "distant modes", "five modes"])
def test_long_parts_merge_wherever_their_cells_lie(name, z):
    data = STREAMS[name](np.r_[z, np.roll(z, 7) * 1.01])
    parts = [pickle.loads(pickle.dumps(sketch_of(part, 2))) for part in np.array_split(data, 3)]
    before = pickle.dumps(parts)
    sketch = merged(parts)
    assert pickle.dumps(parts) == before
    assert_close_to_exact(sketch, data, sketch.resolution)


def test_log_weights_mix_with_plain_and_absent_weights():
    sketch = ev.DensitySketch()
    sketch.update([5.0], log_weights=[-1e4])
    sketch.update(0.0)
    sketch.update([10.0, np.nan], log_weights=[np.log(3), 50], nan_policy="omit")
    sketch.update([20], weights=[4])
    values = sketch.to_kde(bandwidth=1, kernel="box").pdf([0, 5, 10, 20])
    assert_allclose(values, [1 / 8, 0, 3 / 8, 4 / 8])


def test_chunks_that_count_for_nothing_are_accepted():
    sketch = ev.DensitySketch()
    sketch.update([])
    sketch.update([np.nan], nan_policy="omit")
    sketch.update([1.0], weights=[0])
    sketch.update([1.0], log_weights=[-np.inf])
    sketch.merge(ev.DensitySketch())
    assert (sketch.count, sketch.resolution, repr(sketch)) == (0, 0, "DensitySketch(empty)")
    with pytest.raises(ValueError, match="empty"):
        pickle.loads(pickle.dumps(sketch)).to_kde()


def test_a_refused_or_interrupted_chunk_changes_nothing(z, monkeypatch):
    sketch = sketch_of(z)
    before = pickle.dumps(sketch)
    for chunk, options, message in [
        (np.r_[z, np.nan], {}, "nan_policy"),
        (np.ma.masked_greater(z, 4), {}, "masked"),
        (np.r_[z, np.inf], {"nan_policy": "omit"}, "infinite"),
        (z, {"weights": z}, "negative"),
        (z, {"weights": [0]}, "length"),
        (z.reshape(-1, 2), {}, "one-dimensional"),
    ]:
        with pytest.raises(ValueError, match=message):
            sketch.update(chunk, **options)

    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(summary.Summary, "_make_room", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sketch.update(z)
    assert pickle.dumps(sketch) == before


def test_to_kde_refuses_what_the_sketch_cannot_give(z):
    sketch = sketch_of(z)
    for options, error, message in [
        ({"bandwidth": sketch.resolution * 0.99}, ValueError, "resolution"),
        ({"weights": z}, TypeError, "pass it to update"),
        ({"effective_size": "autocorrelation"}, ValueError, "in order"),
        ({"bounds": (z.min() + 1e-9, None)}, ValueError, "outside the bounds"),
    ]:
        with pytest.raises(error, match=message):
            sketch.to_kde(**options)
    with pytest.raises(TypeError, match="DensitySketch"):
        sketch.merge(z)


def test_nothing_is_shared_with_chunks_copies_or_fits(z):
    chunk = z[:100].copy()
    first, second = sketch_of(z), ev.DensitySketch()
    second.merge(first)
    second.update(chunk)
    kde, twin = second.to_kde(bandwidth=0.1), copy.copy(second)
    chunk[:] = 0
    first.update(z + 1)
    twin.merge(twin)
    assert twin.count == 2 * second.count
    assert_array_equal(second.to_kde(bandwidth=0.1).pdf(z[:50]), kde.pdf(z[:50]))


def test_python_threads_can_share_a_sketch(z):
    sketch = ev.DensitySketch()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(sketch.update, np.array_split(z, 100)))
    assert sketch.count == LONG
    assert_close_to_exact(sketch, z, 0.05)


def test_counts_pass_two_to_the_31(z):
    sketch = sketch_of(z)
    for _ in range(13):
        sketch.merge(sketch)
    assert sketch.count == LONG << 13
    assert sketch.effective_size == pytest.approx(LONG << 13)
    assert_close_to_exact(sketch, z, 0.05)


@pytest.mark.parametrize("dtype", ["f4", "i8", "i1"])
def test_other_types_give_the_float64_result(dtype, z):
    data = (z * (20 if dtype == "i1" else 1e6)).astype(dtype)
    sketch = ev.DensitySketch()
    sketch.update(data[::-1])
    assert_close_to_exact(sketch, data.astype(float), data.std() / 20)


def test_a_summary_has_no_observations_to_leave_out(rng):
    sketch = ev.DensitySketch()
    sketch.update(rng.normal(size=400_000))
    with pytest.raises(ValueError, match="no longer holds them"):
        pickle.loads(pickle.dumps(sketch.to_kde(bandwidth=0.1))).loo_logpdf()
