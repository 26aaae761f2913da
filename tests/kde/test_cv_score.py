import numpy as np
import pytest

import evidens as ev


@pytest.mark.parametrize("heaviest", [1, 1e13])
def test_both_criteria_equal_their_definitions(backend, kernel, heaviest, rng, textbook):
    data, weights, h = rng.normal(size=40) / 2, rng.random(40), 1.9
    weights[0] *= heaviest
    left_out = [
        textbook(np.delete(data, i), data[[i]], h, kernel, np.delete(weights, i))[0]
        for i in range(40)
    ]
    # Gauss-Legendre between the kinks integrates the square exactly.
    edges = np.unique(
        data[:, None] + h * np.array([-9, -6, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 6, 9])
    )
    nodes, rule = np.polynomial.legendre.leggauss(16)
    half = np.diff(edges)[:, None] / 2
    points = edges[:-1, None] + half * (nodes + 1)
    square = (textbook(data, points.ravel(), h, kernel, weights) ** 2) @ (half * rule).ravel()
    options = {"kernel": kernel, "weights": weights}
    lscv = square - 2 * np.average(left_out, weights=weights)
    assert ev.cv_score(data, h, **options) == pytest.approx(lscv, abs=1e-11)
    likelihood = -np.average(np.log(left_out), weights=weights)
    assert ev.cv_score(data, h, criterion="likelihood", **options) == pytest.approx(
        likelihood, abs=1e-8
    )


@pytest.mark.parametrize("order", [2, 6])
def test_compiled_scores_equal_the_reference(isa, kernel, order, z):
    options = {"bandwidths": [0.01, 0.4, 30], "kernel": ev.kernel(kernel, order)}
    with ev.config(backend="reference"):
        expected = ev.cv_score(z[:150] + 1e6, **options)
    np.testing.assert_allclose(ev.cv_score(z[:150] + 1e6, **options), expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
def test_lscv_is_unbiased_for_mise_minus_roughness(name, rng):
    truth, h, n = ev.theory.marron_wand(1), 0.5, 50
    scores = [ev.cv_score(rng.normal(size=n), h, kernel=name) for _ in range(2000)]
    expected = truth.mise(h, n, name) - 1 / (2 * np.sqrt(np.pi))
    assert abs(np.mean(scores) - expected) < 3.5 * np.std(scores) / np.sqrt(len(scores))


def test_a_lone_point_makes_the_compact_likelihood_infinite(backend, z):
    assert ev.cv_score(np.append(z, 9), 1, criterion="likelihood", kernel="epanechnikov") == np.inf


def test_bad_bandwidths_are_refused(z):
    with pytest.raises(ValueError, match="positive"):
        ev.cv_score(z, [0.1, -1])
