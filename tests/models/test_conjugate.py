import math
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import evidens as ev
from evidens.models import BetaBinomial, NormalMean, UniformPareto


def test_eight_heads_in_ten_tosses(backend):
    model = BetaBinomial(2, 2)
    assert math.exp(model.log_evidence(8, 10)) == pytest.approx(27 / 286, rel=1e-13)
    assert math.exp(model.log_evidence(8, 10, ordered=True)) == pytest.approx(3 / 1430, rel=1e-13)
    posterior = model.posterior(8, 10)
    assert posterior.args == (10, 4)
    assert (posterior.mean(), posterior.var()) == pytest.approx((5 / 7, 2 / 147))
    assert np.argmax(posterior.pdf(np.linspace(0, 1, 101))) == 75
    assert posterior.interval(0.95) == pytest.approx((0.4619, 0.9091), abs=5e-5)
    assert model.predictive(8, 10).pmf(1) == pytest.approx(5 / 7)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (1e-8, 3), (30, 200), (1e3, 1e-3)])
def test_beta_binomial_matches_scipy_at_every_count(a, b):
    ours = [BetaBinomial(a, b).log_evidence(k, 60) for k in range(61)]
    assert ours == pytest.approx(stats.betabinom(60, a, b).logpmf(range(61)), abs=1e-10)


@pytest.mark.parametrize("successes", [0, 3, 123_456_789, 10**9])
def test_a_billion_trials_keep_their_digits(successes, backend):
    n, k = 10**9, successes
    assert BetaBinomial(1, 1).log_evidence(k, n) == pytest.approx(-math.log(n + 1), abs=1e-12)
    exact = math.log(6 * (k + 1) * (n - k + 1) / ((n + 1) * (n + 2) * (n + 3)))
    assert BetaBinomial(2, 2).log_evidence(k, n) == pytest.approx(exact, abs=1e-12)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("most_trials", [1, 200, 10**7])
def test_batches_score_as_on_the_reference(most_trials, ordered, rng, isa):
    trials = rng.integers(most_trials > 1, most_trials, 1100, endpoint=True).clip(1)
    data = (
        rng.binomial(trials, rng.choice([0, 0.3, 1], 1100, p=[0.01, 0.98, 0.01])),
        trials,
        ordered,
    )
    model = BetaBinomial(0.3, 20)
    with ev.config(backend="reference"):
        expected = model.prequential(*data)
    np.testing.assert_allclose(model.prequential(*data), expected, rtol=1e-10, atol=1e-10)
    assert model.log_evidence(*data) == pytest.approx(expected.sum(), rel=1e-11)


def test_the_vaguest_beta_prior_is_a_two_headed_or_two_tailed_coin():
    model = BetaBinomial(*[np.finfo(float).tiny] * 2)
    assert model.log_evidence(0, 10) == pytest.approx(math.log(0.5))
    assert model.prequential([1, 1, 1]) == pytest.approx([math.log(0.5), 0, 0])


@pytest.mark.parametrize("unit", [1e-300, 1, 1e300])
@pytest.mark.parametrize(
    "model_in", [lambda u: NormalMean(u, 2 * u, u), lambda u: UniformPareto(2, u)]
)
def test_units_change_only_the_jacobian(model_in, unit, rng, isa):
    values = np.sort(rng.uniform(0, 3, 1100))
    with ev.config(backend="reference"):
        expected = model_in(1).prequential(values) - math.log(unit)
    model = model_in(unit)
    np.testing.assert_allclose(model.prequential(values * unit), expected, rtol=0, atol=1e-10)
    assert model.log_evidence(values * unit) == pytest.approx(expected.sum())


@pytest.mark.parametrize("prior_std", [1e-200, 1e200])
def test_extreme_normal_priors_keep_their_scores(prior_std, rng, backend):
    model, values = NormalMean(1, prior_std, 1), rng.normal(size=5)
    assert model.prequential(values).sum() == pytest.approx(model.log_evidence(values))
    std = NormalMean(0, prior_std, 1 / prior_std).posterior(1).args[1]
    assert std / 1e-200 == pytest.approx(1)


@pytest.mark.parametrize("model", [BetaBinomial(2, 3), NormalMean(0, 1, 1), UniformPareto(1, 0.3)])
def test_containers_give_the_float64_result_and_gaps_are_refused(model, rng, backend):
    values = rng.integers(2, size=700).astype(float)
    same = [values.astype(kind) for kind in ("f4", "i1", "i8", bool, object)]
    same += [values.tolist(), pd.Series(values), values[:, None], values.repeat(2)[::2]]
    for method in (model.log_evidence, model.prequential, lambda x: model.posterior(x).mean()):
        for container in same:
            np.testing.assert_allclose(method(container), method(values), rtol=1e-13)
        for gap in (np.append(values, np.nan), [1, np.inf], np.ma.masked_equal(values, 0)):
            with pytest.raises(ValueError, match="NaN, missing or infinite"):
                method(gap)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda: BetaBinomial(2, 2).posterior(8, 10), stats.beta(10.0, 4.0)),
        (lambda: BetaBinomial(2, 2).predictive(8, 10, 7), stats.betabinom(7, 10.0, 4.0)),
        (lambda: NormalMean(3, 1, 2).posterior([]), stats.norm(3.0, 1.0)),
        (lambda: UniformPareto(2, 1).posterior(5), stats.pareto(3.0, scale=5.0)),
    ],
)
def test_distributions_are_scipys_own_and_share_no_state(ours, theirs):
    first, second = ours(), ours()
    assert type(first) is type(theirs)
    assert vars(first) == vars(theirs) | {"dist": first.dist}
    first.random_state = 5
    assert second.random_state is not first.random_state
    assert (first.rvs(4) == theirs.rvs(4, random_state=np.random.RandomState(5))).all()
    assert pickle.loads(pickle.dumps(second)).interval(0.9) == theirs.interval(0.9)


def test_groups_may_come_in_any_container(rng):
    table = rng.uniform(0, 3, (6, 4))
    frame = pd.DataFrame({"x": table.ravel(), "group": np.arange(24) // 4})
    unused = frame.assign(group=pd.Categorical(frame["group"], range(7)))
    expected = UniformPareto.fit([[], *table.tolist()], 1)
    for groups in (
        table,
        frame.groupby("group")["x"],
        frame.groupby("group")[["x"]],
        frame.groupby("group", as_index=False)["x"],
        unused.groupby("group", observed=False)["x"],
    ):
        assert UniformPareto.fit(groups, 1) == expected


def test_a_very_strong_beta_prior_is_a_fair_coin():
    assert BetaBinomial(1e15, 1e15).log_evidence(3, 10) == pytest.approx(math.log(120 / 1024))


def test_tosses_score_the_same_in_any_order(rng):
    model, tosses = BetaBinomial(2, 3), rng.random(200) < 0.3
    for _ in range(3):
        scores = model.prequential(rng.permutation(tosses))
        assert scores.sum() == pytest.approx(model.log_evidence(tosses.sum(), 200, ordered=True))


@pytest.mark.parametrize("model", [NormalMean(1, 2, 0.5), UniformPareto(1.5, 0.7)])
def test_prequential_scores_are_predictive_densities_and_sum_to_the_evidence(model, rng, backend):
    values = rng.uniform(0, 3, 12)
    expected = [model.predictive(values[:i]).logpdf(values[i]) for i in range(12)]
    assert model.prequential(values) == pytest.approx(expected)
    assert model.prequential(values[::-1]).sum() == pytest.approx(model.log_evidence(values))
    assert model.log_evidence([]) == 0
    assert model.prequential([]).shape == (0,)


def test_normal_mean_is_a_multivariate_normal(rng):
    values, model = rng.normal(3, 0.5, 7), NormalMean(1, 2, 0.5)
    joint = stats.multivariate_normal(np.ones(7), 4 + 0.25 * np.eye(7))
    assert model.log_evidence(values) == pytest.approx(joint.logpdf(values))
    assert NormalMean(3, 1, 1).posterior(3).args == pytest.approx((3, 0.5**0.5))


def test_bayes_factor_of_two_prior_precisions():
    values, q0, q1 = [-1.5, 0.5, 1, 0], 100, 0.01
    first, second = (NormalMean(0, q**-0.5, 1).log_evidence(values) for q in (q0, q1))
    expected = math.sqrt((1 / 4 + 1 / q1) / (1 / 4 + 1 / q0))
    assert ev.bayes_factor(first, second).value == pytest.approx(expected)


def test_normal_mean_is_stable_on_a_million_distant_values(rng):
    offsets = np.round(rng.standard_normal(10**6) * 1024) / 1024
    expected = NormalMean(0, 3, 1).log_evidence(offsets)
    far = NormalMean(1e9, 3, 1)
    assert far.log_evidence(offsets + 1e9) == pytest.approx(expected, abs=1e-6)
    assert far.prequential(offsets + 1e9).sum() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("values", [[0.2, 0.4], [0.2, 3.1, 0.9]])
def test_uniform_pareto_evidence_is_its_integral(values):
    prior, model = stats.pareto(1.5, scale=0.7), UniformPareto(1.5, 0.7)
    start = max(*values, 0.7)
    integral = integrate.quad(lambda t: prior.pdf(t) / t ** len(values), start, np.inf)[0]
    assert model.log_evidence(values) == pytest.approx(math.log(integral))
    assert model.posterior(values).pdf(4) == pytest.approx(
        prior.pdf(4) / 4 ** len(values) / integral
    )


def test_uniform_pareto_predictive_is_a_consistent_distribution():
    predictive = UniformPareto(2, 1).predictive([0.5, 2.0])
    levels = np.array([0.01, 0.5, 0.8, 0.9, 0.999])
    quantiles = predictive.ppf(levels)
    assert predictive.cdf(quantiles) == pytest.approx(levels)
    assert predictive.sf(quantiles) == pytest.approx(1 - levels)
    assert predictive.isf(1 - levels) == pytest.approx(quantiles)
    assert integrate.quad(predictive.pdf, 0, quantiles[3], points=[2])[0] == pytest.approx(0.9)
    assert predictive.mean() == pytest.approx(stats.pareto(4, scale=2).mean() / 2)


def test_a_tight_pareto_prior_keeps_its_digits():
    value = 3 + 1e-11
    with localcontext(prec=50):
        alpha, x = Decimal(10**12), Decimal(value)
        exact = (alpha / (alpha + 1)).ln() - alpha * (x / 3).ln() - x.ln()
    assert UniformPareto(1e12, 3).log_evidence(value) == pytest.approx(float(exact), abs=1e-12)


def test_empirical_bayes_solves_its_equation(rng):
    groups = rng.random((40, 6)) * stats.pareto(3).rvs((40, 1), random_state=rng)
    fit = UniformPareto.fit(groups, 1.0)
    excess = np.log(np.maximum(groups.max(axis=1), 1)).sum()
    assert 40 * 6 / (fit.alpha * (fit.alpha + 6)) == pytest.approx(excess, rel=1e-12)
    assert not fit.at_boundary


def test_empirical_bayes_maximises_the_evidence_of_unequal_groups():
    groups = {"a": [0.3, 2.5], "b": [0.1], "c": [], "d": [1.2, 0.2, 0.9, 4.0]}
    fit = UniformPareto.fit(groups, 1.0)
    totals = [
        sum(map(UniformPareto(fit.alpha * factor, 1).log_evidence, groups.values()))
        for factor in (0.999, 1, 1.001)
    ]
    assert totals[0] < totals[1] > totals[2]
    assert fit.log_evidence == pytest.approx(totals[1])


def test_no_value_above_beta_is_a_boundary_result():
    fit = UniformPareto.fit([[0.3, 1.5], [2.0]], 2.0)
    assert fit.alpha == math.inf
    assert fit.at_boundary
    assert fit.log_evidence == pytest.approx(-3 * math.log(2))
    assert fit.model.posterior([1.0]).mean() == 2
    assert fit.model.predictive([1.0]).pdf(1.9) == 0.5
    assert fit.model.prequential([1.0, 2.5]).tolist() == [-math.log(2), -math.inf]


@pytest.mark.parametrize("groups", [[[0.3, 0.5], [0.9]], [[0.3, 2.5], [1.4], [0.2]]])
@pytest.mark.parametrize("hyperprior", [stats.gamma(0.5, scale=4), stats.uniform(0.5, 6)])
def test_a_hyperprior_gives_a_finite_mode_and_the_integrated_evidence(groups, hyperprior):
    def joint(alpha):
        evidence = sum(map(UniformPareto(alpha, 1).log_evidence, groups))
        return math.exp(evidence) * hyperprior.pdf(alpha)

    fit = UniformPareto.fit(groups, 1.0, hyperprior)
    integral = integrate.quad(joint, *hyperprior.support())[0]
    assert fit.log_evidence == pytest.approx(math.log(integral), abs=1e-5)
    assert joint(fit.alpha) > max(joint(0.999 * fit.alpha), joint(1.001 * fit.alpha))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BetaBinomial(0, 1), "a must be positive"),
        (lambda: BetaBinomial(1, 1).log_evidence(11, 10), "cannot exceed"),
        (lambda: BetaBinomial(1, 1).log_evidence(1.5, 10), "successes must be whole"),
        (lambda: BetaBinomial(1, 1).log_evidence([1, 2], [3, 4, 5]), "same length"),
        (lambda: NormalMean(0, math.inf, 1), "prior_std must be finite"),
        (lambda: NormalMean(0, 1, 1).log_evidence([1, np.nan]), "observations contains NaN"),
        (lambda: UniformPareto(1, 0), "beta must be positive"),
        (lambda: UniformPareto(1, 1).log_evidence([-1]), "must not be negative"),
        (lambda: UniformPareto(math.inf, 1).posterior([2]), "rules out"),
        (lambda: UniformPareto.fit([], 1), "no observations"),
        (lambda: UniformPareto.fit([[1]], 1, stats.norm()), "no mass below 0"),
        (lambda: UniformPareto.fit([[1]], 1, stats.uniform(0, np.inf)), "proper"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
