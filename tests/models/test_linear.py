import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens.models import LinearInverse, LinearRegression
from evidens.models.triangles import triangle

MEAN, COV = np.array([1.0, -2, 0]), np.array([[2, 0.5, 0], [0.5, 1, -0.3], [0, -0.3, 3]])
MODEL = LinearRegression(MEAN, COV, 3, 2)


def data(rng, rows):
    design = rng.standard_normal((rows, 3))
    return design, design @ [0.5, 1, -1] + rng.standard_normal(rows)


@pytest.mark.parametrize("rows", [1, 2, 20])
def test_regression_evidence_is_a_multivariate_t(rows, rng, backend):
    design, y = data(rng, rows)
    shape = 2 / 3 * (np.eye(rows) + design @ COV @ design.T)
    expected = stats.multivariate_t(design @ MEAN, shape, df=6).logpdf(y)
    assert MODEL.log_evidence(design, y) == pytest.approx(expected)
    order = rng.permutation(rows)
    assert MODEL.prequential(design[order], y[order]).sum() == pytest.approx(expected)


def test_regression_scores_are_predictive_densities(rng, backend):
    design, y = data(rng, 8)
    expected = [MODEL.predictive(design[:i], y[:i], design[i]).logpdf(y[i])[0] for i in range(8)]
    assert MODEL.prequential(design, y) == pytest.approx(expected)


def test_regression_posterior_obeys_bayes_rule(rng):
    design, y = data(rng, 15)
    posterior = MODEL.posterior(design, y)
    points = posterior.rvs(4, rng)
    noise = stats.norm(points[:, :3] @ design.T, np.sqrt(points[:, 3:]))
    joint = noise.logpdf(y).sum(axis=1) + MODEL.prior.logpdf(points)
    assert posterior.logpdf(points) == pytest.approx(joint - MODEL.log_evidence(design, y))
    assert posterior.cov == pytest.approx(np.linalg.inv(np.linalg.inv(COV) + design.T @ design))


def test_regression_draws_follow_the_marginals(rng):
    posterior = MODEL.posterior(*data(rng, 4))
    draws = posterior.rvs(20_000, rng)
    assert stats.kstest(draws[:, 1], posterior.marginal(1).cdf).pvalue > 1e-3
    assert stats.kstest(draws[:, 3], posterior.noise_variance.cdf).pvalue > 1e-3
    assert posterior.coefficients.std()[1] == pytest.approx(posterior.marginal(1).std())


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (131, 1), (9001, 7), (700, 60), (420, 310)])
def test_triangles_equal_lapacks_in_any_units_and_layout(rows, columns, unit, rng, isa):
    table = rng.standard_normal((rows, columns + 1))
    table[: rows // 2, 0] = 0
    for data in (table, np.asfortranarray(table), table[::-1] + 1e4):
        expected = np.abs(np.linalg.qr(data, mode="r"))
        scaled = data if unit == 1 else unit * data
        found = np.abs(triangle(scaled[:, :-1], scaled[:, -1])) / unit
        np.testing.assert_allclose(found[:rows], expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("columns", [3, 50])
@pytest.mark.parametrize("rows", [2, 400])
def test_gaps_are_named_at_any_shape(rows, columns, rng, backend):
    model = LinearRegression(np.zeros(columns), 1, 2, 2)
    design, y = rng.standard_normal((rows, columns)), rng.standard_normal(rows)
    assert model.prequential(design, y).sum() == pytest.approx(model.log_evidence(design, y))
    for method in (model.log_evidence, model.prequential, model.posterior):
        with pytest.raises(ValueError, match="design contains NaN"):
            method(np.where(design == design[1, 1], np.inf, design), y)
        with pytest.raises(ValueError, match="y contains NaN"):
            method(design, np.append(y[1:], np.nan))


def test_a_precise_experiment_on_many_unknowns_keeps_its_digits(rng):
    # The covariance of the observations rounds to a singular matrix. Its eigenvalues are known.
    left, right = (np.linalg.qr(rng.standard_normal((size, 60))).Q for size in (60, 90))
    gains, errors = np.geomspace(1e9, 1e-3, 60), rng.standard_normal(60)
    model = LinearInverse(left * gains @ right.T, 1, ev.GaussianPrior(np.zeros(90)))
    expected = stats.norm.logpdf(errors).sum() - np.log(np.hypot(1, gains)).sum()
    observed = left @ (np.hypot(1, gains) * errors)
    assert model.log_evidence(observed) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("scales", [[1e6, 1, 1e-20], [1e-20, 1, 1e6]])
def test_a_prior_may_pin_some_coefficients_and_free_others(scales, rng, backend):
    design, y = data(rng, 30)
    model = LinearRegression(MEAN + 0.1, COV * np.outer(scales, scales), 3, 2)
    plain = LinearRegression(np.zeros(3), COV, 3, 2)
    expected = plain.log_evidence(design * scales, y - design @ (MEAN + 0.1))
    assert model.log_evidence(design, y) == pytest.approx(expected, abs=1e-9)


def test_radiata_pine(outside_values, read_table):
    table = read_table("radiata_pine.csv")
    model = LinearRegression([3000, 185], [1 / 0.06, 1 / 6], 3, 180_000)
    expected = outside_values["evidence"]["radiata_pine"]["computed"]
    for column, value in zip("xz", expected, strict=True):
        design = np.c_[np.ones(42), table[column] - table[column].mean()]
        assert model.log_evidence(design, table["y"]) == pytest.approx(value, abs=1e-9)


def test_a_million_collinear_rows_under_a_vague_prior(rng):
    # An exact change of basis, which the prior follows, must not change the evidence.
    x = np.round(rng.standard_normal(10**6) * 1024) / 1024
    y = 3 * x + rng.standard_normal(x.size)
    expected = LinearRegression([0, 0], [2.0**40, 1], 2, 2).log_evidence(np.c_[x**0, x], y)
    shift = 2.0**17
    cov = [[2.0**40 + shift**2, -shift], [-shift, 1]]
    model, design = LinearRegression([0, 0], cov, 2, 2), np.c_[x**0, x + shift]
    assert model.log_evidence(design, y) == pytest.approx(expected, abs=1e-5)
    assert model.prequential(design, y).sum() == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("cov", [COV, np.ones((3, 3)), np.diag([1e-8, 1, 1e6])])
def test_inverse_problem_is_gaussian_conditioning(rows, cov, rng, backend):
    (matrix, observed), noise = data(rng, rows), rng.uniform(0.5, 2, rows)
    model = LinearInverse(matrix, noise, ev.GaussianPrior(MEAN, cov))
    marginal = matrix @ cov @ matrix.T + np.diag(noise**2)
    expected = stats.multivariate_normal(matrix @ MEAN, marginal).logpdf(observed)
    assert model.log_evidence(observed) == pytest.approx(expected)
    assert model.prequential(observed).sum() == pytest.approx(expected)
    gain = np.linalg.solve(marginal, matrix @ cov).T
    posterior = model.posterior(observed)
    assert posterior.mean == pytest.approx(MEAN + gain @ (observed - matrix @ MEAN))
    assert posterior.cov == pytest.approx(cov - gain @ matrix @ cov, abs=1e-7)
    repeat = model.predictive(observed)
    assert repeat.var() == pytest.approx(np.diag(matrix @ posterior.cov @ matrix.T) + noise**2)


def test_inverse_problem_with_twenty_thousand_unknowns():
    points, seen, observed = np.linspace(0, 1, 20_001), [0, 5000, 12_000], [0.3, -0.2, 1.1]
    prior = ev.GaussianProcessPrior(points, "matern12", length_scale=0.3)
    matrix = np.equal.outer(seen, np.arange(points.size)).astype(float)
    cov = np.exp(-np.abs(points[seen, None] - points[seen]) / 0.3) + 0.01 * np.eye(3)
    scores = LinearInverse(matrix, 0.1, prior).prequential(observed)
    assert scores.sum() == pytest.approx(stats.multivariate_normal(cov=cov).logpdf(observed))
    first_two = LinearInverse(matrix[:2], 0.1, prior)
    assert first_two.predictive(observed[:2], matrix[2]).logpdf(1.1) == pytest.approx(scores[2])
    with pytest.raises(ValueError, match="past the limit"):
        first_two.posterior(observed[:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearRegression([0, 0], [[1, 2], [2, 1]], 1, 1), "positive definite"),
        (lambda: LinearRegression([0, 0], [[1, 0.5], [0, 1]], 1, 1), "symmetric"),
        (lambda: LinearRegression([0, 0], np.eye(3), 1, 1), "cov must have"),
        (lambda: LinearRegression([0], 1, 0, 1), "shape must be positive"),
        (lambda: MODEL.log_evidence(np.ones((4, 2)), np.ones(4)), "3 columns"),
        (lambda: MODEL.log_evidence(np.ones((4, 3)), np.ones(5)), "4 rows but y has 5"),
        (lambda: MODEL.log_evidence(np.ones((4, 3)), [1e200, 0, 0, 0]), "y is too large"),
        (lambda: LinearInverse(np.eye(3), 0, ev.GaussianPrior(MEAN)), "noise_std must be positive"),
        (lambda: LinearInverse(np.eye(3), 1, ev.GaussianPrior(MEAN)).posterior([1]), "1 values"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
