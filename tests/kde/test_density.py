import tracemalloc

import numpy as np
import pytest

import evidens as ev


def assert_within_contract(values, expected):
    assert abs(values - expected).max() <= 1e-10 * abs(expected).max()


SHAPES = {
    "normal": lambda z: (z, 0.3),
    "sorted": lambda z: (np.sort(z), 0.3),
    "tiny bandwidth": lambda z: (z, 2e-3),
    "huge bandwidth": lambda z: (z, 40.0),
    "offset": lambda z: (z + 1e9, 0.3),
    "outlier": lambda z: (np.append(z, 1e12), 0.3),
    "ties on the support's edge": lambda z: (np.round(2 * z), 1.0),
    "large units": lambda z: (z * 1e300, 3e299),
    "small units": lambda z: (z * 1e-300, 3e-301),
    "bandwidth below the spacing": lambda z: (100 * z + 1e17, 3.0),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_path_gives_the_textbook_sum(isa, kernel, shape, z, rng, textbook):
    data, h = SHAPES[shape](z)
    weights = rng.random(len(data))
    points = np.concatenate([data[-20:], data[:9] + h, data[:9] - h, data[:30] + h * z[:30]])
    expected = textbook(data, points, h, kernel, weights)
    options = {"bandwidth": h, "kernel": kernel}
    binned = ev.density(data, points, weights=weights, **options).values
    swept = ev.density(data, np.tile(points, 5), weights=weights, **options).values
    long = ev.KDE(np.tile(data, 5), weights=np.tile(weights, 5), **options)
    for values in (
        binned,
        swept[: len(points)],
        np.concatenate([long.pdf(points[:30]), binned[30:]]),
    ):
        assert_within_contract(values, expected)
        assert values.min() >= 0


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov", "triweight"])
@pytest.mark.parametrize("threads", [1, 3])
def test_long_samples_on_even_grids(isa, name, threads, z, textbook):
    data = np.tile(z + 1e9, 1601)
    with ev.config(threads=threads):
        curve = ev.density(data, 257, bandwidth=0.21, kernel=name)
    assert len(curve.points) == 257
    assert_within_contract(curve.values, textbook(z + 1e9, curve.points, 0.21, name))


@pytest.mark.parametrize("decimals", [1, 12])
@pytest.mark.parametrize("h", [1e-3, 0.011, 0.024, 0.05, 0.1, 0.37, 3.0])
def test_even_grids_at_any_ratio_of_step_to_bandwidth(isa, kernel, decimals, h, z, u, textbook):
    # Rounded to one decimal, the data sits on the supports' edges for some h.
    data, points = np.round(z, decimals), np.linspace(-2, 4, 61)
    curve = ev.density(np.tile(data, 9), points, bandwidth=h, kernel=kernel, weights=np.tile(u, 9))
    assert_within_contract(curve.values, textbook(data, points, h, kernel, u))


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov", "triweight"])
@pytest.mark.parametrize("power", [1, 3])
def test_a_long_sample_is_checked_while_it_is_binned(isa, name, power, z, textbook):
    data, points = np.tile(z, 40), np.linspace(-1, 1, 64) ** power
    options = {"bandwidth": 0.5, "kernel": name}
    for row in (0, 777, -1):
        for far in (1e12, -1.7e308):
            data[row] = far
            values = ev.density(data, points, **options).values
            with np.errstate(over="ignore"):
                assert_within_contract(values, textbook(data, points, 0.5, name))
        for bad, word in ((np.nan, "NaN"), (np.inf, "infinite"), (-np.inf, "infinite")):
            data[row] = bad
            with pytest.raises(ValueError, match=word):
                ev.density(data, points, **options)
        data[row] = 0


def test_a_sample_long_enough_to_sort_on_threads(z, textbook):
    with ev.config(threads=4):
        kde = ev.KDE(np.tile(z, 2200), bandwidth=0.3)
        np.testing.assert_allclose(kde.logpdf(z[:50]), np.log(textbook(z, z[:50], 0.3)), atol=1e-9)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("h", np.geomspace(1, 2, 9)[1:])
def test_one_value_anywhere_in_a_cell_is_within_the_stated_error(isa, offset, h, textbook):
    for value in offset + np.linspace(0, h / 3, 7):
        points = value + h * np.linspace(-12, 12, 1001)
        expected = textbook(np.array([value]), points, h)
        values = ev.density([value], points, bandwidth=h).values
        assert abs(values - expected).max() < 4e-11 * expected.max()
        groups = ev.density_by_group([value], [0], points[::25], bandwidth=h)
        assert_within_contract(groups.values[0], expected[::25])


@pytest.mark.parametrize("threads", [1, 3])
def test_clusters_of_points_far_apart_in_a_long_sample(isa, threads, rng, textbook):
    data = rng.uniform(-3000, 3000, 60_000)
    points = np.sort(rng.uniform(-3010, 3010, (40, 1)) + rng.normal(size=(40, 4)), axis=None)
    with ev.config(threads=threads):
        values = ev.density(data, points, bandwidth=0.3).values
    assert_within_contract(values, textbook(data, points, 0.3))


@pytest.mark.parametrize("order", [4, 6])
def test_signed_kernels_equal_the_reference(isa, kernel, order, z):
    options = {"bandwidth": 0.4, "kernel": ev.kernel(kernel, order)}
    with ev.config(backend="reference"):
        expected = ev.density(z, 100, **options).values
    assert expected.min() < 0
    assert_within_contract(ev.density(np.tile(z, 400), 100, **options).values, expected)


def test_millions_of_weighted_ties_do_not_build_up_rounding():
    data, weights = np.broadcast_to(0.123, 20_000_000), np.broadcast_to(0.1, 20_000_000)
    curve = ev.density(data, [0.0, 0.3], bandwidth=0.5, kernel="epanechnikov", weights=weights)
    assert_within_contract(curve.values, 1.5 * (1 - ((curve.points - 0.123) / 0.5) ** 2))


def test_outside_values(backend, outside_values, read_table):
    for case in outside_values["kde_1d"].values():
        data, known = read_table(case["file"])[case["column"]], case["density"]
        values = ev.density(data, known["points"], bandwidth=known["h"]).values
        assert_within_contract(values, np.array(known["values"]))


@pytest.mark.parametrize("h", [0.08, 0.35, 1.2])
def test_default_points_hold_unit_mass(backend, kernel, h):
    data = np.outer([-1, 1], [0.7, 1.1, 1.4, 1.8]).ravel()
    assert ev.density(data, bandwidth=h, kernel=kernel).mass == pytest.approx(1, abs=0.01)
    assert ev.KDE(data, bandwidth=h, kernel=kernel).probability(-20, 20) == pytest.approx(
        1, abs=1e-14
    )


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_a_grid_makes_no_copy_of_the_data(dtype, rng):
    data = (100 * rng.normal(size=600_000)).astype(dtype)[::2]
    ev.density(data[:10], 8, bandwidth=5)
    tracemalloc.start()
    ev.density(data, 1024, bandwidth=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 10


def test_points_may_be_unsorted_infinite_or_empty(backend, z, textbook):
    points = np.array([1.0, np.inf, -2.0, 1.0, -np.inf])
    curve = ev.density(z, points, bandwidth=0.3)
    assert_within_contract(curve.values, textbook(z, points, 0.3))
    points[0] = 5
    assert curve.points[0] == 1
    assert ev.density(z, [], bandwidth=0.3).values.shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"points": 1}, ValueError, "at least 2"),
        ({"points": 10**12}, ValueError, "limit"),
        ({"points": 100.0}, ValueError, "count"),
        ({"points": [0, np.nan]}, ValueError, "NaN"),
        ({"bandwidth": 0}, ValueError, "positive"),
        ({"bandwidth": np.nan}, ValueError, "finite"),
        ({"bandwidth": 1e-320}, ValueError, "Rescale"),
        ({"bandwidth": [1, 2]}, ValueError, "one number"),
        ({"bandwidth": "best"}, ValueError, "silverman"),
        ({"kernel": "cosine"}, ValueError, "epanechnikov"),
        ({"bw": 1}, TypeError, "unknown option 'bw'"),
        ({"boundary": "reflect"}, ValueError, "needs bounds"),
        ({"bounds": (9, -9)}, ValueError, "low < high"),
        ({"bounds": 3}, ValueError, "open end"),
        ({"bounds": (-9, None), "boundary": "periodic"}, ValueError, "both ends"),
        ({"adaptive": "yes"}, TypeError, "True or False"),
        ({"adaptive": True, "kernel": ev.kernel("gaussian", 4)}, ValueError, "signed"),
        ({"effective_size": 0}, ValueError, "effective_size"),
    ],
)
def test_bad_arguments_are_named(z, arguments, error, message):
    with pytest.raises(error, match=message):
        ev.density(z, **arguments)
