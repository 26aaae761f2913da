import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import evidens as ev
from evidens._support.autocorrelation import autocorrelation_time


@pytest.fixture
def short_run():
    """`sample_pcn` for runs too short to converge, with a fixed seed."""

    def run(like, prior, **options):
        return ev.sample_pcn(like, prior, **{"draws": 20, "warmup": 20, "rng": 0, **options})

    with warnings.catch_warnings(action="ignore", category=ev.ConvergenceWarning):
        yield run


@pytest.fixture
def assert_mean():
    """Checks the mean of (chain, draw, ...) values, within 4.5 Monte Carlo standard errors."""

    def check(values, expected):
        series = np.moveaxis(np.asarray(values, float), (0, 1), (-2, -1))
        size = series.shape[-2] * series.shape[-1] / autocorrelation_time(series)
        assert size.min() > 100, "too few effective draws for the check to mean anything"
        scores = (series.mean(axis=(-2, -1)) - expected) / series.std(axis=(-2, -1)) * np.sqrt(size)
        assert np.abs(scores).max() < 4.5

    return check


@pytest.fixture
def linear(rng):
    """A linear model under a correlated prior with a nonzero mean, and its exact posterior."""
    matrix, observed, root = rng.normal(size=(4, 3)), rng.normal(size=4), rng.normal(size=(3, 3))
    prior_mean, prior_cov = np.array([1.0, -2.0, 0.5]), root @ root.T / 3 + np.eye(3) / 2
    cov = np.linalg.inv(np.linalg.inv(prior_cov) + matrix.T @ matrix / 1.5**2)
    return SimpleNamespace(
        like=ev.likelihoods.LinearGaussian(matrix, observed, 1.5),
        prior=ev.GaussianPrior(prior_mean, prior_cov),
        mean=cov @ (np.linalg.solve(prior_cov, prior_mean) + matrix.T @ observed / 1.5**2),
        cov=cov,
    )


@pytest.fixture
def logistic(rng):
    """A small logistic regression: the likelihood and the prior."""
    design = rng.normal(size=(37, 5))
    return ev.likelihoods.Logistic(design, rng.random(37) < 0.5), ev.GaussianPrior(np.zeros(5))


@pytest.fixture
def sparse_counts(rng):
    """A Poisson field so skewed that its proposals are accepted in blocks."""
    prior = ev.GaussianProcessPrior(np.arange(43), "matern12", variance=4.0)
    return ev.likelihoods.Poisson(None, rng.poisson(0.5, 43)), prior
