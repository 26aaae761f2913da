import _thread
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import evidens as ev

LIKE = ev.likelihoods.StudentT([[1, 0], [1, 1], [1, 2]], [0, 1, 3], 4, 1.0)
PRIOR = ev.GaussianPrior([0, 0])


def every_call(_=None):
    fit = ev.estimate_evidence(LIKE, PRIOR, rng=0, search_draws=2000)
    draws = np.random.default_rng(0).standard_normal((500, 2))
    return (
        fit.log_evidence,
        ev.bridge_evidence(draws, lambda x: -x @ x / 2, rng=0).log_evidence,
        ev.combine_experiments([fit, fit]).log_evidence,
        ev.savage_dickey(draws[:, 0], stats.norm(0, 2), 0).log_value,
        *ev.profile_likelihood(LIKE, 0, [0, 1], initial=[0, 0]).log_likelihood,
    )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_workers_sharing_a_model_get_the_same_answers():
    expected = every_call()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(every_call, range(2))) == [expected] * 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(every_call) == expected


def test_ctrl_c_ends_a_long_estimate():
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        ev.estimate_evidence(LIKE, PRIOR, target_error=1e-6, max_calls=500_000_000)


def test_a_density_that_edits_its_argument_or_the_draws_changes_nothing(rng):
    draws = rng.standard_normal((500, 2))
    kept = draws.copy()

    def editing(x):
        values = -(x**2).sum(axis=1) / 2
        x[:] = draws[:] = np.nan
        return values

    fit = ev.bridge_evidence(draws, editing, vectorized=True, rng=0)
    plain = ev.bridge_evidence(kept, lambda x: -(x**2).sum(axis=1) / 2, vectorized=True, rng=0)
    assert fit.log_evidence == plain.log_evidence
    assert np.array_equal(fit.samples, kept)


def test_a_prior_that_cannot_be_pickled_does_not_cost_the_fit():
    prior = [stats.make_distribution(stats.logistic)()]
    fit = ev.estimate_evidence(lambda x: -x @ x, prior, method="prior", rng=0)
    assert np.array_equal(pickle.loads(pickle.dumps(fit)).samples, fit.samples)
