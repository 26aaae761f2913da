import numpy as np
import pytest
from scipy.special import logsumexp

import evidens as ev


def gaussian_logs(data, points, h, weights):
    terms = -0.5 * ((points[:, None] - data) / h) ** 2 + np.log(weights / weights.sum())
    return logsumexp(terms, axis=1) - np.log(h * np.sqrt(2 * np.pi))


def assert_logs_close(logs, expected):
    np.testing.assert_allclose(logs, expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("spread", [0, 100])
@pytest.mark.parametrize("count", [12, 400])
def test_gaussian_tails_however_far(isa, rng, spread, count):
    data = np.append(rng.random(3000), 9.0)
    weights = np.exp(spread * rng.uniform(-3, 3, size=len(data)) - 100)
    points = np.append(np.linspace(-20, 20, count), [1e6, -1e12])
    logs = ev.KDE(data, bandwidth=0.3, weights=weights).logpdf(points)
    assert_logs_close(logs, gaussian_logs(data, points, 0.3, weights))


def test_log_density_near_the_edge_of_a_heavy_cluster(isa, kernel, rng, textbook):
    data = np.concatenate([1e-4 * rng.random(2000), rng.normal(size=50) + 9])
    reach = 0.5 if kernel == "box" else 1
    points = np.append(reach * (1 - np.geomspace(1e-5, 1, 60)), np.linspace(-2, 14, 100))
    with np.errstate(divide="ignore"):
        expected = np.log(textbook(data, points, 1.0, kernel))
    assert_logs_close(ev.KDE(data, bandwidth=1, kernel=kernel).logpdf(points), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_leaving_one_out_equals_refitting(backend, kernel, weighted, rng, textbook):
    data = np.concatenate([rng.normal(size=120), [0.5, 0.5, 6.0]])
    weights = (
        rng.random(len(data)) * (np.arange(len(data)) != 7) if weighted else np.ones(len(data))
    )
    weights[3] *= 1e12 if weighted else 1
    expected = [
        textbook(np.delete(data, i), data[[i]], 0.4, kernel, np.delete(weights, i))[0]
        for i in range(len(data))
    ]
    kde = ev.KDE(data, bandwidth=0.4, kernel=kernel, weights=weights if weighted else None)
    with np.errstate(divide="ignore"):
        assert_logs_close(kde.loo_logpdf(), np.log(expected))


def test_an_isolated_point_gets_its_true_score(isa, z):
    data = np.append(z, 1e4)
    expected = gaussian_logs(z, data[-1:], 0.3, np.ones(len(z)))
    assert_logs_close(ev.KDE(data, bandwidth=0.3).loo_logpdf()[-1:], expected)


@pytest.mark.parametrize("boundary", ["reflect", "periodic", "linear"])
def test_leaving_one_out_equals_refitting_within_bounds(backend, boundary, rng):
    data = np.append(rng.random(60) / 3, 0.99)
    options = {"bandwidth": 0.03, "bounds": (0, 1), "boundary": boundary}
    expected = [ev.KDE(np.delete(data, i), **options).logpdf(data[i]) for i in range(len(data))]
    assert_logs_close(ev.KDE(data, **options).loo_logpdf(), expected)


@pytest.mark.parametrize(
    "option", [{"bounds": (0, None)}, {"adaptive": True}, {"bias_correction": True}]
)
def test_holding_the_pilot_fixed_stays_nearer_to_refitting_than_to_the_full_fit(option, rng):
    data = rng.gamma(2, size=400)
    rows = np.argsort(data)[:380:20]
    logs = ev.KDE(data, bandwidth=0.3, **option).loo_logpdf()[rows]
    refits = [ev.KDE(np.delete(data, i), bandwidth=0.3, **option).logpdf(data[i]) for i in rows]
    in_sample = ev.KDE(data, bandwidth=0.3, **option).logpdf(data[rows])
    assert abs(logs - refits).mean() < 0.5 * abs(in_sample - logs).mean()


def test_one_observation_cannot_be_left_out():
    with pytest.raises(ValueError, match="at least two"):
        ev.KDE([1.0], bandwidth=1).loo_logpdf()
