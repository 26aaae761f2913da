"""Problems whose evidence is known, for measuring how honest the stated errors are."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import integrate, stats

import evidens as ev


@dataclass(frozen=True)
class Problem:
    """A vectorised log likelihood, a prior and their true log evidence."""

    like: Callable[[np.ndarray], np.ndarray]
    prior: Any
    truth: float

    def estimate(self, **options: Any) -> ev.Evidence:
        return ev.estimate_evidence(self.like, self.prior, vectorized=True, **options)


def log_normal(x: np.ndarray, mean: Any, std: Any) -> np.ndarray:
    """Independent normal log densities, summed over the last axis."""
    return -(((x - mean) / std) ** 2 / 2 + np.log(np.sqrt(2 * np.pi) * std)).sum(axis=-1)


def linear(dim: int = 5, rows: int = 20, noise: float = 0.3) -> Problem:
    rng = np.random.default_rng(dim)
    matrix = rng.standard_normal((rows, dim)) / np.sqrt(dim)
    observed = matrix @ rng.standard_normal(dim) + noise * rng.standard_normal(rows)
    prior = ev.GaussianPrior(np.zeros(dim))
    truth = ev.models.LinearInverse(matrix, noise, prior).log_evidence(observed)
    return Problem(lambda x: log_normal(x @ matrix.T, observed, noise), prior, truth)


def skewed(dim: int = 3) -> Problem:
    """A count of one under each log rate, whose posterior has a long left tail."""
    one = integrate.quad(lambda x: np.exp(x - np.exp(x)) * stats.norm.pdf(x, 0, 5), -60, 8)[0]
    prior = ev.GaussianPrior(np.zeros(dim), std=5)
    return Problem(lambda x: (x - np.exp(x)).sum(axis=1), prior, dim * np.log(one))


def bimodal(dim: int = 2) -> Problem:
    """Equal masses in a broad mode and in one ten times narrower."""

    def like(x):
        return np.logaddexp(log_normal(x, -4, 1), log_normal(x, 4, 0.1)) - np.log(2)

    masses = [log_normal(np.full(dim, 4), 0, np.hypot(5, std)) for std in (1, 0.1)]
    prior = ev.GaussianPrior(np.zeros(dim), std=5)
    return Problem(like, prior, np.logaddexp(*masses) - np.log(2))


def hidden_mode(dim: int, width: float, seed: int, prior_std: float = 5) -> Problem:
    """A mode of unit width, and a narrower one of like mass in a random direction."""
    direction = np.random.default_rng([dim, seed]).standard_normal(dim)
    modes = [(np.full(dim, -4.0), 1.0), (4 * direction / np.sqrt(np.mean(direction**2)), width)]

    def one(x, centre, std):
        gaps = x - centre
        return -np.einsum("ij,ij->i", gaps, gaps) / (2 * std**2) - dim * np.log(std)

    masses = [log_normal(centre, 0, np.hypot(prior_std, std)) for centre, std in modes]
    return Problem(
        lambda x: np.logaddexp(*(one(x, *mode) for mode in modes)),
        ev.GaussianPrior(np.zeros(dim), std=prior_std),
        np.logaddexp(*masses) + dim * np.log(2 * np.pi) / 2,
    )


def logistic(rows: int, dim: int) -> tuple[Any, ev.GaussianPrior]:
    """A built-in likelihood of any size, and its prior."""
    rng = np.random.default_rng(1)
    like = ev.likelihoods.Logistic(rng.standard_normal((rows, dim)), rng.random(rows) < 0.5)
    return like, ev.GaussianPrior(np.zeros(dim))


def banana() -> Problem:
    def like(x):
        return log_normal(x[:, 1:] - x[:, :1] ** 2, -1, 0.1)

    def marginal(x):
        return stats.norm.pdf(x) * stats.norm.pdf(x * x - 1, 0, np.hypot(3, 0.1))

    return Problem(
        like, ev.GaussianPrior(0, std=[1, 3]), np.log(integrate.quad(marginal, -9, 9)[0])
    )


def funnel(dim: int = 8) -> Problem:
    """A hierarchy: the first parameter is the log spread of the others."""

    def like(x):
        return log_normal(x[:, 1:], 0, np.exp(x[:, :1]))

    def marginal(v):
        return stats.norm.pdf(v) * (2 * np.pi * (1 + np.exp(2 * v))) ** ((1 - dim) / 2)

    prior = ev.GaussianPrior(np.zeros(dim))
    return Problem(like, prior, np.log(integrate.quad(marginal, -10, 10, epsabs=0)[0]))


def heavy_tailed(dim: int = 4) -> Problem:
    def like(x):
        return -np.log(np.pi * (1 + x**2)).sum(axis=1)

    prior = [stats.uniform(-100, 200)] * dim
    return Problem(like, prior, dim * np.log(np.arctan(100) / np.pi / 100))


def sparse_counts(cells: int = 900) -> Problem:
    """Many independent log rates, too skewed in sum for importance sampling."""
    counts = np.random.default_rng(0).poisson(0.2, cells)

    def one(count):
        return integrate.quad(
            lambda x: stats.poisson.pmf(count, np.exp(x)) * stats.norm.pdf(x, -2.5, 1.4), -15, 6
        )[0]

    truth = np.log([one(count) for count in range(counts.max() + 1)])[counts].sum()
    prior = ev.GaussianPrior(np.full(cells, -2.5), std=1.4)
    return Problem(ev.likelihoods.Poisson(None, counts), prior, truth)


def pima() -> tuple[np.ndarray, np.ndarray, ev.GaussianPrior, float]:
    """The design, outcomes, prior and log evidence of a logistic regression on four covariates."""
    path = Path(__file__).parent.parent / "examples" / "data" / "pima.csv"
    table = np.genfromtxt(path, delimiter=",", names=True)
    columns = np.transpose([table[name] for name in ("npreg", "glu", "bmi", "ped")])
    design = np.c_[np.ones(len(table)), stats.zscore(columns, ddof=1)]
    return design, table["type"], ev.GaussianPrior(np.zeros(5), std=10), -257.2325
