"""Arguments, failures, warnings, threads and interruption."""

import _thread
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import evidens as ev

PRIOR = ev.GaussianPrior([0, 0])


def bowl(point):
    return -point @ point


@pytest.mark.parametrize("chains", [1, 3, 8, 64])
def test_draws_do_not_depend_on_the_thread_count(short_run, logistic, sparse_counts, chains):
    for problem in (logistic, sparse_counts):
        runs = []
        for threads in (1, 2, 5):
            with ev.config(threads=threads):
                runs.append(short_run(*problem, chains=chains, draws=150, warmup=50).draws)
        assert runs[0].shape == (chains, 150, problem[1].dim)
        assert np.array_equal(runs[0], runs[1])
        assert np.array_equal(runs[0], runs[2])


def test_python_threads_can_share_a_likelihood_and_a_prior(short_run, logistic):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda seed: short_run(*logistic, rng=seed).draws, [1, 1, 2]))
    assert np.array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])


def test_thin_and_keep_select_from_the_same_chains(backend, short_run, logistic):
    whole = short_run(*logistic, draws=30)
    part = short_run(*logistic, draws=10, thin=3, keep=[-1, 1])
    assert part.keep == (4, 1)
    np.testing.assert_array_equal(part.draws, whole.draws[:, 2::3, [4, 1]])
    np.testing.assert_array_equal(part.log_likelihood, whole.log_likelihood[:, 2::3])
    assert part.acceptance_rate == whole.acceptance_rate


def test_a_vectorised_callable_gets_all_chains_once_a_step(backend, short_run):
    shapes = []

    def like(points):
        shapes.append(points.shape)
        return -np.square(points).sum(axis=1)

    short_run(like, PRIOR, vectorized=True, chains=11, warmup=7, draws=5, thin=2, proposal="prior")
    assert len(shapes) == 1 + 7 + 10
    short_run(like, PRIOR, vectorized=True, chains=11)
    assert set(shapes) == {(11, 2)}


def test_a_callable_may_overwrite_its_argument(backend, short_run):
    def careless(point):
        value = bowl(point)
        point[:] = np.nan
        return value

    expected = short_run(bowl, PRIOR, proposal="prior").draws
    np.testing.assert_array_equal(short_run(careless, PRIOR, proposal="prior").draws, expected)


@pytest.mark.parametrize(
    "prior",
    [
        ev.GaussianPrior(np.ones(3), np.eye(3) + 1),
        [stats.expon(), stats.norm(2), stats.uniform()],
        ev.GaussianProcessPrior(np.linspace(0, 1, 1600), length_scale=0.05),
    ],
)
def test_chains_start_at_initial(short_run, prior):
    initial = np.linspace(0.2, 0.8, getattr(prior, "dim", 3)) * [[1], [0.5]]
    options = {"proposal": "prior", "beta": 1e-9, "warmup": 0, "draws": 1, "chains": 2}
    chains = short_run(lambda x: 0.0, prior, initial=initial, **options)
    np.testing.assert_allclose(chains.draws[:, 0], initial, atol=1e-3)


def test_beta_is_tuned_in_warm_up_only(short_run):
    like = ev.likelihoods.LinearGaussian(None, [1, 1], 1e-3)
    chains = short_run(like, PRIOR, proposal="prior", warmup=None, draws=500)
    assert 0.2 < chains.acceptance_rate < 0.35
    assert chains.beta == chains.extend(100).beta < 0.01
    assert short_run(like, PRIOR, proposal="prior", warmup=0).beta == 1
    assert short_run(like, PRIOR, warmup=1234).warmup == 1234


@pytest.mark.parametrize("proposal", ["auto", "prior"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, r"\+inf")])
def test_nan_and_infinity_raise_with_the_point(backend, proposal, value, word):
    prior = ev.GaussianPrior([50, 0], std=0.1)
    with pytest.raises(ValueError, match=rf"is {word} at \[ ?(50\.|5\.0)\d+"):
        ev.sample_pcn(lambda x: value if x[0] > 50.1 else 0, prior, proposal=proposal, rng=0)


@pytest.mark.parametrize(
    ("like", "vectorized", "error", "message"),
    [
        (lambda x: np.full(len(x), -np.inf), True, ValueError, r"-inf at all .* such as \["),
        (lambda x: -(x**2), False, ValueError, r"one number, but gave shape \(2,\)"),
        (lambda x: x.sum(), True, ValueError, "one number a row"),
        (lambda x: None, False, TypeError, "returned None at"),
        (lambda x: 1j, False, TypeError, "real numbers"),
        (lambda x: {}["mine"], False, KeyError, "mine"),
        (ev.likelihoods.Poisson(None, [1, 2, 3]), False, ValueError, "3 parameters but the prior"),
        ("bowl", False, TypeError, "like must be"),
    ],
)
def test_broken_likelihoods_are_reported(backend, like, vectorized, error, message):
    with pytest.raises(error, match=message):
        ev.sample_pcn(like, PRIOR, vectorized=vectorized, chains=64, rng=0)


@pytest.mark.parametrize(
    "options",
    [
        {"draws": 0},
        {"draws": 10.0},
        {"draws": 10**12},
        {"chains": 10**9},
        {"warmup": -1},
        {"thin": 0},
        {"beta": 0},
        {"beta": 1.5},
        {"proposal": "nuts"},
        {"vectorized": "yes"},
        {"initial": [0, 0, 0]},
        {"initial": [np.nan, 0]},
        {"keep": [2]},
        {"keep": [0, 0]},
        {"keep": [True, False]},
        {"keep": []},
        {"progress": "no"},
        {"executor": 4},
        {"rng": -1},
        {"rng": 0.5},
    ],
)
def test_bad_arguments_are_named_before_any_work(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        ev.sample_pcn(pytest.fail, PRIOR, **options)


def test_impossible_starts_are_refused():
    with pytest.raises(ValueError, match=r"-inf at initial point \[1\., 2\.\]"):
        ev.sample_pcn(lambda x: -np.inf, PRIOR, initial=[1, 2])
    with pytest.raises(ValueError, match="edge of its prior"):
        ev.sample_pcn(bowl, [stats.expon()], initial=[-1])


@pytest.mark.parametrize(
    ("like", "options", "message"),
    [
        (bowl, {"beta": 0.01, "initial": [0, 0], "warmup": 0}, "R-hat.*proposal='auto'"),
        (bowl, {"beta": 0.01, "chains": 1}, "R-hat"),
        (lambda x: -1e3 * (abs(x[0]) - 1) ** 2, {"warmup": 200, "draws": 300}, "R-hat"),
        (lambda x: -np.inf if x.any() else 0, {"initial": [0, 0], "beta": 1}, "never moved"),
        (bowl, {"draws": 5}, "too short"),
    ],
)
def test_unconverged_chains_say_so(like, options, message):
    with pytest.warns(ev.ConvergenceWarning, match=message) as caught:
        chains = ev.sample_pcn(like, PRIOR, proposal="prior", rng=0, **options)
    assert chains.converged is False
    assert caught[0].filename == __file__


def test_a_posterior_beyond_scipys_quantiles_is_not_called_converged():
    like = ev.likelihoods.LinearGaussian(None, [2000], 1)
    options = {"proposal": "prior", "beta": 0.01, "draws": 20, "warmup": 0, "rng": 0}
    with pytest.warns(ev.ConvergenceWarning, match="contradict"):
        ev.sample_pcn(like, [stats.expon()], initial=[706], **options)


def test_ctrl_c_leaves_draws_that_continue_exactly(short_run, logistic):
    options = {"thin": 500, "chains": 2, "warmup": 0}
    short_run(*logistic, draws=1, **options)
    timer = threading.Timer(0.3, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt) as caught:
        short_run(*logistic, draws=1_000_000, **options)
    timer.join()
    chains = caught.value.chains.extend(3)
    whole = short_run(*logistic, draws=chains.draws.shape[1], **options)
    np.testing.assert_array_equal(chains.draws, whole.draws)
    assert chains.acceptance_rate == whole.acceptance_rate


def test_a_failure_late_in_a_run_keeps_the_draws(backend, short_run):
    countdown = iter(range(300))
    with pytest.raises(StopIteration) as caught:
        short_run(lambda x: 0 * next(countdown), PRIOR, proposal="prior", draws=100)
    assert caught.value.chains.draws.shape[1] > 0


def test_progress_is_shown_only_on_request(short_run, logistic, capsys):
    short_run(*logistic)
    assert capsys.readouterr().err == ""
    short_run(*logistic, progress=True)
    assert "20/20" in capsys.readouterr().err


def test_nothing_outlives_the_result(short_run):
    prior, like = ev.GaussianProcessPrior(np.arange(1600)), lambda x: 0.0
    short_run(like, prior, proposal="prior", warmup=0, draws=1)
    references = weakref.ref(prior.transform), weakref.ref(like)
    del prior, like
    gc.collect()
    assert [reference() for reference in references] == [None, None]
