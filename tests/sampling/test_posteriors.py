"""Chains against known posteriors."""

import numpy as np
import pytest
from scipy import stats

import evidens as ev

PROPOSALS = ["auto", "prior", "laplace", "adaptive"]


def squares(points):
    return np.square(points).sum(axis=1)


@pytest.mark.parametrize("proposal", PROPOSALS)
def test_a_linear_model_has_its_exact_moments(backend, linear, assert_mean, proposal):
    chains = ev.sample_pcn(
        linear.like,
        linear.prior,
        proposal=proposal,
        chains=16,
        warmup=200,
        draws=1500 if proposal == "prior" else 400,
        rng=0,
    )
    centred = chains.draws - linear.mean
    assert_mean(centred, 0)
    assert_mean(centred[..., None] * centred[..., None, :], linear.cov)
    np.testing.assert_allclose(chains.log_likelihood[3], linear.like(chains.draws[3]))


@pytest.mark.parametrize("beta", [0.1, 0.5, 1.0])
def test_the_prior_mean_is_respected_at_every_beta(assert_mean, beta):
    like, prior = ev.likelihoods.LinearGaussian([[1]], [3], 1), ev.GaussianPrior(3, 1)
    chains = ev.sample_pcn(like, prior, proposal="prior", beta=beta, thin=30, rng=0)
    assert chains.beta == beta
    assert_mean(chains.draws, 3)
    assert_mean((chains.draws - 3) ** 2, 0.5)


def test_pima_matches_importance_sampling(outside_values, read_table, assert_mean):
    pima, table = outside_values["evidence"]["pima"], read_table("pima.csv")
    columns = stats.zscore(np.column_stack([table[k] for k in pima["covariates"]["1"]]), ddof=1)
    like = ev.likelihoods.Logistic(np.c_[np.ones(len(columns)), columns], table["type"])
    chains = ev.sample_pcn(like, ev.GaussianPrior(np.zeros(5), std=10), rng=0)
    mean, std = (np.array(pima["cases"][0][key]) for key in ("posterior_mean", "posterior_sd"))
    assert chains.acceptance_rate > 0.8
    assert_mean(chains.draws, mean)
    assert_mean((chains.draws - mean) ** 2, std**2)


@pytest.mark.parametrize("proposal", PROPOSALS)
def test_a_skewed_posterior_under_scipy_priors(assert_mean, proposal):
    def like(points):
        return np.log(points[:, 0]) - 2 * points[:, 0] + 7 * np.log(points[:, 1])

    prior = [stats.gamma(0.5), stats.beta(1, 0.7)]
    chains = ev.sample_pcn(like, prior, proposal=proposal, vectorized=True, draws=2000, rng=0)
    exact = stats.gamma(1.5, scale=1 / 3), stats.beta(8, 0.7)
    for level in (0.03, 0.5, 0.97):
        assert_mean(chains.draws < [each.ppf(level) for each in exact], level)


@pytest.mark.parametrize("proposal", ["auto", "laplace", "adaptive"])
def test_heavy_tails_get_their_mass(assert_mean, proposal):
    like, prior = ev.likelihoods.StudentT(None, [0], 1, 1), ev.GaussianPrior(0, std=100)
    chains = ev.sample_pcn(like, prior, proposal=proposal, thin=10, rng=0)
    grid = np.linspace(0.005, 599.995, 60_000)
    density = stats.cauchy.pdf(grid) * stats.norm.pdf(grid, 0, 100)
    for reach in (1, 10, 50):
        assert_mean(np.abs(chains.draws) > reach, density[grid > reach].sum() / density.sum())


@pytest.mark.parametrize("proposal", ["auto", "laplace", "adaptive"])
@pytest.mark.parametrize("initial", [None, [-10.0] * 3])
def test_distant_modes_get_their_weights(assert_mean, proposal, initial):
    def like(points):
        return np.logaddexp(np.log(9) - squares(points - 10) / 2, -squares(points + 10) / 2)

    prior = ev.GaussianPrior(np.zeros(3), std=10)
    chains = ev.sample_pcn(like, prior, proposal=proposal, vectorized=True, initial=initial, rng=0)
    assert_mean(chains.draws[..., 0] > 0, 0.9)


@pytest.mark.parametrize("proposal", ["auto", "adaptive"])
def test_a_narrow_mode_beside_a_broad_one_is_found(assert_mean, proposal):
    def like(points):
        return np.logaddexp(-squares(points + 4) / 2, np.log(100) - 50 * squares(points - 4))

    prior = ev.GaussianPrior([0, 0], std=5)
    chains = ev.sample_pcn(like, prior, proposal=proposal, vectorized=True, rng=0)
    masses = stats.norm.pdf(4, 0, np.sqrt([25.01, 26])) ** 2
    assert_mean(chains.draws[..., 0] > 2, masses[0] / masses.sum())


def test_sixteen_modes_are_all_found_and_a_thousand_are_reported(assert_mean):
    def like(points):
        return -50 * squares(points**2 - 1)

    chains = ev.sample_pcn(like, ev.GaussianPrior(np.zeros(4)), vectorized=True, rng=0)
    assert_mean(((chains.draws > 0) @ [1, 2, 4, 8])[..., None] == np.arange(16), 1 / 16)
    with pytest.warns(ev.ConvergenceWarning, match="more modes"):
        ev.sample_pcn(like, ev.GaussianPrior(np.zeros(10)), vectorized=True, warmup=10, rng=0)


@pytest.mark.parametrize("impossible", [-np.inf, np.finfo(float).min])
def test_impossible_regions_are_never_entered(assert_mean, impossible):
    def like(points):
        return np.where((points > 1).all(axis=1), 0, impossible)

    chains = ev.sample_pcn(like, ev.GaussianPrior([0, 0]), vectorized=True, rng=0)
    assert chains.draws.min() > 1
    assert_mean(chains.draws, stats.truncnorm(1, np.inf).mean())


@pytest.mark.parametrize("unit", [1e-150, 1.0, 1e150])
def test_units_a_vague_prior_and_float32_do_no_harm(assert_mean, unit):
    def like(points):
        return (-300 - squares((points / unit - [5, 7e3]) / [1e-3, 1]) / 2).astype(np.float32)

    chains = ev.sample_pcn(like, ev.GaussianPrior([0, 0], std=1e6 * unit), vectorized=True, rng=0)
    assert_mean((chains.draws / unit - [5, 7e3]) ** 2, [1e-6, 1])


def test_a_prior_mean_far_up_the_exponential_is_left_behind(rng):
    design = np.c_[np.ones(200), rng.uniform(100, 900, 200)]
    like = ev.likelihoods.Poisson(design, rng.poisson(np.exp(design @ [9, 1e-3])))
    chains = ev.sample_pcn(like, ev.GaussianPrior([1, 1], std=100), rng=0)
    np.testing.assert_allclose(chains.draws.mean(axis=(0, 1)), [9, 1e-3], rtol=0.02)


@pytest.mark.parametrize(("size", "as_callable"), [(300, False), (2000, False), (200, True)])
def test_a_function_is_recovered_in_high_dimension(assert_mean, size, as_callable):
    points = np.linspace(0, 1, size)
    matrix = stats.norm.pdf(points, np.linspace(0.1, 0.9, 9)[:, None], 0.05) / size
    observed, prior = np.sin(np.arange(9)), ev.GaussianProcessPrior(points, "matern12", 0.3)
    like = ev.likelihoods.LinearGaussian(matrix, observed, 0.05)
    if as_callable:
        like = lambda x: -squares(x @ matrix.T - observed) / 2 / 0.05**2  # noqa: E731
    keep = [0, size // 2]
    chains = ev.sample_pcn(like, prior, vectorized=as_callable, keep=keep, draws=300, rng=0)
    cross = np.exp(-np.abs(points[:, None] - points) / 0.3) @ matrix.T
    gain = np.linalg.solve(matrix @ cross + 0.05**2 * np.eye(9), cross[keep].T).T
    assert_mean(chains.draws, gain @ observed)
    assert_mean((chains.draws - gain @ observed) ** 2, 1 - (gain * cross[keep]).sum(axis=1))


def test_many_independent_parameters_of_a_callable_converge(assert_mean):
    prior = ev.GaussianPrior(np.zeros(300))
    chains = ev.sample_pcn(lambda x: -squares(x - 1) * 49.5, prior, vectorized=True, rng=0)
    assert_mean(chains.draws[..., ::30], 0.99)


def test_counts_on_a_large_grid_are_fitted_without_a_matrix(rng, short_run):
    prior = ev.GaussianProcessPrior(np.linspace(0, 1, 1600), "squared_exponential", 0.1)
    truth = prior.sample(1, rng)[0]
    chains = short_run(ev.likelihoods.Poisson(None, rng.poisson(np.exp(truth + 2)), 2), prior)
    assert chains.acceptance_rate > 0.6
    assert np.abs(chains.draws.mean(axis=(0, 1)) - truth).max() < 0.3


def test_acceptance_is_stable_as_the_mesh_is_refined(short_run):
    rates = []
    for size in (64, 1024, 16_384):
        points = (np.arange(size) + 0.5) / size
        matrix = np.cos(np.pi * np.arange(4)[:, None] * points) / size
        like = ev.likelihoods.LinearGaussian(matrix, [0.5, -0.2, 0.1, 0.1], 0.1)
        prior = ev.GaussianProcessPrior(points, "matern12", 0.3)
        options = {"proposal": "prior", "beta": 0.25, "warmup": 60, "draws": 1, "thin": 400}
        rates.append(short_run(like, prior, **options).acceptance_rate)
    assert 0.2 < min(rates) < max(rates) < 0.7
    assert np.ptp(rates) < 0.06  # 4 standard errors of a difference
