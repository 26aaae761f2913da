import numpy as np
import pytest

import evidens as ev


def test_an_exponential_is_right_at_its_edge(rng):
    at_zero = [
        ev.density(rng.exponential(size=5000), [0], bounds=(0, None)).values[0] for _ in range(40)
    ]
    assert np.mean(at_zero) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_linear_removes_the_first_order_bias_that_reflection_leaves(name):
    quantiles = -np.log1p(-(np.arange(200_000) + 0.5) / 200_000)

    def bias(h, boundary):
        options = {"bandwidth": h, "kernel": name, "bounds": (0, None), "boundary": boundary}
        return ev.density(quantiles, [0], **options).values[0] - 1

    assert bias(0.1, "reflect") / bias(0.05, "reflect") == pytest.approx(2, abs=0.2)
    assert bias(0.1, "linear") / bias(0.05, "linear") == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize("boundary", ["linear", "reflect", "periodic"])
@pytest.mark.parametrize("h", [0.05, 0.5, 7])
def test_all_the_mass_is_inside(backend, kernel, boundary, h):
    options = {"bandwidth": h, "kernel": kernel, "bounds": (0, 1), "boundary": boundary}
    middles = (np.arange(8000) + 0.5) / 8000
    values = ev.density([0.1, 0.4, 0.9], np.append(middles, [-1e-9, 1.01]), **options).values
    assert values[:-2].mean() == pytest.approx(
        1, abs=1e-4 if kernel in ("uniform", "box") else 2e-6
    )
    assert values.min() >= 0
    assert values[-2:].tolist() == [0, 0]


@pytest.mark.parametrize("boundary", ["reflect", "periodic"])
def test_folding_equals_the_sum_over_copies(kernel, boundary, u, textbook):
    data, turns = 2 + u[:40], np.arange(-12, 13)[:, None]
    copies = (
        np.append(data + 2 * turns, 4 - data + 2 * turns) if boundary == "reflect" else data + turns
    )
    points = np.linspace(2, 3, 21)
    kde = ev.KDE(data, bandwidth=1.3, kernel=kernel, bounds=(2, 3), boundary=boundary)
    expected = textbook(copies.ravel(), points, 1.3, kernel) * copies.size / len(data)
    np.testing.assert_allclose(kde.pdf(points), expected, rtol=1e-10)
    np.testing.assert_allclose(kde.logpdf(points), np.log(expected), atol=1e-9)


@pytest.mark.parametrize("decimals", [1, 9])
def test_one_shot_and_fitted_curves_agree_and_hold_unit_mass(kernel, decimals, rng):
    data = np.round(rng.exponential(size=30_000), decimals)
    options = {
        "bandwidth": 0.33,
        "kernel": kernel,
        "bounds": (0, None),
        "weights": rng.random(30_000),
    }
    middles = (np.arange(150_000) + 0.5) / 10_000
    values = ev.density(data, middles, **options).values
    np.testing.assert_allclose(ev.KDE(data, **options).pdf(middles), values, atol=1e-10)
    assert values.sum() / 10_000 == pytest.approx(1, abs=2e-5)


def test_data_outside_the_bounds_is_refused(z):
    with pytest.raises(ValueError, match="outside the bounds"):
        ev.density(z, bounds=(0, None))


def test_a_periodic_mode_may_sit_on_the_seam():
    kde = ev.KDE([0.02, 0.97], bandwidth=0.1, bounds=(0, 1), boundary="periodic")
    np.testing.assert_allclose(kde.modes(), [0.995], atol=1e-8)
