"""Each method of the conjugate models, against the NumPy and SciPy formula that users would write.

The formulas check nothing, and take the short, less stable route where there is one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, optimize, special, stats

import evidens as ev

from .. import sweep
from ..harness import Row, best_time, quantity

LOG_TAU = np.log(2 * np.pi)
rng = np.random.default_rng(0)

#: For each method, the call of evidens and the formula, with their data bound.
Pairs = dict[str, tuple[Callable, Callable]]


def methods(model, data, **formulas) -> Pairs:
    return {name: (partial(getattr(model, name), *data), call) for name, call in formulas.items()}


def before(values):
    return values.cumsum() - values


def tosses(size) -> Pairs:
    x = rng.integers(2, size=size)

    def updated():
        return 2.0 + (heads := x.sum()), 3.0 + size - heads

    def prequential():
        chance = (2 + before(x)) / np.arange(5, size + 5)
        return np.log(np.where(x, chance, 1 - chance))

    return methods(
        ev.models.BetaBinomial(2, 3),
        [x],
        log_evidence=lambda: special.betaln(*updated()) - special.betaln(2, 3),
        prequential=prequential,
        posterior=lambda: stats.beta(*updated()),
        predictive=lambda: stats.betabinom(1, *updated()),
    )


def batches(size) -> Pairs:
    trials = rng.integers(1, 300, size)
    hits = rng.binomial(trials, 0.3)

    def log_choices():
        return -np.log1p(trials) - special.betaln(hits + 1, trials - hits + 1)

    def log_evidence():
        a, b = 2 + hits.sum(), 3 + trials.sum() - hits.sum()
        return log_choices().sum() + special.betaln(a, b) - special.betaln(2, 3)

    def prequential():
        logs = special.betaln(2 + hits.cumsum(), 3 + (trials - hits).cumsum())
        return log_choices() + np.diff(logs, prepend=special.betaln(2, 3))

    model = ev.models.BetaBinomial(2, 3)
    return methods(model, [hits, trials], log_evidence=log_evidence, prequential=prequential)


def normal_mean(size) -> Pairs:
    x = rng.normal(3, 1, size)

    def log_evidence():
        squares = size * x.var() + x.mean() ** 2 / (4 + 1 / size)
        return -(squares + size * LOG_TAU + np.log1p(4 * size)) / 2

    def prequential():
        gain = 1 / (0.25 + np.arange(size))
        return -((x - gain * before(x)) ** 2 / (1 + gain) + np.log1p(gain) + LOG_TAU) / 2

    gain = 1 / (0.25 + size)
    return methods(
        ev.models.NormalMean(0, 2, 1),
        [x],
        log_evidence=log_evidence,
        prequential=prequential,
        posterior=lambda: stats.norm(gain * x.sum(), gain**0.5),
        predictive=lambda: stats.norm(gain * x.sum(), (1 + gain) ** 0.5),
    )


def uniform_pareto(size) -> Pairs:
    x = rng.uniform(0, 5, size)

    def prequential():
        logs, alphas = np.log(np.maximum.accumulate(np.append(1, x))), np.arange(2, size + 2)
        return -np.log1p(1 / alphas) - alphas * np.diff(logs) - logs[1:]

    return methods(
        ev.models.UniformPareto(2, 1),
        [x],
        log_evidence=lambda: -np.log1p(size / 2) - (size + 2) * np.log(max(x.max(), 1)),
        prequential=prequential,
        posterior=lambda: stats.pareto(size + 2.0, scale=max(x.max(), 1)),
    )


def empirical_bayes(size) -> Pairs:
    groups = [rng.uniform(0, 3, rng.integers(1, 20)) for _ in range(size)]

    def fit():
        sizes, floors = np.array([(len(g), max(g.max(), 1)) for g in groups]).T
        excess = np.log(floors).sum()
        return optimize.brentq(lambda a: (1 / a - 1 / (a + sizes)).sum() - excess, 1e-6, 1e6)

    return {"fit": (lambda: ev.models.UniformPareto.fit(groups, 1).alpha, fit)}


def regression(columns, size) -> Pairs:
    x = rng.normal(size=(size, columns))
    y, new, identity = x.sum(axis=1) + rng.normal(size=size), x[:5], np.eye(columns)

    def posterior():
        lower, cross = np.linalg.cholesky(x.T @ x + identity), x.T @ y
        mean = linalg.cho_solve((lower, True), cross, check_finite=False)
        return mean, lower, 2 + size / 2, 2 + (y @ y - mean @ cross) / 2

    def log_evidence():
        _, lower, shape, rate = posterior()
        constant = 2 * np.log(2) - size * LOG_TAU / 2 - np.log(lower.diagonal()).sum()
        return constant + special.gammaln(shape) - shape * np.log(rate)

    def predictive():
        mean, lower, shape, rate = posterior()
        spread = 1 + np.square(np.linalg.solve(lower, new.T)).sum(axis=0)
        return stats.t(2 * shape, new @ mean, np.sqrt(spread * rate / shape))

    model = ev.models.LinearRegression(np.zeros(columns), 1, 2, 2)
    return methods(model, [x, y], log_evidence=log_evidence) | {
        "posterior": (lambda: model.posterior(x, y).mean, lambda: posterior()[0]),
        "predictive": (partial(model.predictive, x, y, new), predictive),
    }


def closed_forms(size) -> Pairs:
    """The regression's distribution at `size` points, and Watterson's estimate for that sample."""
    prior = ev.models.LinearRegression(np.ones(5), cov := np.eye(5) + 1, 30, 20).prior
    points, coalescent = prior.rvs(size, 0), ev.models.Coalescent(size)

    def logpdf():
        white = (points[:, :5] - 1) / np.sqrt(s2 := points[:, 5])[:, None]
        normal = stats.multivariate_normal.logpdf(white, cov=cov) - 2.5 * np.log(s2)
        return normal + stats.invgamma.logpdf(s2, 30, scale=20)

    def rvs():
        s2 = 20 / (seeded := np.random.default_rng(0)).gamma(30, size=(size, 1))
        return np.c_[1 + np.sqrt(s2) * seeded.multivariate_normal(np.zeros(5), cov, size), s2][:, 5]

    return methods(prior, [points], logpdf=logpdf) | {
        "rvs": (lambda: prior.rvs(size, 0)[:, 5], rvs),
        "watterson": (lambda: coalescent.watterson(9), lambda: 9 / (1 / np.arange(1, size)).sum()),
    }


def inverse_problem(size) -> Pairs:
    """The model is built inside the timing, as the formula's matrices are."""
    points = np.sort(rng.random(size))
    cov = np.exp(-np.abs(points[:, None] - points) / 0.3)
    prior = ev.GaussianPrior(np.zeros(size), cov)
    matrix = stats.norm.pdf(points[::2, None], points, 0.1) / size
    observed = matrix @ np.sin(6 * points) + 0.1 * rng.normal(size=len(matrix))

    def whitened():
        cross = matrix @ cov
        lower = np.linalg.cholesky(cross @ matrix.T + 0.01 * np.eye(len(matrix)))
        return lower, linalg.solve_triangular(lower, observed, lower=True), cross

    def prequential():
        lower, errors, _ = whitened()
        return -(errors**2 + LOG_TAU) / 2 - np.log(lower.diagonal())

    def posterior():
        lower, errors, cross = whitened()
        gain = linalg.solve_triangular(lower, cross, lower=True)
        return stats.multivariate_normal(errors @ gain, cov - gain.T @ gain)

    def predictive():
        lower, errors, cross = whitened()
        signal = cross @ matrix.T
        gain = linalg.solve_triangular(lower, signal, lower=True)
        return stats.norm(errors @ gain, np.sqrt(signal.diagonal() - (gain**2).sum(axis=0) + 0.01))

    def ours(method):
        return getattr(ev.models.LinearInverse(matrix, 0.1, prior), method)(observed)

    formulas = {call.__name__: call for call in (prequential, posterior, predictive)}
    formulas["log_evidence"] = lambda: prequential().sum()
    return {name: (partial(ours, name), call) for name, call in formulas.items()}


def numbers(answer):
    if hasattr(answer, "dist"):
        return answer.mean(), answer.std()
    return np.vstack([answer.mean, answer.cov]) if hasattr(answer, "cov") else answer


def compare(name: str, pairs_at: Callable[[int], Pairs], sizes) -> Row:
    """The worst method and size, noting each method's range."""
    rows = {}
    for size in sizes:
        for method, (ours, formula) in pairs_at(size).items():
            np.testing.assert_allclose(numbers(ours()), numbers(formula()), rtol=1e-7, atol=1e-6)
            times = best_time(ours, 0.02), best_time(formula, 0.02)
            row = Row(f"{name}, `{method}`, n = {size:,}", times[0], "formula", times[1])
            rows.setdefault(method, []).append(row)
    ratios = {method: [row.ratio for row in cases] for method, cases in rows.items()}
    ranges = ", ".join(f"`{m}` {min(r):.2g} to {quantity(max(r), '')}x" for m, r in ratios.items())
    note = f"n from {sizes[0]} to {sizes[-1]:,}: {ranges}"
    return replace(sweep.worst(row for cases in rows.values() for row in cases), note=note)


def rows() -> Iterator[Row]:
    sizes = (10, 1000, 100_000, 3_000_000)
    yield compare("Beta-binomial tosses", tosses, sizes)
    yield compare("Beta-binomial batches", batches, (1, 1000, 100_000))
    yield compare("Normal mean", normal_mean, sizes)
    yield compare("Uniform-Pareto", uniform_pareto, sizes)
    yield compare("Uniform-Pareto groups", empirical_bayes, (10, 1000, 30_000))
    yield compare("Regression on 5 columns", partial(regression, 5), (40, 1000, 1_000_000))
    yield compare("Regression on 100 columns", partial(regression, 100), (200, 30_000))
    yield compare("Closed forms", closed_forms, (10, 10_000))
    yield compare("Inverse problem", inverse_problem, (10, 100, 1000))
