"""Every method of a fit agrees with its pdf, under every option."""

import pickle

import numpy as np
import pytest
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid

import evidens as ev

OPTIONS = {
    "plain": {},
    "linear": {"bounds": (0, None)},
    "linear on both sides": {"bounds": (0, 4)},
    "reflect": {"bounds": (0, 4), "boundary": "reflect"},
    "periodic": {"bounds": (0, 4), "boundary": "periodic"},
    "adaptive": {"adaptive": True},
    "corrected": {"bias_correction": True},
    "everything": {"adaptive": True, "bias_correction": True, "bounds": (0, 4)},
}


@pytest.fixture(
    scope="module", params=[(k, o) for k in ("gaussian", "epanechnikov") for o in OPTIONS], ids=str
)
def fit(request):
    """A fit, a fine grid over it, and its pdf there."""
    rng = np.random.default_rng(3)
    data = np.append(rng.exponential(0.4, 50), rng.normal(3, 0.25, 30))
    kernel, name = request.param
    h = 0.25 * ev.kernel(kernel).canonical_scale
    kde = ev.KDE(data, bandwidth=h, kernel=kernel, weights=rng.random(80), **OPTIONS[name])
    low, high = OPTIONS[name].get("bounds", (-16, 20) if name == "adaptive" else (-4, None))
    grid = np.linspace(low, high or 8, 120_001 if name == "adaptive" else 40_001)
    return kde, grid, kde.pdf(grid)


def test_known_values(backend):
    kde = ev.KDE([-1, 0, 1], bandwidth=0.5)
    assert kde.pdf(0) == pytest.approx(0.33794948, abs=5e-9)
    masses = np.diff(stats.norm([[-1], [0], [1]], 0.5).cdf([-0.5, 0.5]))
    assert kde.probability(-0.5, 0.5) == pytest.approx(masses.mean(), abs=1e-14)


def test_cdf_and_sf_integrate_the_pdf(fit):
    kde, grid, pdf = fit
    integral = cumulative_trapezoid(pdf, grid, initial=0)[::200]
    assert integral[-1] == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(kde.cdf(grid[::200]), integral, atol=1e-6)
    np.testing.assert_allclose(kde.sf(grid[::200]), 1 - integral, atol=1e-6)
    assert kde.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert kde.sf([-np.inf, np.inf]).tolist() == [1, 0]


def test_logpdf_is_the_log_of_the_pdf(fit):
    kde, grid, pdf = fit
    np.testing.assert_allclose(np.exp(kde.logpdf(grid[::100])), pdf[::100], atol=1e-10)


def test_ppf_inverts_cdf(fit):
    kde = fit[0]
    q = np.concatenate([[0, 1e-9], np.linspace(0.01, 0.99, 30), [1 - 1e-9, 1]])
    np.testing.assert_allclose(kde.cdf(kde.ppf(q)), q, atol=1e-11)
    assert kde.probability(*kde.interval(0.9)) == pytest.approx(0.9, abs=1e-10)
    assert kde.cdf(kde.median()) == pytest.approx(0.5, abs=1e-10)


def test_draws_follow_the_cdf(fit):
    kde = fit[0]
    draws = kde.sample(8000, rng=5)
    assert stats.kstest(draws, kde.cdf).pvalue > 1e-3
    np.testing.assert_array_equal(draws, kde.sample(8000, rng=5))


def test_moments_integrate_the_pdf(fit):
    kde, grid, pdf = fit
    mean = np.trapezoid(grid * pdf, grid)
    second, third, fourth = (np.trapezoid((grid - mean) ** k * pdf, grid) for k in (2, 3, 4))
    found = kde.mean(), kde.var(), kde.skewness(), kde.kurtosis(), kde.moment(2)
    expected = mean, second, third / second**1.5, fourth / second**2 - 3, second + mean**2
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_derivatives_are_differences_of_the_order_below(fit):
    kde, points, step = fit[0], np.array([0.013, 0.21, 0.77, 2.9, 3.61, 3.93]), 1e-6
    for order in (1, 2, 3):
        below = [kde.derivative(points + sign * step, order - 1) for sign in (-1, 1)]
        expected = (below[1] - below[0]) / (2 * step)
        np.testing.assert_allclose(
            kde.derivative(points, order), expected, atol=1e-5 * abs(expected).max() + 1e-6
        )


def test_modes_are_the_local_maxima(fit):
    kde, grid, pdf = fit
    heights = kde.pdf(np.append(grid, kde.mode()))  # one call, so both have the same rounding
    assert heights[-1] >= heights.max() * (1 - 1e-12)
    peaks = grid[1:-1][(pdf[1:-1] > np.maximum(pdf[:-2], pdf[2:])) & (pdf[1:-1] > 1e-3)]
    modes = kde.modes()
    assert (abs(peaks[:, None] - modes).min(axis=1) < 4e-4).all()
    assert (kde.pdf(modes) >= np.maximum(kde.pdf(modes - 1e-5), kde.pdf(modes + 1e-5))).all()


def test_hdi_is_the_set_above_a_level(fit):
    kde, grid, pdf = fit
    intervals, level = kde.hdi(0.8), kde.levels(0.8)
    assert len(intervals) >= 2
    assert sum(kde.probability(*ends) for ends in intervals) == pytest.approx(0.8, abs=1e-8)
    inside = np.any([(low <= grid) & (grid <= high) for low, high in intervals], axis=0)
    assert pdf[~inside].max() - 1e-6 <= level <= pdf[inside].min() + 1e-6


def test_the_reference_backend_and_a_pickled_copy_agree(fit):
    kde, grid, pdf = fit
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kde)).pdf(grid), pdf)
    with ev.config(backend="reference"):
        copy = pickle.loads(pickle.dumps(kde))
        np.testing.assert_allclose(copy.pdf(grid[::400]), pdf[::400], atol=1e-10)
        np.testing.assert_allclose(copy.cdf(grid[::400]), kde.cdf(grid[::400]), atol=1e-10)


def test_every_kernel_has_consistent_quantiles_and_draws(backend, kernel, z):
    kde = ev.KDE(z[:5], bandwidth=1.5, kernel=kernel)
    np.testing.assert_allclose(kde.cdf(kde.ppf([0.02, 0.3, 0.9])), [0.02, 0.3, 0.9], atol=1e-11)
    assert stats.kstest(kde.sample(5000, rng=1), kde.cdf).pvalue > 1e-3
    assert sum(kde.probability(*ends) for ends in kde.hdi(0.5)) == pytest.approx(0.5, abs=1e-4)


def test_tail_probabilities_keep_their_digits(isa, z):
    kde = ev.KDE(z, bandwidth=0.3)
    assert kde.sf(12) == pytest.approx(stats.norm.sf(12, z, 0.3).mean(), rel=1e-9, abs=0)
    assert kde.cdf(kde.ppf(1e-200)) == pytest.approx(1e-200, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("method", "argument"),
    [("sample", 3), ("ppf", 0.5), ("interval", 0.5), ("hdi", 0.5), ("logpdf", 0)],
)
def test_a_signed_kernel_refuses_what_needs_a_true_density(z, method, argument):
    kde = ev.KDE(z, bandwidth=0.5, kernel=ev.kernel("gaussian", 4))
    with pytest.raises(ValueError, match="signed kernel"):
        getattr(kde, method)(argument)


@pytest.mark.parametrize("kernel", ["gaussian", "triweight"])
@pytest.mark.parametrize("mass", [0.001, 0.01, 0.99, 0.9999])
def test_hdi_finds_peaks_and_troughs_between_its_mesh_points(kernel, mass, rng):
    for data in rng.random((10, 3)):
        kde = ev.KDE(data, bandwidth=0.45, kernel=kernel, bounds=(0, 1), boundary="periodic")
        assert kde.probability(*np.transpose(kde.hdi(mass))).sum() == pytest.approx(mass, abs=1e-6)


def test_an_adaptive_mode_is_the_top_of_its_peak(rng):
    for data in rng.normal(size=(20, 3)):
        kde = ev.KDE(data, bandwidth=4, adaptive=True)
        assert abs(kde.derivative(kde.mode())) < 1e-12


def test_hdi_takes_part_of_a_flat_stretch_far_from_the_mode():
    kde = ev.KDE([0, 1e6], bandwidth=1, kernel="uniform")
    assert sum(kde.probability(*ends) for ends in kde.hdi(0.8)) == pytest.approx(0.8, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"bounds": (-1e5, None)}, {"adaptive": True}])
@pytest.mark.parametrize("mass", [1e-4, 0.5, 0.97])
def test_a_region_among_thousands_of_bumps_holds_all_that_is_above_its_level(options, mass, rng):
    data = rng.standard_cauchy(1500)
    kde = ev.KDE(data, bandwidth=0.01, **options)
    (low, high), level = np.transpose(kde.hdi(mass)), kde.levels(mass)
    assert kde.probability(low, high).sum() == pytest.approx(mass, abs=1e-8)
    probes = np.append(kde.modes(), data)
    heights, inside = kde.pdf(probes), low.searchsorted(probes) > high.searchsorted(probes)
    assert ((heights > level) == inside)[abs(heights / level - 1) > 1e-6].all()
    assert kde.pdf(kde.mode()) == pytest.approx(heights.max(), rel=1e-9)


@pytest.mark.parametrize("order", [2, 4])
def test_many_probabilities_keep_their_digits_in_both_tails(isa, order, rng):
    data, weights = np.append(rng.normal(size=3000), 30) + 1e6, rng.random(3001)
    points = np.append(rng.uniform(-12, 40, 150) + 1e6, [np.inf, -np.inf])
    kde = ev.KDE(data, bandwidth=0.249, weights=weights, kernel=ev.kernel("gaussian", order))
    for method, sign in ((kde.cdf, 1), (kde.sf, -1)):
        v = np.clip(sign * (points[:, None] - data) / 0.249, -50, 50)
        terms = special.ndtr(v) + (order == 4) * v * np.exp(-v * v / 2) / np.sqrt(8 * np.pi)
        expected = np.average(terms, axis=1, weights=weights)
        np.testing.assert_allclose(method(points), expected, rtol=1e-9, atol=1e-300)


def test_a_number_gives_what_an_array_of_it_gives(backend, fit):
    kde, points = fit[0], [-30.0, 0, 0.4, 3.5]
    calls = kde.pdf, kde.logpdf, kde.cdf, kde.sf, lambda x: kde.probability(x, 3.7)
    for call, at in [*((call, points) for call in calls), (kde.ppf, np.linspace(0, 1, 13))]:
        singly = [call(x) for x in at]
        assert {type(value) for value in singly} == {np.float64}
        np.testing.assert_allclose(singly, call(at), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("options", [{"bounds": (-1e30, None)}, {"bias_correction": True}])
def test_values_too_large_for_the_bandwidth_keep_their_mass(options, z):
    kde = ev.KDE(np.append(z[:97], [-1e30, 1e300, 1e300]), bandwidth=0.3, **options)
    np.testing.assert_allclose([kde.cdf(-99), kde.sf(99)], [0.01, 0.02])
    np.testing.assert_allclose([kde.ppf(0.005), kde.mean()], [-1e30, 2e298])


def test_long_requests_for_draws_do_not_repeat(z):
    draws = ev.KDE(z, bandwidth=0.3).sample(300_000, rng=1)
    assert len(np.unique(draws)) == len(draws)


@pytest.mark.parametrize("options", [{}, {"bounds": (0, None)}], ids=str)
def test_summaries_of_a_long_sample_agree_with_its_exact_sums(options, rng):
    data = np.append(np.round(rng.gamma(2, size=40_000), 3), 1e7)
    kde = ev.KDE(data, bandwidth=0.3, weights=rng.random(len(data)), **options)
    q = np.linspace(0.001, 0.999, 20)
    np.testing.assert_allclose(kde.cdf(kde.ppf(q)), q, rtol=0, atol=1e-10)
    assert abs(kde.derivative(kde.mode())) < 1e-9
    (ends,) = kde.hdi(0.9)
    assert kde.probability(*ends) == pytest.approx(0.9, abs=1e-9)
    assert kde.pdf(ends.high) == pytest.approx(kde.levels(0.9), rel=1e-6)
