import math
import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import evidens as ev
from evidens.evidence import missed_modes, pilot, run
from evidens.evidence.averages import WeightTally, log_average, pareto_k
from evidens.models import BetaBinomial, Coalescent, LinearInverse, NormalMean, UniformPareto
from evidens.sampling import modes
from evidens.sampling.mixture import Mixture

METHODS = ["auto", "smc", "prior"]
STANDARD = ev.GaussianPrior([0, 0])


def log_normal(x, mean, std):
    return -(((x - mean) / std) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * std)).sum(axis=-1)


def estimate(like, prior=STANDARD, rng=1, **options):
    return ev.estimate_evidence(like, prior, vectorized=True, rng=rng, **options)


def assert_agrees(fit, truth, allowance=0.0):
    assert fit.converged
    assert fit.error <= 0.05
    assert abs(fit.log_evidence - truth) <= 3 * fit.error + allowance


def near_one(x):
    return log_normal(x, 1, 0.3)


NEAR_ONE = log_normal(np.ones(2), 0, math.hypot(1, 0.3))
HARD = {
    "shifted": (lambda x: near_one(x) - 1e4, NEAR_ONE - 1e4),
    "constant": (lambda x: np.full(len(x), -3.7), -3.7),
    "plateaus": (
        lambda x: 3.0 * (x[:, 0] > 0) + 3.0 * (x[:, 0] > 2),
        math.log(np.diff(stats.norm.cdf([-np.inf, 0, 2, np.inf])) @ np.exp([0, 3, 6])),
    ),
    "half impossible": (
        lambda x: np.where(x[:, 0] > x[:, 1], near_one(x), -np.inf),
        NEAR_ONE - math.log(2),
    ),
    "mostly impossible": (lambda x: np.where(x[:, 0] > 2.5, 0, -np.inf), stats.norm.logsf(2.5)),
    "a huge stand-in for impossible": (
        lambda x: np.where(x[:, 0] > 1, 0, -1e300),
        stats.norm.logsf(1),
    ),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", HARD)
def test_awkward_likelihoods(case, method):
    like, truth = HARD[case]
    assert_agrees(estimate(like, method=method), truth)


@pytest.mark.parametrize(("method", "dim"), [*((m, 2) for m in METHODS), ("auto", 4), ("auto", 5)])
def test_a_narrow_mode_beside_a_broad_one(method, dim):
    def like(x):
        return np.logaddexp(log_normal(x, -4, 1), log_normal(x, 4, 0.1)) - math.log(2)

    broad, narrow = (log_normal(np.full(dim, 4), 0, math.hypot(5, std)) for std in (1, 0.1))
    fit = estimate(like, ev.GaussianPrior(np.zeros(dim), std=5), method=method)
    assert_agrees(fit, np.logaddexp(broad, narrow) - math.log(2))
    share = fit.weights @ (fit.samples[:, 0] > 2)
    assert abs(share - 1 / (1 + math.exp(broad - narrow))) < 4 * 0.5 / fit.effective_size**0.5


@pytest.mark.parametrize(
    ("centre", "width", "prior_std", "options"),
    [
        pytest.param([4] * 12, 0.1, 5, {"search_draws": 1000}, id="a mirror image"),
        pytest.param([-4] * 9 + [2], 0.1, 5, {"search_draws": 50_000}, id="an alias"),
        pytest.param([3, -1, 5], 0.1, 100, {}, id="near by, under a vague prior"),
        pytest.param([-3, -4.5, -4], 0.03, 5, {}, id="on the slope"),
        pytest.param([2, -6, 5, 1, 3], 0.1, 5, {}, id="anywhere"),
    ],
)
def test_a_narrow_mode_is_found_wherever_it_lies(centre, width, prior_std, options):
    def like(x):
        return np.logaddexp(log_normal(x, -4, 1), log_normal(x, centre, width))

    broad = log_normal(np.full(len(centre), 4), 0, math.hypot(prior_std, 1))
    narrow = log_normal(np.array(centre), 0, math.hypot(prior_std, width))
    prior = ev.GaussianPrior(np.zeros(len(centre)), std=prior_std)
    assert_agrees(estimate(like, prior, **options), np.logaddexp(broad, narrow))


def test_every_one_of_many_modes_is_covered_or_the_fit_says_not(monkeypatch):
    def like(x):
        return log_normal(np.abs(x), 1, 0.01)

    # Cut short, the pilot's mixture spans the modes without parting them, as it does with hundreds.
    monkeypatch.setattr(pilot, "fit_covering", lambda *_: Mixture.prior(4))
    monkeypatch.setattr(pilot, "_MAX_STEPS", 14)
    monkeypatch.setattr(modes, "MAX_MODES", 4)
    prior, truth = ev.GaussianPrior(np.zeros(4)), math.log(16) + log_normal(np.ones(4), 0, 1)
    assert_agrees(estimate(like, prior, search_draws=0), truth, allowance=1e-4)
    monkeypatch.setattr(missed_modes, "MAX_MISSED", 6)
    with pytest.warns(ev.ConvergenceWarning, match="modes. Remove any symmetry"):
        estimate(like, prior, search_draws=0, max_calls=1_200_000)


def test_search_draws_sets_the_cost_of_the_search():
    calls = [estimate(near_one, search_draws=draws).likelihood_calls for draws in (0, 100_000)]
    assert 100_000 < calls[1] - calls[0] < 110_000


def test_vectorising_a_likelihood_of_many_observations_adds_no_calls():
    def like(x):
        return -2 * np.square(x - 1).sum(axis=-1) - 200

    fits = (
        estimate(like, ev.GaussianPrior([0])),
        ev.estimate_evidence(like, ev.GaussianPrior([0]), rng=1),
    )
    assert repr(fits[0]) == repr(fits[1])


def test_a_flat_spike_on_a_flat_likelihood():
    fit = estimate(lambda x: 10.0 * (np.abs(x - 1) < 0.03).all(axis=1))
    share = (stats.norm.cdf(1.03) - stats.norm.cdf(0.97)) ** 2
    assert_agrees(fit, math.log1p(math.expm1(10) * share))


def test_equal_weights_do_not_claim_to_have_seen_everything():
    fit = estimate(lambda x: np.where(x[:, 0] < 4.7, 0.0, -np.inf))
    assert_agrees(fit, stats.norm.logcdf(4.7))


def test_a_posterior_past_the_priors_quantiles_is_refused():
    class Logistic(stats.rv_continuous):  # SciPy's default isf ends where 1 - p rounds to 1
        def _ppf(self, q):
            return np.log(q) - np.log1p(-q)

    with pytest.raises(ValueError, match="contradict that prior"):
        estimate(lambda x: log_normal(x, 60, 3), [Logistic()()], max_calls=10_000)


def test_a_likelihood_that_is_positive_on_a_sliver_of_the_prior():
    assert_agrees(estimate(lambda x: np.where(x[:, 0] > 4, 0, -np.inf)), stats.norm.logsf(4))


def test_the_neck_of_a_funnel_is_found():
    def marginal(v):
        return stats.norm.pdf(v) * (2 * np.pi * (1 + np.exp(2 * v))) ** -1.0

    fit = estimate(lambda x: log_normal(x[:, 1:], 0, np.exp(x[:, :1])), ev.GaussianPrior([0] * 3))
    assert_agrees(fit, math.log(integrate.quad(marginal, -10, 10)[0]))


@pytest.mark.parametrize("method", METHODS)
def test_stated_errors_match_the_scatter(method):
    # With 25 seeds the ratio has a standard error of 0.14.
    def like(x):
        return (x - np.exp(x)).sum(axis=1)

    one = integrate.quad(lambda x: np.exp(x - np.exp(x)) * stats.norm.pdf(x, 0, 3), -40, 6)[0]
    prior = ev.GaussianPrior([0], std=3)
    fits = [estimate(like, prior, seed, method=method) for seed in range(25)]
    scores = np.array([(fit.log_evidence - math.log(one)) / fit.error for fit in fits])
    assert 0.58 < math.sqrt(np.mean(scores**2)) < 1.42


@pytest.mark.parametrize("method", METHODS)
def test_the_posterior_sample_and_the_target_error(method, backend):
    fit = estimate(near_one, method=method, target_error=0.02)
    assert fit.error <= 0.02
    assert_agrees(fit, NEAR_ONE)
    assert fit.weights.sum() == pytest.approx(1)
    assert np.abs(fit.weights @ fit.samples - 1 / 1.09).max() < 4 * 0.29 / fit.effective_size**0.5


@pytest.mark.parametrize(("model", "truth"), [(4, -257.23246), (5, -259.85770)])
def test_pima(model, truth, read_table, isa):
    table = read_table("pima.csv")
    columns = np.array([table[name] for name in ("npreg", "glu", "bmi", "ped", "age")[:model]]).T
    like = ev.likelihoods.Logistic(
        np.c_[np.ones(532), stats.zscore(columns, ddof=1)], table["type"]
    )
    prior = ev.GaussianPrior(np.zeros(model + 1), std=10)
    assert_agrees(ev.estimate_evidence(like, prior, rng=2), truth)


@pytest.mark.parametrize(("column", "truth"), [("x", -310.12829), ("z", -301.70460)])
def test_radiata_pine(column, truth, read_table):
    table = read_table("radiata_pine.csv")
    covariate = table[column] - table[column].mean()

    def like(x):
        std = x[:, 2:] ** -0.5
        line = 3000 + std * x[:, :1] + (185 + std * x[:, 1:2]) * covariate
        return log_normal(table["y"], line, std)

    prior = [stats.norm(0, 0.06**-0.5), stats.norm(0, 6**-0.5), stats.gamma(3, scale=1 / 180_000)]
    assert_agrees(estimate(like, prior), truth)


def test_the_pines_with_900_unknowns(read_table):
    table = read_table("finpines_counts_30.csv")
    cells = np.c_[table["i"], table["j"]]
    cov = 1.91 * np.exp(-np.linalg.norm(cells[:, None] - cells, axis=2) * 33 / 30)
    prior = ev.GaussianPrior(math.log(126) - 1.91 / 2, cov)
    like = ev.likelihoods.Poisson(None, table["count"], offset=-math.log(900))
    fit = ev.estimate_evidence(like, prior, target_error=0.1, rng=3)
    assert fit.converged
    assert abs(fit.log_evidence + 375.63) < 3 * fit.error + 0.05


def test_agreement_with_the_closed_forms(rng):
    values = np.array([0.4, 1.9, 1.1])
    fit = ev.estimate_evidence(
        lambda p: 8 * math.log(p[0]) + 2 * math.log1p(-p[0]), [stats.beta(2, 2)], rng=1
    )
    assert_agrees(fit, BetaBinomial(2, 2).log_evidence(8, 10, ordered=True))
    fit = estimate(lambda mean: log_normal(values, mean, 0.5), ev.GaussianPrior(3, std=2))
    assert_agrees(fit, NormalMean(3, 2, 0.5).log_evidence(values))
    fit = estimate(lambda x: np.where(x > 1.9, -3 * np.log(x), -np.inf)[:, 0], [stats.pareto(2)])
    assert_agrees(fit, UniformPareto(2, 1).log_evidence(values))
    matrix, prior = rng.standard_normal((3, 40)), ev.GaussianProcessPrior(np.linspace(0, 1, 40))
    fit = ev.estimate_evidence(ev.likelihoods.LinearGaussian(matrix, values, 0.1), prior, rng=1)
    assert_agrees(fit, LinearInverse(matrix, 0.1, prior).log_evidence(values), allowance=1e-9)
    model, prior = Coalescent(2), stats.expon(scale=3)
    fit = estimate(lambda x: (4 * np.log(x) - 5 * np.log1p(x))[:, 0], [prior])
    assert abs(
        ev.bayes_factor(fit, other := model.sample_posterior(4, prior, 9000, 1)).log_value
    ) < (3 * math.hypot(fit.error, other.error))


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_gives_one_answer_at_any_thread_count(method, rng):
    like = ev.likelihoods.StudentT(rng.standard_normal((8, 2)), rng.standard_normal(8), 4, 1.0)
    fits = []
    for threads in (1, 3):
        with ev.config(threads=threads):
            fits.append(ev.estimate_evidence(like, STANDARD, method=method, rng=5))
    assert fits[0].log_evidence == fits[1].log_evidence
    assert np.array_equal(fits[0].samples, fits[1].samples)


@pytest.mark.parametrize("method", METHODS)
def test_a_missed_target_is_reported(method):
    calls = []

    def like(x):
        calls.append(len(x))
        return near_one(x)

    with pytest.warns(ev.ConvergenceWarning, match="did not converge"):
        fit = estimate(like, method=method, target_error=1e-5, max_calls=60_000)
    assert not fit.converged
    assert abs(fit.log_evidence - NEAR_ONE) < 3 * fit.error
    assert fit.likelihood_calls == sum(calls) < 70_000


def test_prior_sampling_admits_when_it_is_lost():
    with pytest.warns(ev.ConvergenceWarning, match="effective draws.*method='auto'"):
        fit = estimate(lambda x: log_normal(x, 1, 1e-5), method="prior", max_calls=50_000)
    assert fit.error == math.inf
    assert fit.pareto_k > 0.7


def test_thinning_bounds_memory_and_keeps_the_posterior(monkeypatch):
    monkeypatch.setattr(run, "_KEPT_DRAWS", 3000)
    fit = estimate(near_one, method="prior", target_error=0.01)
    assert len(fit.samples) <= 6000 < fit.likelihood_calls / 10
    variance = fit.weights @ (fit.samples[:, 0] - 1 / 1.09) ** 2
    assert variance == pytest.approx(0.09 / 1.09, rel=4 * (2 / fit.effective_size) ** 0.5)


@pytest.mark.parametrize("shape", [-0.5, 0.3, 0.9])
def test_pareto_k_recovers_a_tail_shape(shape, rng):
    weights = stats.genpareto(shape).rvs(200_000, random_state=rng)
    assert abs(pareto_k(np.log(weights), 1340) - shape) < 4 * (1 + abs(shape)) / 1340**0.5


def test_a_tally_equals_the_sums_over_all_weights(rng):
    log_weights = np.r_[np.full(100, -np.inf), 2 * rng.standard_normal(20_000) - 1e4]
    tally = WeightTally(log_weights.size)
    for batch in np.split(log_weights, 201):
        tally.add(batch)
    assert (tally.log_mean, tally.noise) == pytest.approx(log_average(log_weights), rel=1e-12)
    assert tally.tail_shape() == pareto_k(log_weights, math.ceil(3 * log_weights.size**0.5))


def test_a_fit_survives_pickling_and_saving(tmp_path):
    fit = estimate(near_one, [stats.gamma(2), stats.norm()], method="prior")
    fit.save(tmp_path / "fit.npz")
    for copy in (pickle.loads(pickle.dumps(fit)), ev.load(tmp_path / "fit.npz")):
        assert repr(copy) == repr(fit)
        assert np.array_equal(copy.log_weights, fit.log_weights)
        assert copy.prior.marginal(0).mean() == 2
        assert copy.bounds.tolist() == [[0, np.inf], [-np.inf, np.inf]]


def test_a_marginal_is_weighted_and_respects_the_priors_bounds():
    fit = estimate(lambda x: 10 * np.log1p(-x[:, 0]), [stats.uniform(), stats.norm()])
    marginal = fit.marginal(0)
    assert marginal.pdf([-0.01, 0.0, 0.1]) == pytest.approx([0, 11, 11 * 0.9**10], rel=0.15)
    assert marginal.effective_size == fit.effective_size
    with pytest.raises(ValueError, match="i must be below 2"):
        fit.marginal(2)


@pytest.mark.parametrize("method", METHODS)
def test_a_broken_likelihood_is_an_error(method):
    with pytest.raises(ValueError, match=r"NaN at \["):
        estimate(lambda x: np.where(x[:, 0] > 2, np.nan, 0), method=method)
    with pytest.raises(ValueError, match="-inf at all"):
        estimate(lambda x: np.full(len(x), -np.inf), method=method, max_calls=100_000)
    with pytest.raises(ZeroDivisionError):
        estimate(lambda x: 1 // 0, method=method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": [stats.uniform(0, np.inf)]}, "proper"),
        ({"prior": None}, "prior must be"),
        ({"method": "nested"}, "method must be one of"),
        ({"method": "prior", "search_draws": 10}, "leave search_draws out"),
        ({"search_draws": 10**12}, "over half of max_calls"),
        ({"max_calls": 10**12}, "past the limit"),
        ({"rng": "seed"}, "rng"),
        ({"target_error": 0}, "target_error must be positive"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimate(near_one, **options)
