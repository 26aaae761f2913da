import numpy as np
import pytest
from scipy.stats import norm

import evidens as ev

REFINED = [{"bias_correction": True}, {"adaptive": True}]


def test_bias_correction_equals_its_definition(backend, kernel, z, u, textbook):
    data, weights, h = z[:60], u[:60], 0.9
    points = -12 + (np.arange(24_000) + 0.5) / 1000
    pilot = textbook(data, data, h, kernel, weights)
    expected = textbook(data, points, h, kernel, weights) * textbook(
        data, points, h, kernel, weights / pilot
    )
    found = ev.density(
        data, points[::50], bandwidth=h, kernel=kernel, weights=weights, bias_correction=True
    )
    np.testing.assert_allclose(found.values, expected[::50] / (expected.sum() / 1000), atol=1e-4)


def test_the_corrected_bias_falls_as_the_fourth_power():
    quantiles = norm.ppf((np.arange(100_000) + 0.5) / 100_000)
    bias = [
        ev.density(
            np.append(quantiles, quantiles + 2.5), [0], bandwidth=h, bias_correction=True
        ).values[0]
        - norm.pdf([0, 2.5]).mean()
        for h in (0.3, 0.15)
    ]
    assert bias[0] / bias[1] > 10  # the plain sum's ratio is 4


@pytest.mark.parametrize("option", REFINED)
@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_condensing_a_long_sample_changes_little(option, name, z):
    options = {"bandwidth": 0.3, "kernel": name, "effective_size": 500, **option}
    short = ev.density(np.append(z, 1e7), np.linspace(-4, 4, 80), **options)
    long = ev.density(np.tile(np.append(z, 1e7), 40), short.points, **options)
    np.testing.assert_allclose(long.values, short.values, atol=1e-4)


@pytest.mark.parametrize(
    ("number", "option", "most"),
    [(1, REFINED[0], 0.85), (4, REFINED[1], 0.8), (14, REFINED[1], 0.8)],
)
def test_refined_estimates_beat_the_plain_one(number, option, most):
    truth, points = ev.theory.marron_wand(number), np.linspace(-4, 4, 2000)
    errors = [
        [
            np.square(ev.density(data, points, **chosen).values - truth.pdf(points)).sum()
            for chosen in (option, {})
        ]
        for data in (truth.sample(4000, rng=seed) for seed in range(12))
    ]
    refined, plain = np.mean(errors, axis=0)
    assert refined < most * plain


def test_adaptive_kernels_are_wide_at_an_isolated_point(z):
    data = np.append(z, 100)
    plain, adaptive = (ev.KDE(data, bandwidth=0.3, adaptive=flag) for flag in (False, True))
    assert adaptive.pdf(100) < plain.pdf(100) / 5
    assert adaptive.sf(50) == pytest.approx(1 / 501, rel=0.05)


@pytest.mark.parametrize("option", REFINED)
def test_the_selected_bandwidth_reproduces_the_fit(option, z):
    curve = ev.density(z, **option)
    assert curve.bandwidth == ev.select_bandwidth(z, **option) != ev.select_bandwidth(z)
    np.testing.assert_array_equal(
        ev.density(z, bandwidth=curve.bandwidth, **option).values, curve.values
    )
