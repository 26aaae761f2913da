"""Ties, outliers, extreme weights and degenerate data, both sorted and binned."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import evidens as ev
from evidens.kde.bandwidth import METHODS

TIE_AWARE = ["auto", "isj", "lscv", "likelihood"]
SIZES = [500, 60_000]


def within(h, expected, factor):
    return expected / factor < h < expected * factor


@pytest.mark.parametrize("method", TIE_AWARE)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("size", [500, 4000])
def test_repeated_rows_count_once(method, kernel, size, rng):
    z = rng.standard_normal(size)
    h = ev.select_bandwidth(z, method, kernel=kernel)
    for x in (np.repeat(z, 20), rng.permutation(np.tile(z, 2))):
        assert within(ev.select_bandwidth(x, method, kernel=kernel), h, 1.3)


@pytest.mark.parametrize("method", TIE_AWARE)
@pytest.mark.parametrize("size", SIZES)
def test_fine_rounding_changes_little(method, size, rng):
    z = rng.standard_normal(size)
    h = ev.select_bandwidth(z, method)
    noisy = (z + 1000).round(2) - (1000 + rng.integers(-9, 9, size) / 100).round(2)
    for x in (z.round(2), z.round(3), (z + 1e5).astype("f4")):
        assert within(ev.select_bandwidth(x, method), h, 1.3)
    assert within(
        ev.select_bandwidth(noisy, method), ev.select_bandwidth(noisy.round(2), method), 1.1
    )


@pytest.mark.parametrize("method", TIE_AWARE)
@pytest.mark.parametrize("size", SIZES)
def test_coarse_rounding_and_heaping_leave_no_comb(method, size, rng):
    z = 2 * rng.standard_normal(size)
    heaped = np.where(rng.random(size) < 0.7, np.round(z), np.round(z, 2))
    for x in (np.round(z), heaped):
        kde = ev.KDE(x, bandwidth=method)
        assert 0.4 < kde.bandwidth < 1.2
        assert np.ptp(kde.pdf(np.linspace(-0.5, 0.5, 21))) < 0.03


@pytest.mark.parametrize("method", TIE_AWARE)
def test_diamond_prices_get_a_usable_bandwidth(method, read_table):
    prices = read_table("diamonds.csv")["price"]
    assert 50 < ev.select_bandwidth(prices, method, kernel="epanechnikov") < 400


@pytest.mark.parametrize("method", TIE_AWARE)
@pytest.mark.parametrize("size", SIZES)
def test_one_common_value_does_not_decide(method, size, rng):
    rest = np.exp(rng.standard_normal(size // 5) / 2) + 1
    x = rng.permutation(np.r_[np.zeros(size), rest])
    assert within(ev.select_bandwidth(x, method), ev.select_bandwidth(rest, method), 1.6)


@pytest.mark.parametrize("method", TIE_AWARE)
@pytest.mark.parametrize("size", SIZES)
def test_outliers_and_distant_modes_do_not_widen_the_bandwidth(method, size, rng):
    z, side = rng.standard_normal(size), rng.random(size) < 0.5
    h = ev.select_bandwidth(z, method)
    for far in (1e4, 1e12, 1e300):
        assert within(ev.select_bandwidth(np.r_[z, far], method), h, 1.05)
    apart = ev.select_bandwidth(z + 100 * side, method)
    assert within(apart, (size / 500) ** -0.2 * 0.35, 1.25 if method == "auto" else 2)
    assert within(ev.select_bandwidth(z + 1e9 * side, method), apart, 1.05)


def test_many_distant_clusters_are_each_resolved(rng):
    x = rng.standard_normal(40_000) + 1e6 * rng.integers(0, 40, 40_000) ** 2
    assert within(ev.select_bandwidth(x), 1.06 * 1000**-0.2, 1.15)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [500, 5000])
def test_only_the_ratios_of_weights_matter(method, size, rng):
    z, u = rng.standard_normal(size), rng.random(size)
    h = pytest.approx(ev.select_bandwidth(z, method, weights=u), rel=1e-6)
    assert ev.select_bandwidth(z, method, weights=u * 1e-300) == h
    assert ev.select_bandwidth(z, method, weights=u * 1e308) == h
    assert ev.select_bandwidth(z, method, log_weights=np.log(u) - 1e4) == h
    assert ev.select_bandwidth(np.r_[z, 1e9], method, weights=np.r_[u, 0]) == h


@pytest.mark.parametrize("method", METHODS)
def test_weights_may_pick_out_a_narrow_part_of_the_rows(method, rng):
    x = rng.uniform(-100, 100, 100_000)
    logs = -((x - 40) ** 2) / 2
    size = ev.KDE(x, log_weights=logs, bandwidth=1).effective_size
    assert within(ev.select_bandwidth(x, method, log_weights=logs), size**-0.2, 1.6)


@pytest.mark.parametrize("method", METHODS)
def test_data_without_spread_is_refused(method, backend):
    for x, weights in [(np.full(50, 0.1), None), ([3.0], None), ([1, 2, 3], [0, 1, 0])]:
        with pytest.raises(ValueError, match="no spread"):
            ev.select_bandwidth(x, method, weights=weights)
    with pytest.raises(ValueError, match="one row holds nearly all of the weights"):
        ev.select_bandwidth([1, 2, 3], method, weights=[1e-9, 1, 1e-9])


@pytest.mark.parametrize("method", TIE_AWARE)
def test_a_few_values_at_the_bounds_do_not_collapse_the_bandwidth(method, backend):
    for x in ([0, 1], [0, 0.4, 1], [0.1, 0.4, 0.9]):
        assert ev.select_bandwidth(x, method, bounds=(0, 1)) > 0.1


def awkward_samples(size, rng):
    z, u = rng.standard_normal(size), rng.random(size)
    one_apart = np.r_[np.zeros(size - 1), 1]
    yield from (
        one_apart,
        1 + one_apart * 2e-16,
        np.r_[0, 1, u[2:] < 0.5],
        np.r_[1e-321 * u[1:], 1e-320],
    )
    yield from (np.exp(40 * z), z / u, (u - 0.5) * 1.7e308, np.r_[z[1:] * 1e-200, 1e300], u**30)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [2, 3, 17, 1100])
def test_any_data_with_spread_gets_a_bandwidth(method, size, rng):
    for x in awkward_samples(size, rng):
        low, high = float(x.min()), float(x.max())
        for options in (
            {},
            {"bounds": (low, high), "kernel": "box"},
            {"bounds": (low, high), "boundary": "periodic"},
            {"weights": rng.random(size) + 0.01, "effective_size": 1},
            {"weights": rng.random(size) ** 200 + 1e-200, "effective_size": 1e18},
            {"effective_size": "autocorrelation"},
        ):
            assert 0 < ev.select_bandwidth(x, method, **options) < np.inf, (x[-3:], options)


@pytest.mark.parametrize("size", [900, 60_000])
def test_editing_the_data_meanwhile_does_no_harm(size, rng, race):
    x = rng.standard_normal(size)
    weights, original = np.ones(size), x.copy()

    def scribble(done):
        while not done.wait(1e-4):
            for bad in (np.nan, np.inf, -1e300):
                x[::3], weights[::7] = bad, bad
            x[:], weights[:] = original, 1

    def select(method):
        with suppress(AssertionError, RuntimeWarning):  # the checks may see half of an edit
            ev.select_bandwidth(x, method, weights=weights)

    race(scribble, [partial(select, method) for method in METHODS * 3])
