"""Forks, threads, Ctrl-C and memory, through the density calls."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evidens as ev


def grid_of(data):
    return ev.density(data, 64, bandwidth=0.2).values


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_child_forked_after_threaded_work_runs(rng):
    data = rng.normal(size=400_000)
    with ev.config(threads=2):
        expected = grid_of(data)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.testing.assert_array_equal(pool.apply_async(grid_of, [data]).get(120), expected)
        np.testing.assert_array_equal(grid_of(data), expected)


def test_python_threads_may_share_a_fit(rng):
    data, points = rng.gamma(2, size=50_000), np.linspace(0, 40, 300)

    def summary(kde):
        return np.concatenate(
            [kde.logpdf(points), kde.cdf(points), kde.ppf([0.3]), kde.pdf(points)]
        )

    for options in ({}, {"bounds": (0, None)}):
        expected = summary(ev.KDE(data, **options))
        with ThreadPoolExecutor(4) as pool:
            for found in pool.map(summary, [ev.KDE(data, **options)] * 8):
                np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_call_that_would_take_minutes(threads):
    endless = np.broadcast_to(0.5, 10**12)
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with ev.config(threads=threads), pytest.raises(KeyboardInterrupt):
        ev.density(endless, 64, bandwidth=1)
    timer.join()


def test_counts_past_two_to_the_31():
    curve = ev.density(
        np.broadcast_to(np.float32(0.5), 2**31 + 5), [0.5], bandwidth=1, kernel="epanechnikov"
    )
    assert curve.values[0] == pytest.approx(0.75, abs=1e-10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "epanechnikov"}, {"bandwidth": 1e-4}, {"adaptive": True}], ids=str
)
def test_an_array_edited_during_a_call_corrupts_nothing(isa, options, rng, race):
    clean = rng.normal(size=100_000)
    data = clean.copy()
    expected = ev.density(clean, 200, **options).values

    def vandalise(done):
        while not done.is_set():
            for value in (np.nan, np.inf, -1e300, 7.0):
                data[::3] = value
                data[:] = clean

    race(vandalise, [lambda: ev.density(data, 200, **options)] * 25)
    np.testing.assert_array_equal(ev.density(data, 200, **options).values, expected)


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_many_calls(rng):
    data, points = rng.normal(size=40), np.linspace(-3, 3, 8)
    kde = ev.KDE(data, bandwidth=0.5)

    def resident_after(rounds):
        for _ in range(rounds):
            ev.density(data, points, bandwidth=0.5)
            kde.cdf(0.0)
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    settled = resident_after(2000)
    assert resident_after(50_000) - settled < 1 << 20


def test_without_the_extension_the_reference_runs_after_one_warning():
    code = """
import sys
sys.modules["evidens._core"] = None
import evidens as ev
print(f"{ev.KDE([-1, 0, 1], bandwidth=0.5).pdf(0):.8f}", ev.density([1, 2, 4, 8]).mass > 0.99)
like = ev.likelihoods.LinearGaussian([[1.0]], [3.0], 1.0)
print(round(ev.sample_pcn(like, ev.GaussianPrior([3.0], std=1), rng=0).draws.mean()))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.split() == ["0.33794948", "True", "3"]
    assert result.stderr.count("EvidensWarning") == 1


def test_importing_loads_no_heavy_library():
    code = "import sys, evidens as ev; ev.density([1, 2, 4]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "matplotlib", "pandas", "dask", "tqdm", "arviz_stats"} & set(loaded)
