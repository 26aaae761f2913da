"""Models with exact evidence, against the NumPy and SciPy code that users would write."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import signal, stats

import evidens as ev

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


def coalescent_likelihood() -> Row:
    thetas = np.linspace(800, 2000, 5)

    def convolve():
        values = []
        for theta in thetas:
            pmf = np.eye(1, 10_001)[0]
            for j in range(1, 1000):
                pmf = signal.lfilter([j / (j + theta)], [1, -theta / (j + theta)], pmf)
            values.append(np.log(pmf[-1]))
        return values

    ours = partial(ev.models.Coalescent(1000).log_likelihood, thetas, 10_000)
    np.testing.assert_allclose(ours(), convolve(), atol=1e-9)
    work = "Coalescent likelihood, 1,000 sequences, 10,000 sites, 5 points"
    return race(work, ours, {"SciPy convolution": convolve})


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
    yield coalescent_likelihood()
    yield regression_scores()
