import ctypes
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from scipy import stats

import evidens as ev


def test_a_thread_pool_gives_the_draws_of_one_machine(backend, short_run, sparse_counts):
    def like(points):
        return -np.abs(points - 1).sum(axis=1)

    cases = [(sparse_counts, {"keep": [5]}), ((like, [stats.expon()] * 2), {"vectorized": True})]
    with ThreadPoolExecutor(2) as pool:
        for problem, options in cases:
            spread = short_run(*problem, chains=3, executor=pool, **options).extend(
                3, executor=pool
            )
            alone = short_run(*problem, chains=3, draws=23, **options)
            np.testing.assert_array_equal(spread.draws, alone.draws)
            assert spread.acceptance_rate == alone.acceptance_rate


def test_a_process_pool_gives_the_draws_of_one_machine(short_run, logistic):
    alone = short_run(*logistic, thin=2)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        np.testing.assert_array_equal(
            short_run(*logistic, thin=2, executor=pool).draws, alone.draws
        )


def test_a_c_pointer_is_not_sent_to_other_processes():
    pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
    with pytest.raises(TypeError, match="ThreadPoolExecutor"):
        pickle.dumps(ev.likelihoods.Compiled(pointer(lambda *_: 0.0)))


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_dask_cluster_gives_the_same_draws_when_a_worker_dies(short_run, tmp_path):
    distributed = pytest.importorskip("distributed")
    parent, armed = os.getpid(), tmp_path / "armed"

    def like(point):
        if os.getpid() != parent and point[0] > 1:
            try:
                os.remove(armed)
            except FileNotFoundError:
                pass
            else:
                os._exit(1)
        return -point @ point / 4 if point[1] < 40 else np.nan

    prior, options = ev.GaussianPrior([0, 0]), {"proposal": "prior", "chains": 3, "warmup": 5}
    alone = short_run(like, prior, draws=60, **options)
    layout = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 50}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **layout) as cluster,
        distributed.Client(cluster) as client,
    ):
        spread = short_run(like, prior, executor=client, **options)
        armed.touch()
        spread.extend(40, executor=client)
        with pytest.raises(ValueError, match="NaN at"):
            short_run(like, ev.GaussianPrior([0, 50]), executor=client, **options)
    assert not armed.exists()
    np.testing.assert_array_equal(spread.draws, alone.draws)
