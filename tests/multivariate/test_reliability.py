"""Awkward rows through every call, invariances, and threads that interfere."""

import multiprocessing
import os
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evidens as ev

VARIANTS = {
    "plain": {},
    "compact": {"kernel": "biweight"},
    "linear": {"bounds": [(0, None)] * 2},
    "reflect": {"bounds": [(0, None)] * 2, "boundary": "reflect"},
    "corrected": {"bias_correction": True},
}
POINTS = np.array([[0, 0], [0.1, 1], [1, 0.7]])


@pytest.fixture
def rows(rng):
    return rng.exponential(size=(210, 2))


def summary(kde, scale=1.0):
    """What each call gives, in units where the data was not scaled."""
    shift, axes = 2 * np.log(scale), (np.array([0, 0.5, 1]) * scale,) * 2
    found = [kde.logpdf(POINTS * scale) + shift, kde.mode() / scale]
    if abs(shift) < 600:
        found += [kde.grid(axes).values.ravel() * scale**2, kde.levels([0.5]) * scale**2]
    return np.concatenate(found)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("scale", [1e-300, 1e-6, 1e300])
def test_every_call_follows_the_units(rows, variant, scale):
    plain, scaled = (ev.KDE(rows * s, bandwidth=0.6 * s, **VARIANTS[variant]) for s in (1, scale))
    found = summary(scaled, scale)
    np.testing.assert_allclose(found, summary(plain)[: len(found)], atol=1e-4)
    np.testing.assert_allclose(scaled.loo_logpdf() + 2 * np.log(scale), plain.loo_logpdf(), 0, 1e-4)
    np.testing.assert_allclose(scaled.sample(9, rng=0) / scale, plain.sample(9, rng=0), 1e-6)
    np.testing.assert_allclose(scaled.mean() / scale, plain.mean(), 1e-3)
    np.testing.assert_allclose(scaled.std() / scale, plain.std(), 1e-3)


@pytest.mark.parametrize("variant", VARIANTS)
def test_integer_weights_are_repeated_rows_in_any_order(rng, rows, variant):
    counts, options = rng.integers(0, 4, len(rows)), {"bandwidth": 0.6, **VARIANTS[variant]}
    repeated = ev.KDE(rng.permutation(rows.repeat(counts, axis=0)), **options)
    found, expected = summary(ev.KDE(rows, weights=counts, **options)), summary(repeated)
    np.testing.assert_allclose(found[:-1], expected[:-1], atol=1e-4)
    assert found[-1] == pytest.approx(expected[-1], rel=0.03)  # a level comes from draws


@pytest.mark.parametrize("variant", ["plain", "compact", "linear", "reflect"])
@pytest.mark.parametrize("far", [1e12, 1e308])
def test_an_outlier_takes_only_its_own_share(rows, variant, far):
    options = {"bandwidth": 0.6, **VARIANTS[variant]}
    plain, kde = (ev.KDE(data, **options) for data in (rows, np.vstack([rows, [far, far]])))
    np.testing.assert_allclose(kde.pdf(POINTS) * 211 / 210, plain.pdf(POINTS), 2e-3)
    np.testing.assert_allclose(kde.mode(), plain.mode(), atol=1e-4)
    assert kde.grid().mass == pytest.approx(1, abs=0.01)
    assert kde.levels(0.5) == pytest.approx(plain.levels(0.5), rel=0.05)


@pytest.mark.parametrize("boundary", ["linear", "reflect"])
def test_a_thin_ridge_runs_into_a_corner(rng, boundary):
    along = rng.random(2000)
    data = np.c_[along, (along + 1e-3 * rng.normal(size=2000)).clip(0, 1)]
    kde = ev.KDE(data, bounds=[(0, 1)] * 2, boundary=boundary)
    heights = kde.pdf(np.outer([0.01, 0.03, 0.5, 0.99], [1, 1]))
    np.testing.assert_allclose(heights, 380, rtol=0.3)


def grid_of(data, **options):
    return ev.density(data, 24, **{"bandwidth": 0.5, **options}).values


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_threads_and_a_forked_child_give_the_same_grid(rng):
    data = rng.standard_t(4, (25_000, 3))
    with ev.config(threads=1):
        expected = grid_of(data)
    with ev.config(threads=2):
        np.testing.assert_allclose(grid_of(data), expected, 0, 1e-12)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_allclose(
                pool.apply_async(grid_of, [data]).get(120), expected, 0, 1e-12
            )


def test_many_rows_and_points_in_three_dimensions(isa, rng):
    data, weights = rng.standard_t(3, (12_000, 3)), rng.random(12_000)
    kde, axes = ev.KDE(data, bandwidth=0.5, weights=weights), (np.linspace(-30, 30, 41),) * 3
    picks = np.r_[np.abs(data).sum(axis=1).argsort()[-10:], :10]
    np.testing.assert_allclose(kde.logpdf(data)[picks], kde.logpdf(data[picks]), 0, 1e-8)
    line = kde.pdf(np.outer(axes[0], [1, 0, 0]))
    np.testing.assert_allclose(kde.grid(axes).values[:, 20, 20], line, 0, 1e-4 * line.max())


def test_python_threads_may_share_a_bounded_fit(rows):
    options = {"bandwidth": 0.6, "bias_correction": True, **VARIANTS["linear"]}
    expected = summary(ev.KDE(rows, **options))
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(summary, [ev.KDE(rows, **options)] * 3):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "uniform"}, {"bandwidth": "auto"}, VARIANTS["linear"]], ids=str
)
def test_rows_edited_during_a_call_corrupt_nothing(rng, options, race):
    clean = rng.exponential(size=(8000, 2))
    data, expected = clean.copy(), grid_of(clean, **options)

    def edit(done):
        while not done.wait(1e-4):
            data[::3] = rng.choice([np.nan, np.inf, -1e300, 7.0])
            done.wait(1e-4)
            data[:] = clean

    race(edit, [lambda: grid_of(data, **options)] * 5)
    np.testing.assert_array_equal(grid_of(data, **options), expected)


def test_ctrl_c_ends_a_sum_that_would_take_minutes(rng):
    kde = ev.KDE(rng.random((400_000, 5)), bandwidth=1)
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        kde.loo_logpdf()
    timer.join()


@pytest.mark.parametrize(
    "call",
    [
        lambda z: ev.density(z[:, :3], 513),
        lambda z: ev.KDE(z[:, :2], bandwidth=1).grid((np.zeros(2**14), 2**14)),
        lambda z: ev.KDE(z, bandwidth=1).sample(2**31),
        lambda z: ev.KDE(z, bandwidth=9, kernel="box", bounds=[(0, 1)] * 8, boundary="reflect"),
    ],
)
def test_a_request_past_a_limit_is_refused_before_allocating(rng, call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit"):
            call(rng.random((50, 8)))
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()
