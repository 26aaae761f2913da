import math

import numpy as np
import pytest

import evidens as ev
from evidens.kde.kernels import KERNEL_NAMES

theory = ev.theory
KERNELS = [*map(ev.kernel, KERNEL_NAMES), ev.kernel("gaussian", 4), ev.kernel("triweight", 6)]
NORMAL_CURVATURE = 3 / (8 * math.sqrt(math.pi))


def test_the_normal_reference_constant_is_1_06():
    assert theory.optimal_bandwidth(1, NORMAL_CURVATURE) == pytest.approx((4 / 3) ** 0.2)
    assert theory.marron_wand(1).roughness(2) == pytest.approx(NORMAL_CURVATURE)


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_canonical_kernels_share_an_optimum_and_the_cost_of_missing_it(name):
    best = theory.optimal_bandwidth(500, 0.7, name)
    assert best / ev.kernel(name).canonical_scale == pytest.approx((500 * 0.7) ** -0.2)
    t = np.array([0.5, 1, 2])
    ratio = theory.amise(t * best, 500, 0.7, name) / theory.amise(best, 500, 0.7, name)
    np.testing.assert_allclose(ratio, (4 / t + t**4) / 5)


def test_the_pointwise_bandwidth_balances_bias_and_variance():
    kernel = ev.kernel("epanechnikov")
    h = theory.pointwise_bandwidth(1000, 0.3, [-0.5, 0], kernel)
    squared_bias = (h[0] ** 2 * kernel.second_moment * 0.5 / 2) ** 2
    assert 0.3 * kernel.roughness / (1000 * h[0]) == pytest.approx(4 * squared_bias)
    assert h[1] == np.inf


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_exact_error_tends_to_the_asymptotic_one(kernel):
    normal = theory.marron_wand(1)
    h = kernel.canonical_scale * (0.02 if kernel.order == 2 else 0.1)
    curvature = normal.roughness(kernel.order)
    bias = theory.amise(h, 1e300, curvature, kernel)
    assert normal.integrated_squared_bias(h, kernel) == pytest.approx(bias, rel=0.15, abs=1e-14)
    variance = theory.amise(h / 100, 10, 0, kernel)
    assert normal.integrated_variance(h / 100, 10, kernel) == pytest.approx(variance, rel=0.01)


@pytest.mark.parametrize(
    ("kernel", "h", "profile"),
    [
        ("gaussian", 0.2, lambda u: np.exp(-u * u / 2) / math.sqrt(2 * math.pi)),
        ("epanechnikov", 0.5, lambda u: 0.75 * np.maximum(1 - u * u, 0)),
    ],
)
def test_exact_mise_agrees_with_simulation(kernel, h, profile, rng):
    mixture = theory.marron_wand(4)

    def error(x):
        return mixture.integrated_squared_error(
            lambda at: profile((at - x[:, None]) / h).mean(0) / h
        )

    errors = [error(mixture.sample(20, rng)) for _ in range(200)]
    standard_error = np.std(errors) / math.sqrt(len(errors))
    assert abs(np.mean(errors) - mixture.mise(h, 20, kernel)) < 3.5 * standard_error


def test_the_best_bandwidth_is_the_lower_of_two_local_minima():
    claw = theory.marron_wand(10)
    grid = np.geomspace(0.02, 2, 500)
    for n in (45, 60):
        assert claw.mise(claw.optimal_bandwidth(n), n) <= claw.mise(grid, n).min()
    assert claw.optimal_bandwidth(45) > 2.5 * claw.optimal_bandwidth(60)


def test_marron_wand_densities_match_published_values(outside_values):
    for entry in outside_values["marron_wand"]:
        mixture = theory.marron_wand(entry["number"])
        np.testing.assert_allclose(mixture.pdf(entry["pdf_points"]), entry["pdf"], rtol=1e-12)
        for ours, name in ((mixture.means, "means"), (mixture.stds, "sds")):
            np.testing.assert_allclose(ours, entry[name], atol=1e-14)


def test_draws_cdf_and_derivative_agree_with_the_density(rng):
    mixture, x = theory.NormalMixture([3, 1], [0, 2], [1, 0.2]), np.array([-1, 0.5, 2.1])
    for function, slope in ((mixture.cdf, mixture.pdf), (mixture.pdf, mixture.derivative)):
        np.testing.assert_allclose((function(x + 1e-6) - function(x - 1e-6)) / 2e-6, slope(x), 1e-6)
    below = (mixture.sample(40_000, rng)[:, None] <= x).mean(axis=0)
    np.testing.assert_allclose(below, mixture.cdf(x), atol=4 * 0.5 / 200)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.amise(0, 10, 1), "h must be positive"),
        (lambda: theory.optimal_bandwidth(10, 0), "curvature must be positive"),
        (lambda: theory.marron_wand(16), "from 1 to 15"),
        (lambda: theory.NormalMixture([1, 1], [0], [1]), "one value for each component"),
        (lambda: theory.NormalMixture([0], [0], [1]), "all zero"),
        (lambda: theory.NormalMixture([1], [0], [-1]), "stds must be positive"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
