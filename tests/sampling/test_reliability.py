"""Forks, shared chains, edited inputs, memory and limits."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens._support import blas
from evidens.sampling.priors import as_prior

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def effective_sizes(like, prior):
    return ev.sample_pcn(like, prior, draws=5000, rng=0).ess()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_a_child_forked_while_another_thread_limits_blas_samples(logistic):
    expected = effective_sizes(*logistic)
    blas._lock.acquire()
    threading.Timer(0.1, blas._lock.release).start()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(effective_sizes, logistic).get(120)
    np.testing.assert_array_equal(found, expected)


def test_threads_may_extend_and_read_the_same_chains(short_run, logistic):
    chains = short_run(*logistic)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call) for call in [partial(chains.extend, 10), chains.summary] * 6]
        assert all(call.result() for call in calls)
    np.testing.assert_array_equal(chains.draws, short_run(*logistic, draws=80).draws)


def test_editing_the_inputs_during_a_run_changes_nothing(short_run):
    mean, std, initial, keep = np.zeros(2), np.ones(2), np.ones(2), np.arange(2)

    def meddle(point):
        mean[:], std[:], initial[:], keep[:] = np.nan, np.nan, np.nan, 99
        return -point @ point

    options = {"initial": initial, "keep": keep, "proposal": "prior"}
    expected = short_run(lambda x: -x @ x, ev.GaussianPrior(mean, std=std), **options)
    chains = short_run(meddle, ev.GaussianPrior(mean, std=std), **options)
    np.testing.assert_array_equal(chains.draws, expected.draws)


@pytest.mark.measures_memory
@linux_only
def test_memory_stays_flat_over_many_calls(short_run, logistic):
    like, prior = logistic[0], as_prior([stats.expon()] * 5)

    def resident_after(rounds):
        for _ in range(rounds):
            short_run(lambda x: 0.0, prior, proposal="prior", chains=2, warmup=0).ess()
            for point in prior.sample(20):
                like(point)
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    settled = resident_after(50)
    assert resident_after(600) - settled < 1 << 19
