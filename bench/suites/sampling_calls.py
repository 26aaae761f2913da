"""Likelihoods, priors and the methods of `Chains`, and how `sample_pcn` scales."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats
from scipy.spatial.distance import cdist

import evidens as ev

from .. import sweep
from ..evidence_problems import logistic
from ..harness import Row, best_time

AXES = {"chain_axis": 0, "draw_axis": 1}


def race(work, ours, peer, theirs, tolerance=1e-9):
    """One peer, whose answer must be ours unless `tolerance` is None."""
    if tolerance:
        np.testing.assert_allclose(ours(), theirs(), rtol=tolerance, atol=tolerance)
    return Row(work, best_time(ours, 0.05), peer, best_time(theirs, 0.05))


def quietly(like, prior, **options):
    with warnings.catch_warnings(action="ignore", category=ev.ConvergenceWarning):
        return ev.sample_pcn(like, prior, rng=0, **options)


def formulas(design, counts):
    """Each built-in likelihood, and its formula in NumPy with the constants taken out."""
    size, signed = len(counts), design * (2.0 * (counts > 0) - 1)[:, None]
    normal, student = size * stats.norm.logpdf(0), size * stats.t.logpdf(0, 4)
    factorials, models = special.gammaln(counts + 1).sum(), ev.likelihoods
    return {
        models.LinearGaussian(design, counts, 1): (
            lambda x: normal - np.square(x @ design.T - counts).sum(axis=-1) / 2
        ),
        models.Logistic(design, counts > 0): lambda x: -np.log1p(np.exp(-x @ signed.T)).sum(-1),
        models.Probit(design, counts > 0): lambda x: special.log_ndtr(x @ signed.T).sum(axis=-1),
        models.Poisson(design, counts): (
            lambda x: (logs := x @ design.T) @ counts - np.exp(logs).sum(axis=-1) - factorials
        ),
        models.StudentT(design, counts, 4, 1): (
            lambda x: student - 2.5 * np.log1p(np.square(x @ design.T - counts) / 4).sum(axis=-1)
        ),
    }


def likelihood_rows(rng):
    for size, batch in ((100, ()), (100_000, ()), (500, (2000,))):
        design, points = rng.normal(size=(size, 10)), rng.normal(size=(*batch, 10)) / 5
        work = f"n = {size:,}, {f'{batch[0]:,} points' if batch else 'one point'}"
        yield sweep.worst(
            race(
                f"`{type(like).__name__}` call, {work}",
                partial(like, points),
                "NumPy",
                partial(formula, points),
            )
            for like, formula in formulas(design, rng.poisson(1, size).astype(float)).items()
        )


def matern(first, second):
    distances = np.sqrt(3) * cdist(first[:, None], second[:, None]) / 0.05
    return (1 + distances) * np.exp(-distances)


def prior_rows(rng):
    def against(work, ours, peer, theirs):
        for draws in (ours(), theirs()):
            assert abs(np.mean(draws**2) - 1) < 0.3, work
        return race(work, ours, peer, theirs, None)

    def dense(factor, size):
        return rng.standard_normal((size, len(factor))) @ factor.T

    def circulant(roots, size):
        """Each complex transform gives two draws."""
        noise = rng.standard_normal((size // 2, 2 * len(roots))).view(complex)
        waves = np.fft.fft(roots * noise)[:, : len(roots) // 2]
        return np.r_[waves.real, waves.imag]

    found = []
    for dim, size in ((5, 1000), (5, 200_000), (1000, 1000)):
        ours = partial(ev.GaussianPrior(np.zeros(dim)).sample, size, rng)
        work = f"`GaussianPrior.sample`, {size:,} x {dim:,}"
        found.append(against(work, ours, "NumPy", partial(rng.normal, 0, 1, (size, dim))))
    yield sweep.worst(found)
    for dim in (100, 1000):
        points = np.linspace(0, 1, dim)
        yield against(
            f"`GaussianProcessPrior`, {dim:,} points, factor and 1,000 draws",
            lambda x=points: ev.GaussianProcessPrior(x, length_scale=0.05).sample(1000, rng),
            "NumPy Cholesky",
            lambda x=points: dense(np.linalg.cholesky(matern(x, x)), 1000),
        )
    points = np.linspace(0, 1, 2**16 + 1)
    row = matern(points[:1], points)[0]
    spectrum = np.fft.fft(np.r_[row, row[-2:0:-1]]).real.clip(0)
    yield against(
        "`GaussianProcessPrior.sample`, 65,537 points, 40 draws",
        partial(ev.GaussianProcessPrior(points, length_scale=0.05).sample, 40, rng),
        "NumPy circulant embedding",
        partial(circulant, np.sqrt(spectrum / len(spectrum)), 40),
    )


def arviz_summary(draws):
    return [
        draws.mean(axis=(0, 1)),
        draws.std(axis=(0, 1), ddof=1),
        *np.quantile(draws, [0.025, 0.5, 0.975], axis=(0, 1)),
        array_stats.mcse(draws, method="mean", **AXES),
        array_stats.ess(draws, method="bulk", **AXES),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **AXES),
        array_stats.rhat(draws, **AXES),
    ]


def our_summary(chains):
    return list(chains.summary().to_dict().values())[1:]


def diagnostic_rows():
    runs = [
        quietly(*logistic(100, dim), chains=chains, draws=draws)
        for chains, draws, dim in ((8, 1000, 5), (4, 50_000, 2))
    ]
    yield sweep.worst(
        race(
            f"`{name}`, which calls arviz-stats, {run.draws.shape}",
            partial(ours, run),
            "arviz-stats",
            partial(theirs, run.draws),
        )
        for name, ours, theirs in (
            ("ess", ev.Chains.ess, partial(array_stats.ess, **AXES)),
            ("rhat", ev.Chains.rhat, partial(array_stats.rhat, **AXES)),
            ("summary", our_summary, arviz_summary),
        )
        for run in runs
    )
    yield sweep.worst(marginal_row(run) for run in runs)
    yield conversion_row(runs[0])


def marginal_row(chains):
    def ours():
        return chains.marginal(0).grid(512)

    def theirs():
        """Like ours, it allows for autocorrelation."""
        from getdist import MCSamples
        from getdist import chains as module

        module.print_load_details = False
        return MCSamples(samples=chains.draws[..., 0].reshape(-1, 1)).get1DDensity(0)

    curve, other = ours(), theirs()
    assert (
        np.abs(curve.values - other(curve.points) / other.norm_integral()).max()
        < 0.1 * curve.values.max()
    )
    return race(f"`marginal` on a grid, {chains.draws.shape}", ours, "getdist", theirs, None)


def conversion_row(chains):
    with warnings.catch_warnings(action="ignore"):
        import arviz

    def theirs():
        groups = {"theta": chains.draws.copy()}, {"total": chains.log_likelihood.copy()}
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(groups[0], sample_stats=groups[1]).posterior["theta"]
        return arviz.from_dict({"posterior": groups[0], "sample_stats": groups[1]}).posterior[
            "theta"
        ]

    return race(
        "`to_arviz`", lambda: chains.to_arviz().posterior["theta"], "ArviZ from_dict", theirs
    )


def executor_row():
    def slow(point):
        time.sleep(1e-3)
        return -point @ point

    options = {"proposal": "prior", "draws": 40, "warmup": 10, "chains": 4}
    run = partial(quietly, slow, ev.GaussianPrior([0, 0]), **options)
    with ThreadPoolExecutor(4) as pool:
        work = "`sample_pcn`, four workers, a likelihood that waits 1 ms"
        return race(work, lambda: run(executor=pool).draws, "no executor", lambda: run().draws)


def scaling_rows():
    def run(problem, **options):
        return lambda: quietly(*problem, **options).log_likelihood[:, -1]

    def extended(size):
        return lambda: quietly(*small, draws=size // 2).extend(size // 2).log_likelihood[:, -1]

    small, large = logistic(50, 5), logistic(500, 10)
    yield sweep.growth("`sample_pcn` and `extend`, n draws", extended, range(3, 6))
    yield sweep.growth(
        "`sample_pcn`, n observations", lambda n: run(logistic(n, 10), draws=100), range(2, 6)
    )
    yield sweep.memory_growth("`sample_pcn`, n draws", lambda n: run(small, draws=n), 5)
    yield sweep.two_threads("`sample_pcn`, logistic 500 x 10", run(large, thin=10))
    yield sweep.two_threads("`sample_pcn`, 20 draws", run(small, draws=20, warmup=0), large=False)
    yield from sweep.instruction_sets("`sample_pcn`, logistic 500 x 10", run(large), 1e-6)


def rows():
    rng = np.random.default_rng(0)
    yield from likelihood_rows(rng)
    yield from prior_rows(rng)
    yield from diagnostic_rows()
    yield executor_row()
    yield from scaling_rows()
