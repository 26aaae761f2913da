import math

import numpy as np
import pytest
from scipy import stats

import evidens as ev

METHODS = ["spline", "histogram", "kde"]


@pytest.mark.parametrize("method", METHODS)
def test_the_prior_is_divided_out(method, rng):
    # Six successes in twenty, under a prior that pulls the posterior mode up to 0.45.
    prior, posterior = stats.beta(8, 3), stats.beta(14, 17)
    curve = ev.likelihood_from_posterior(
        posterior.rvs(200_000, random_state=rng), prior, method=method
    )
    points = np.array([0.25, 0.35, 0.5, 0.6])
    exact = posterior.logpdf(points) - prior.logpdf(points)
    assert curve.log_likelihood(points) == pytest.approx(
        exact, abs=0.05 if method == "spline" else 0.12
    )
    assert curve.maximum() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_the_maximum_may_be_a_bound(method, rng):
    curve = ev.likelihood_from_posterior(rng.beta(1, 6, 20_000), stats.uniform(), method=method)
    assert curve.maximum() == 0
    assert np.isnan(curve.log_likelihood(-0.1))


def test_the_maximum_at_a_cliff_and_under_an_unbounded_prior_density(rng):
    draws = stats.pareto(5, scale=2).rvs(5000, random_state=rng)
    curve = ev.likelihood_from_posterior(draws, stats.pareto(1))
    assert curve.maximum() == pytest.approx(2, abs=0.01)
    assert curve.log_likelihood(1.5) < -5
    assert (
        ev.likelihood_from_posterior(rng.beta(0.5, 10.5, 5000), stats.beta(0.5, 0.5)).maximum()
        < 0.01
    )


def test_a_maximum_past_the_draws_is_not_invented(rng):
    curve = ev.likelihood_from_posterior(rng.normal(2, 0.95, 5000), stats.norm())
    with pytest.raises(ValueError, match="still rising"):
        curve.maximum()


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_weighted_draws_in_any_units(unit, rng):
    draws = rng.normal(0, 3, 20_000)
    curve = ev.likelihood_from_posterior(
        unit * draws, stats.norm(0, 3 * unit), log_weights=-1e4 - 2 * (draws - 1) ** 2
    )
    exact = stats.norm.logpdf(2, 1, 0.5) - stats.norm.logpdf(1, 0, math.hypot(3, 0.5))
    assert abs(curve.log_likelihood(2 * unit) - exact) < 3 * curve.error(2 * unit) < 0.2


def test_savage_dickey_is_exact_for_an_exact_posterior():
    model = ev.models.BetaBinomial(2, 2)
    factor = ev.savage_dickey(model.posterior(8, 10), stats.beta(2, 2), 0.5)
    assert (factor.value, factor.error) == pytest.approx((45 / 1024 / (27 / 286), 0))


@pytest.mark.parametrize(("posterior", "at"), [(stats.beta(9, 3), 0.45), (stats.beta(1, 8), 0)])
def test_savage_dickey_errors_cover_the_truth(posterior, at, rng):
    factors = [
        ev.savage_dickey(posterior.rvs(4000, random_state=rng), stats.uniform(), at)
        for _ in range(25)
    ]
    scores = np.array([(f.log_value - posterior.logpdf(at)) / f.error for f in factors])
    assert 0.4 < math.sqrt(np.mean(scores**2)) < 1.42


def test_savage_dickey_from_a_fit_matches_the_evidences():
    def like(x):
        return stats.norm.logpdf(2, x[:, 0] + 0.3 * x[:, 1], 0.7)

    fit = ev.estimate_evidence(like, ev.GaussianPrior([0, 0], std=[2, 1]), vectorized=True, rng=1)
    factor = ev.savage_dickey(fit.marginal(0), ev.GaussianPrior(0, std=2), 0)
    exact = stats.norm.logpdf(2, 0, 0.58**0.5) - stats.norm.logpdf(2, 0, 4.58**0.5)
    assert abs(factor.log_value - exact) < 3 * factor.error < 0.3


def test_bad_input_is_named(rng):
    draws, prior = rng.standard_normal(500), stats.norm(0, 3)
    for call, message in [
        (lambda: ev.savage_dickey(draws, prior, 9), "no posterior draws lie near"),
        (lambda: ev.savage_dickey(draws, stats.uniform(), 0.5), "outside the prior's support"),
        (lambda: ev.savage_dickey(draws, stats.uniform(), 2), "at must lie in"),
        (lambda: ev.savage_dickey(draws, ev.GaussianPrior([0, 0]), 0), "this one parameter"),
        (lambda: ev.savage_dickey(np.sort(draws), prior, 0), "shuffle"),
        (lambda: ev.likelihood_from_posterior(np.ones(99), prior), "too few distinct"),
        (lambda: ev.likelihood_from_posterior(np.c_[draws, draws], prior), "one parameter"),
        (lambda: ev.likelihood_from_posterior(draws, prior, method="kde", bins=9), "bins applies"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
