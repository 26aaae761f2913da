"""Selectors and the methods of a fit in several dimensions, against their nearest peers."""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from statsmodels.nonparametric.kernel_density import KDEMultivariate, KDEMultivariateConditional

import evidens as ev

from ..harness import race
from ..sweep import worst

H, BUDGET = 0.3, 0.05


def selectors(data):
    for method, rule in (("lscv", "cv_ls"), ("likelihood", "cv_ml")):

        def theirs(rule=rule):
            return KDEMultivariate(data, "cc", bw=rule, rng=0).bw

        def ours(method=method):
            return ev.select_bandwidth(data, method)

        scores = ev.cv_score(data, [ours(), np.diag(theirs() ** 2)], criterion=method)
        assert scores[0] < scores[1] + 0.02 * abs(scores[1])
        work = f"2-D `{method}` selector, n = {len(data)}"
        yield race(
            work, ours, {"statsmodels": theirs}, 2, "a full matrix against two widths", BUDGET
        )


def normal_reference(data):
    def ours():
        return ev.select_bandwidth(data, "normal_reference")

    def theirs():
        return gaussian_kde(data.T, "silverman").covariance

    np.testing.assert_allclose(ours(), theirs(), 1e-8)
    return race(
        f"2-D `normal_reference`, n = {len(data):,}", ours, {"SciPy": theirs}, budget=BUDGET
    )


def leaving_out(data):
    peer, widths, size = KDEMultivariate(data, "cc", bw=[H, H], rng=0), np.full(2, H), len(data)

    def theirs():
        return peer.loo_likelihood(widths, np.log) / size + np.log(size - 1)

    for name, ours in (
        ("loo_logpdf", lambda: -ev.KDE(data, bandwidth=H).loo_logpdf().mean()),
        ("cv_score", lambda: ev.cv_score(data, H, criterion="likelihood")),
    ):
        np.testing.assert_allclose(ours(), theirs(), 1e-9)
        yield race(f"2-D `{name}`, n = {size:,}", ours, {"statsmodels": theirs}, budget=BUDGET)


def sampling(data, count):
    kde, scipy = ev.KDE(data, bandwidth=H), gaussian_kde(data.T, H)
    learn, rng = KernelDensity(bandwidth=H).fit(data), np.random.default_rng(0)
    assert np.abs(kde.sample(count, rng).mean(axis=0) - kde.mean()).max() < 5 / count**0.5
    peers = {
        "SciPy": lambda: scipy.resample(count, rng),
        "scikit-learn": lambda: learn.sample(count),
    }
    return race(f"2-D `sample({count:,})`", lambda: kde.sample(count, rng), peers, budget=BUDGET)


def slices(data):
    line, scipy = np.linspace(-3, 3, 200), gaussian_kde(data.T, H)
    kde = ev.KDE(data, bandwidth_matrix=scipy.covariance)
    upright, given = ev.KDE(data, bandwidth=H), np.full(200, 0.5)
    peer = KDEMultivariateConditional(data[:, 1], data[:, 0], "c", "c", bw=[H, H], rng=0)
    for name, ours, who, theirs in (
        ("marginal", lambda: kde.marginal(1).pdf(line), "SciPy", lambda: scipy.marginal(1)(line)),
        (
            "conditional",
            lambda: upright.conditional({0: 0.5}).pdf(line),
            "statsmodels",
            lambda: peer.pdf(line, given),
        ),
    ):
        np.testing.assert_allclose(ours(), theirs(), 0, 1e-9)
        work = f"`{name}` at 200 points, n = {len(data):,}"
        yield race(work, ours, {who: theirs}, budget=BUDGET)


def mode(data):
    scipy = gaussian_kde(data.T, H)

    def ours():
        return ev.KDE(data, bandwidth_matrix=scipy.covariance).mode()

    def theirs():
        starts = data[:200]
        return minimize(lambda x: -scipy.logpdf(x)[0], starts[scipy(starts.T).argmax()]).x

    assert scipy(ours()) >= scipy(theirs()) * (1 - 1e-9)
    note = "the peer climbs once, from the best of 200 rows"
    return race(f"2-D `mode`, n = {len(data):,}", ours, {"SciPy": theirs}, 2, note, BUDGET)


def levels(data):
    scipy = gaussian_kde(data.T, H)

    def ours():
        return ev.KDE(data, bandwidth_matrix=scipy.covariance).levels(0.68)

    def theirs():
        return np.quantile(scipy(scipy.resample(1000, 0)), 0.32)

    np.testing.assert_allclose(ours(), theirs(), 0.2)
    note = "the peer takes the quantile of 1,000 draws, evidens of 16,384"
    return race(f"2-D `levels`, n = {len(data):,}", ours, {"SciPy": theirs}, 2, note, BUDGET)


def rows():
    data = np.random.default_rng(6).normal(size=(10**6, 2))
    yield worst(selectors(data[:100]))
    yield worst(normal_reference(data[:size]) for size in (100, 10**6))
    yield worst(row for size in (100, 2000) for row in leaving_out(data[:size]))
    yield worst(sampling(data[:10_000], count) for count in (100, 10**6))
    yield worst(row for size in (100, 20_000) for row in slices(data[:size]))
    for method in (mode, levels):
        yield worst(method(data[:size]) for size in (300, 10_000))
