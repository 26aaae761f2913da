"""The linear correction where several bounds meet, and grids under bounds."""

import numpy as np
import pytest
from scipy import stats

import evidens as ev
from evidens.kde.multivariate.radial import Radial
from evidens.kde.multivariate.truncation import Truncation
from evidens.reference.multivariate import mesh


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "uniform", "triangular"])
@pytest.mark.parametrize(("d", "tilt"), [(2, -0.9), (3, 0.9), (4, 0.0), (5, 0.2), (6, 0.9)])
def test_a_cut_kernel_has_the_moments_of_its_draws(backend, rng, kernel, d, tilt):
    shape, correlation = Radial(kernel, d + 1), tilt + (1 - tilt) * np.eye(d)
    draws = rng.normal(size=(30_000, d + 1))
    if kernel != "gaussian":
        draws = shape.offsets(draws, rng.random(len(draws))) / shape.deviation
    draws = draws[:, :d] @ np.linalg.cholesky(correlation).T
    below, above = np.array([[0, -np.inf, -0.4, -1, -0.7, 0], [np.inf, 0.5, 1.5, 2, 2, 2]])[:, :d]
    kept = draws[((draws > below) & (draws < above)).all(axis=1)]
    log_mass, offset, slopes = Truncation(shape, correlation).cut(below[:, None], above[:, None])
    error, mean = 4 / np.sqrt(len(kept)), kept.mean(axis=0)
    assert np.exp(log_mass[0]) == pytest.approx(len(kept) / len(draws), rel=error)
    assert offset[0] == pytest.approx(mean @ slopes[:, 0], abs=error * np.sqrt(offset[0]))
    np.testing.assert_allclose(np.cov(kept.T) @ slopes[:, 0], mean, atol=2 * error)


@pytest.mark.parametrize("tilt", [0.05, 0.29, 0.69, 0.95])
@pytest.mark.parametrize(("d", "tolerance"), [(2, 2e-4), (3, 5e-4), (4, 1e-3), (8, 1e-2)])
def test_a_cut_gaussian_gives_the_exact_correction(rng, tilt, d, tolerance):
    """The axes share one normal factor, given which they are independent."""
    shared, below = np.linspace(-7, 7, 701)[:, None], -0.5 * rng.exponential(size=d)
    loads, own = np.sqrt(tilt) * np.r_[-1, np.ones(d - 1)], np.sqrt(1 - tilt)
    ends = (below - loads * shared) / own
    weights = 0.02 * stats.norm.pdf(shared[:, 0]) * stats.norm.sf(ends).prod(axis=1)
    hazards = np.exp(stats.norm.logpdf(ends) - stats.norm.logsf(ends))
    means, variances = loads * shared + own * hazards, own**2 * (1 + (ends - hazards) * hazards)
    mean, variance = (np.average(each, 0, weights) for each in (means, variances))
    covariance = np.cov(means.T, aweights=weights, ddof=0) + np.diag(variance)
    truncation = Truncation(Radial("gaussian", d), np.outer(loads, loads) + own**2 * np.eye(d))
    cut = truncation.cut(below[:, None], np.full((d, 1), np.inf))
    seen = rng.multivariate_normal(mean, 0.1 * covariance, 5)  # the rows' mean offsets
    exact = (mean - seen) @ np.linalg.solve(covariance, mean) - np.log(weights.sum())
    np.testing.assert_allclose(
        cut.offset - seen @ cut.slopes[:, 0] - cut.log_mass, exact, 0, tolerance
    )


@pytest.mark.parametrize("kernel", ["gaussian", "triangular"])
def test_cuts_agree_between_backends(isa, rng, kernel):
    truncation = Truncation(Radial(kernel, 5), np.corrcoef(rng.normal(size=(5, 7))))
    ends = rng.exponential(size=(2, 5, 20)) * (rng.random((2, 5, 20)) < 0.9) + [[[0]], [[0.5]]]
    below, above = np.where(rng.random(ends.shape) < 0.4, ends, np.inf)
    with ev.config(backend="reference"):
        expected = truncation.cut(-below, above)
    for found, wanted in zip(truncation.cut(-below, above), expected, strict=True):
        np.testing.assert_allclose(found, wanted, 1e-6, 1e-6)


@pytest.mark.parametrize("boundary", ["linear", "reflect", "periodic"])
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_a_bounded_grid_in_any_order_is_the_density_at_its_points(rng, boundary, kernel):
    options = {"kernel": kernel, "bounds": [(0, 1)] * 3, "boundary": boundary}
    kde = ev.KDE(rng.random((400, 3)) ** 1.5, bandwidth_matrix=0.02 * (np.eye(3) + 0.2), **options)
    axes = np.linspace(-0.1, 1, 12), np.array([0.5, 0, 0.5, 0.97]), np.linspace(1, 0, 9) ** 2
    exact = kde.pdf(mesh(axes))
    np.testing.assert_allclose(kde.grid(axes).values, exact, 0, 1e-4 * exact.max())


@pytest.mark.parametrize("method", ["auto", "plugin"])
def test_a_slope_at_the_bounds_does_not_tilt_the_kernel(rng, method):
    matrix = ev.select_bandwidth(rng.exponential(size=(30_000, 2)), method, bounds=[(0, None)] * 2)
    narrowest, widest = np.sqrt(np.linalg.eigvalsh(matrix))
    assert 0.06 < narrowest < widest < 1.6 * narrowest
