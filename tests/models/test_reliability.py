"""Forks, threads, Ctrl-C and memory, through the models and the networks."""

import multiprocessing
import os
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evidens as ev
from evidens import models, networks

COIN, REGRESSION = models.BetaBinomial(1, 2), models.LinearRegression([0, 0], 1, 2, 2)
COALESCENT, PRIOR = models.Coalescent(10), stats.uniform(0, 20)


def noise(columns):
    return dict(enumerate(np.random.default_rng(17).normal(size=(columns, 100))))


def answers(table):
    """Every compiled loop, on three columns of zeros and ones."""
    x, y = table[:, 0], table[:, 2]
    columns = dict(enumerate(table.T))
    return [
        COIN.log_evidence(x, 3),
        COIN.prequential(x).sum(),
        models.NormalMean(0, 1, 1).prequential(x).sum(),
        models.UniformPareto(1, 0.5).prequential(x).sum(),
        REGRESSION.log_evidence(table[:, :2], y),
        networks.score(columns, {0: [1, 2]}),
        networks.search(columns, method="greedy", rng=0).log_score,
        COALESCENT.sample_posterior(5, PRIOR, 5000, rng=0).times.sum(),
    ]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_threads_and_forks_give_the_same_answers(rng):
    table = rng.integers(2, size=(60_000, 3))
    with ev.config(threads=1):
        expected = answers(table)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(answers, [table] * 3)) == [expected] * 3
    with ev.config(threads=2):
        assert answers(table) == expected
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(answers, [table]).get(120) == expected


@pytest.mark.filterwarnings("ignore")
def test_arrays_edited_during_a_call_corrupt_nothing(rng, race):
    clean = rng.integers(2, size=(20_000, 3))
    table, codes = clean.astype(float), clean.T.astype(np.int8, order="C")
    labelled = {i: pd.Categorical.from_codes(row, ["no", "yes"]) for i, row in enumerate(codes)}
    expected = answers(clean)

    def vandalise(done):
        while not done.is_set():
            for value, code in ((np.nan, -1), (np.inf, 127), (-1e300, -128), (200.5, 2)):
                table[::3], codes[:, ::3] = value, code
                table[:], codes[:] = clean, clean.T

    calls = [
        lambda: COIN.log_evidence(table[:, 0], 3),
        lambda: COIN.prequential(table[:, 0], table[:, 1] + 3),
        lambda: REGRESSION.log_evidence(table[:, :2], table[:, 2]),
        lambda: networks.search(labelled, method="greedy", rng=0),
        lambda: networks.search(dict(enumerate(table.T)), score="bge"),
    ]
    race(vandalise, calls * 8)
    assert answers(clean) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda: COIN.log_evidence(np.broadcast_to(5, 10**12), 10),
        lambda: COALESCENT.sample_posterior(5, stats.uniform(0, 1e6), 100_000, rng=0),
        lambda: REGRESSION.posterior(np.broadcast_to(1.0, (10**12, 2)), np.broadcast_to(1, 10**12)),
        lambda: networks.search(noise(30), restarts=10**9),
        lambda: networks.edge_probabilities(noise(20), max_parents=2),
        lambda: networks.edge_probabilities(noise(21), target_error=1e-9, max_steps=10**12),
    ],
)
def test_ctrl_c_ends_a_long_call(call):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()


@pytest.mark.parametrize(
    "call",
    [
        lambda: models.LinearRegression(np.zeros(10_001), 1, 1, 1),
        lambda: COALESCENT.sample_posterior(5, PRIOR, 10**9),
        lambda: networks.search(dict.fromkeys(range(26), (0.5, 1)), method="exact"),
        lambda: networks.edge_probabilities(dict.fromkeys(range(23), (0.5, 1)), method="exact"),
        lambda: networks.edge_probabilities(dict.fromkeys(range(501), (0.5, 1))),
    ],
)
def test_limits_are_refused_before_anything_large_is_allocated(call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="past the limit"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_many_calls(rng):
    table = rng.integers(2, size=(40, 3))

    def resident_after(rounds):
        for _ in range(rounds):
            COIN.posterior(table[:, 0]), COIN.prequential(table[:, 0])
            REGRESSION.log_evidence(table[:, :2], table[:, 2])
            networks.search(dict(enumerate(table.T)), method="greedy", rng=rng)
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    settled = resident_after(200)
    assert resident_after(1000) - settled < 1 << 18
