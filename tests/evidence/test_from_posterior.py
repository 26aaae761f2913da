import math

import numpy as np
import pytest
from scipy import signal, stats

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


def walkers_in_turn(z):
    chains = signal.lfilter([0.19**0.5], [1, -0.9], z.reshape(-1, 8), axis=0)
    return chains[40:].ravel()


NORMAL = stats.norm()
#: Draws made from standard normal ones, their distribution, and the scale of a Cauchy prior.
HARD = {
    "an outlier": (lambda z: np.r_[z, 1e12], NORMAL, 10),
    "heavy tails": (lambda z: stats.cauchy.ppf(NORMAL.cdf(z)), stats.cauchy(), 10),
    "tiny units": (lambda z: z * 1e-300, stats.norm(0, 1e-300), 1e-299),
    "huge units": (lambda z: z * 1e300, stats.norm(0, 1e300), 1e301),
    "repeated rows": (lambda z: z[:2000].repeat(20), NORMAL, 10),
    "walkers in turn": (walkers_in_turn, NORMAL, 10),
    "float32": (lambda z: z.astype(np.float32), NORMAL, 10),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", HARD)
def test_hard_draws(case, method, rng):
    make, posterior, scale = HARD[case]
    prior, unit = stats.cauchy(0, scale), scale / 10
    curve = ev.likelihood_from_posterior(make(rng.standard_normal(16_000)), prior, method=method)
    exact = posterior.logpdf(unit) - prior.logpdf(unit)
    allowance = 0.1 * (method != "spline")  # for the bias that those leave out
    assert abs(curve.log_likelihood(unit) - exact) < 3 * curve.error(unit) + allowance < 0.7
    assert abs(curve.maximum()) < 0.7 * unit


def test_walkers_stored_in_turn_are_not_taken_for_independent(rng):
    z = rng.standard_normal(16_000)
    errors = [ev.savage_dickey(x, stats.norm(0, 3), 0).error for x in (z, walkers_in_turn(z))]
    assert errors[1] > 2.5 * errors[0]


def test_rounded_draws_give_no_comb(rng, backend):
    prior, points = stats.norm(0, 3), np.linspace(-1, 1, 9)
    curve = ev.likelihood_from_posterior(np.round(2 * rng.standard_normal(4000)) / 2, prior)
    misses = curve.log_likelihood(points) - NORMAL.logpdf(points) + prior.logpdf(points)
    assert (np.abs(misses) < 3 * curve.error(points)).all()
    assert curve.error(points).max() < 0.06


@pytest.mark.parametrize("seed", range(6))
def test_cells_and_splines_equal_the_reference_on_tied_and_dyadic_draws(seed):
    rng, prior = np.random.default_rng(seed), stats.uniform(0, 64)
    draws = rng.binomial(64 << seed, rng.beta(0.7, 2, 300 * 3**seed)) / 2**seed
    draws, weights = (
        draws.astype("if"[seed > 0]),
        rng.integers(1, 4, draws.size) if seed % 2 else None,
    )

    def curves(backend):
        with ev.config(backend=backend):
            for options in ({}, {"bins": np.arange(65)}):
                curve = ev.likelihood_from_posterior(draws, prior, weights=weights, **options)
                yield curve.log_likelihood(np.arange(40)), curve.error(np.arange(40))

    np.testing.assert_allclose([*curves("compiled")], [*curves("reference")], atol=1e-6)


def test_the_gap_between_modes_is_not_extrapolated(rng):
    draws, prior = rng.standard_normal(4000) + 100 * (rng.random(4000) < 0.5), stats.norm(0, 100)
    factor = ev.savage_dickey(draws, prior, 0)
    assert abs(factor.log_value - math.log(50)) < 3 * factor.error < 0.15
    with pytest.raises(ValueError, match="no posterior draws lie near"):
        ev.savage_dickey(draws, prior, 50)


def test_scipys_newer_distributions_serve(rng):
    draws, prior = rng.standard_normal(500), stats.Normal(mu=0, sigma=3)
    assert ev.savage_dickey(draws, prior, 0) == ev.savage_dickey(draws, stats.norm(0, 3), 0)
    assert ev.savage_dickey(stats.Normal(), prior, 0).value == pytest.approx(3)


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
        (lambda: ev.savage_dickey(np.ma.masked_greater(draws, 2), prior, 0), "missing"),
        (lambda: ev.likelihood_from_posterior(draws, prior, weights=-(draws**2)), "log_weights"),
        (lambda: ev.likelihood_from_posterior(draws, prior, bins=10**12), "past the limit"),
        (lambda: ev.likelihood_from_posterior(np.c_[draws, draws], prior), "one parameter"),
        (lambda: ev.likelihood_from_posterior(draws, prior, method="kde", bins=9), "bins applies"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
