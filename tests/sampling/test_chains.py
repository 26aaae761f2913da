"""The result: diagnostics, marginals, extending, files and ArviZ."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import stats

import evidens as ev


class Ramp(stats.rv_continuous):
    def _cdf(self, x):
        return x**2

    def _ppf(self, q):
        return np.sqrt(q)


def bowl(points):
    return -np.square(points - 0.5).sum(axis=-1)


def through_a_file(chains, tmp_path):
    chains.save(tmp_path / "chains.npz")
    return ev.load(tmp_path / "chains.npz")


@pytest.fixture(params=["textbook", "small", "dense", "low rank", "blocks", "scipy", "fft"])
def problem(request, linear, logistic, sparse_counts, rng):
    """One case for each kind of prior and proposal: likelihood, prior and options."""
    wide = ev.likelihoods.Logistic(rng.normal(size=(2, 17)), [0, 1])
    return {
        "textbook": lambda: (*logistic, {"proposal": "prior", "thin": 3, "keep": [3, 0]}),
        "small": lambda: (linear.like, linear.prior, {"proposal": "prior", "thin": 11}),
        "dense": lambda: (*logistic, {"beta": 0.8}),
        "low rank": lambda: (wide, ev.GaussianPrior(np.ones(17), np.eye(17) + 1), {}),
        "blocks": lambda: (*sparse_counts, {}),
        "scipy": lambda: (bowl, [stats.expon(), stats.beta(2, b=3)], {"vectorized": True}),
        "fft": lambda: (bowl, ev.GaussianProcessPrior(np.arange(1600)), {"chains": 2}),
    }[request.param]()


def assert_same(first, second):
    np.testing.assert_array_equal(first.draws, second.draws)
    np.testing.assert_array_equal(first.log_likelihood, second.log_likelihood)
    assert repr(first) == repr(second)


def test_extending_equals_one_longer_run(backend, short_run, problem):
    like, prior, options = problem
    chains = short_run(like, prior, draws=7, **options)
    assert chains.extend(1).extend(4) is chains
    assert_same(chains, short_run(like, prior, draws=12, **options))


def test_saved_and_pickled_chains_continue_exactly(short_run, problem, tmp_path):
    like, prior, options = problem
    chains = short_run(like, prior, **options)
    loaded, unpickled = through_a_file(chains, tmp_path), pickle.loads(pickle.dumps(chains))
    assert_same(loaded, chains)
    chains.extend(9)
    assert_same(loaded.extend(4, like).extend(5), chains)
    assert_same(unpickled.extend(9, like), chains)


def test_loaded_chains_need_their_own_likelihood(short_run, logistic, tmp_path):
    loaded = through_a_file(short_run(*logistic), tmp_path)
    with pytest.raises(ValueError, match=r"extend\(draws, like\)"):
        loaded.extend(5)
    with pytest.raises(ValueError, match="do not reproduce"):
        loaded.extend(5, bowl)
    with pytest.raises(ValueError, match="do not reproduce"):
        loaded.extend(5, logistic[0], prior=ev.GaussianPrior(np.ones(5)))
    assert loaded.draws.shape[1] == 20


def test_pickles_keep_the_likelihood_if_they_can(short_run, logistic):
    assert pickle.loads(pickle.dumps(short_run(*logistic))).extend(1).draws.shape[1] == 21
    chains = short_run(lambda x: 0.0, logistic[1], proposal="prior")
    assert_same(pickle.loads(pickle.dumps(chains)), chains)


def test_a_prior_of_the_users_own_is_given_again_after_loading(short_run, tmp_path):
    prior = [Ramp(a=0, b=1)()]
    chains = short_run(bowl, prior, proposal="prior")
    loaded = through_a_file(chains, tmp_path)
    assert loaded.marginal(0).pdf(1.01) == 0
    with pytest.raises(ValueError, match="prior="):
        loaded.extend(3, bowl)
    assert_same(loaded.extend(3, bowl, prior=prior), chains.extend(3))


def test_a_marginal_keeps_to_the_priors_support():
    prior = [stats.norm(), stats.norm(), stats.expon()]
    chains = ev.sample_pcn(lambda x: -x[:, 2], prior, vectorized=True, keep=[2, 0], rng=0)
    marginal = chains.marginal(2)
    assert marginal.pdf(-0.01) == 0
    np.testing.assert_allclose(marginal.pdf([0, 0.5]), [2, 2 / np.e], rtol=0.15)
    assert 3000 < marginal.effective_size < 8000
    assert chains.marginal(-3, bandwidth=0.3).bandwidth == 0.3
    with pytest.raises(ValueError, match="parameter 1 was not stored"):
        chains.marginal(1)
    with pytest.raises(ValueError, match="below 3"):
        chains.marginal(3)


def test_summary_and_arviz_agree(linear):
    with warnings.catch_warnings(action="ignore"):
        arviz = pytest.importorskip("arviz")
    chains = ev.sample_pcn(linear.like, linear.prior, keep=[2, 0], rng=0)
    data, summary = chains.to_arviz(), chains.summary(0.9)
    assert data.posterior["theta"].dims == ("chain", "draw", "parameter")
    assert data.posterior["parameter"].values.tolist() == [2, 0]
    np.testing.assert_array_equal(data.sample_stats["log_likelihood"], chains.log_likelihood)
    np.testing.assert_allclose(chains.ess(), arviz.ess(data)["theta"], rtol=0.01)
    np.testing.assert_allclose(chains.rhat(), arviz.rhat(data)["theta"], rtol=1e-4)
    exact = stats.norm(linear.mean[[2, 0]], np.sqrt(linear.cov.diagonal()[[2, 0]]))
    assert np.all(np.abs(summary.mean - exact.mean()) < 4 * summary.error)
    assert np.all(np.abs(summary.upper - exact.ppf(0.95)) < 4 * 2.1 * summary.error)
    assert "theta[2]" in repr(summary).splitlines()[1]


def test_one_chain_has_diagnostics(linear):
    chains = ev.sample_pcn(linear.like, linear.prior, chains=1, draws=1001, rng=0)
    assert chains.summary().rhat.max() < 1.02
    assert chains.ess().min() > 600
