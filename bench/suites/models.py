"""Models with exact evidence, against the NumPy and SciPy code that users would write."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import optimize, signal, stats

import evidens as ev

from .. import sweep
from ..harness import Row, race


def numpy_rejection(sample_size, sites, prior, draws):
    """The textbook sampler, in batches that stay in the cache, scaled by the Poisson's peak."""
    rng = np.random.default_rng(0)
    lineages = np.arange(2, sample_size + 1)
    batch, thetas, times = max(200_000 // sample_size, 2000), [], []
    while sum(map(len, thetas)) < draws:
        theta = prior.rvs(batch, random_state=rng)
        unit = rng.standard_exponential((batch, sample_size - 1))
        rate = theta * (unit @ (1 / (lineages - 1)))
        kept = rng.standard_exponential(batch) > rate - sites - sites * np.log(rate / sites)
        thetas.append(theta[kept])
        times.append(unit[kept] * (2 / (lineages * (lineages - 1))))
    return np.concatenate(thetas)[:draws], np.concatenate(times)[:draws]


def coalescent_draws() -> Iterator[Row]:
    for sample_size, sites, prior, draws in (
        (10, 5, stats.uniform(0, 20), 100_000),
        (25, 30, stats.uniform(0, 100), 50_000),
        (63, 26, stats.expon(scale=20), 50_000),
        (1000, 300, stats.uniform(0, 200), 2000),
    ):
        model = ev.models.Coalescent(sample_size)
        ours = partial(model.sample_posterior, sites, prior, draws, rng=0)
        theirs = partial(numpy_rejection, sample_size, sites, prior, draws)
        fit, (theta, times) = ours(), theirs()
        assert stats.ks_2samp(fit.theta, theta).pvalue > 1e-4
        assert stats.ks_2samp(fit.tree_height, times.sum(axis=1)).pvalue > 1e-4
        work = f"Coalescent, {draws:,} draws, {sample_size} sequences, {sites} sites"
        note = f"{fit.acceptance_rate:.1%} accepted"
        yield race(work, ours, {"vectorised NumPy": theirs}, target=10, note=note)


def convolved(sample_size, sites, theta):
    """The log likelihood as a convolution of geometric counts."""
    pmf = np.eye(1, sites + 1)[0]
    for j in range(1, sample_size):
        pmf = signal.lfilter([j / (j + theta)], [1, -theta / (j + theta)], pmf)
    return np.log(pmf[-1])


def coalescent_likelihood(sample_size, sites) -> Row:
    model = ev.models.Coalescent(sample_size)
    thetas = model.watterson(sites) * np.linspace(0.6, 1.5, 5)
    ours = partial(model.log_likelihood, thetas, sites)

    def theirs():
        return [convolved(sample_size, sites, theta) for theta in thetas]

    np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
    work = f"Coalescent likelihood, {sample_size:,} sequences, {sites:,} sites, 5 points"
    return race(work, ours, {"SciPy convolution": theirs})


def coalescent_maximum(sample_size, sites) -> Row:
    model = ev.models.Coalescent(sample_size)
    ours, guess = partial(model.maximum_likelihood, sites), model.watterson(sites)

    def theirs():
        return optimize.minimize_scalar(
            lambda theta: -convolved(sample_size, sites, theta), bounds=(guess / 2, 2 * guess)
        ).x

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-4)
    work = f"Coalescent maximum likelihood, {sample_size:,} sequences, {sites:,} sites"
    return race(work, ours, {"SciPy convolution": theirs})


def coalescent_sweeps() -> Iterator[Row]:
    model, prior = ev.models.Coalescent(25), stats.uniform(0, 20)

    def draw(count):
        return lambda: model.sample_posterior(14, prior, count, rng=0).theta

    def rebuild(method, count):
        fit = model.sample_posterior(14, prior, count, rng=0)
        return lambda: fit.likelihood_curve(np.linspace(2, 8, 20), method).log_likelihood

    calls = {
        f"Coalescent curve by {way}": partial(rebuild, way) for way in ("importance", "density")
    }
    calls["Coalescent draws"] = draw
    yield sweep.worst(sweep.growth(name, call, range(3, 6)) for name, call in calls.items())
    yield sweep.two_threads("Coalescent, 100,000 draws", draw(100_000))


def regression_scores() -> Row:
    rng = np.random.default_rng(0)
    design = rng.standard_normal((10_000, 8))
    y = design.sum(axis=1) + rng.standard_normal(10_000)

    def recursive_least_squares():
        mean, cov, variances, errors = np.zeros(8), np.eye(8), [], []
        for x, value in zip(design, y, strict=True):
            gain = cov @ x
            variances.append(1 + x @ gain)
            errors.append(value - x @ mean)
            mean += gain * (errors[-1] / variances[-1])
            cov -= np.outer(gain, gain / variances[-1])
        shapes = 2 + np.arange(y.size) / 2
        rates = 2 + np.r_[0, np.cumsum(np.square(errors) / variances)[:-1]] / 2
        return stats.t.logpdf(errors, 2 * shapes, scale=np.sqrt(rates / shapes * variances))

    ours = partial(ev.models.LinearRegression(np.zeros(8), 1, 2, 2).prequential, design, y)
    np.testing.assert_allclose(ours(), recursive_least_squares(), atol=1e-8)
    work = "Regression one-step scores, 10,000 rows, 8 columns"
    return race(work, ours, {"NumPy recursive least squares": recursive_least_squares})


def rows() -> Iterator[Row]:
    yield from coalescent_draws()
    yield sweep.worst(coalescent_likelihood(*case) for case in ((10, 5), (60, 30), (1000, 10_000)))
    yield sweep.worst(coalescent_maximum(*case) for case in ((10, 5), (60, 30), (300, 1000)))
    yield from coalescent_sweeps()
    yield regression_scores()
