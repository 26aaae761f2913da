"""`estimate_evidence`: on Pima against nested samplers, and over sizes and threads."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

import evidens as ev

from .. import sweep
from ..evidence_problems import linear, logistic, pima, sparse_counts
from ..harness import Row, best_time

DESIGN, OUTCOMES, PRIOR, TRUTH = pima()
SIGNED = DESIGN * (1 - 2 * OUTCOMES[:, None])


def log_likelihood(coefficients: np.ndarray) -> np.ndarray:
    """Of one vector, or of each row."""
    margins = coefficients @ SIGNED.T
    return -(np.log1p(np.exp(-np.abs(margins))) + np.maximum(margins, 0)).sum(axis=-1)


def from_unit_cube(point: np.ndarray) -> np.ndarray:
    return 10 * ndtri(point)


def run_dynesty() -> tuple[float, str]:
    import dynesty

    start = time.perf_counter()
    rng = np.random.default_rng(0)
    sampler = dynesty.NestedSampler(log_likelihood, from_unit_cube, 5, rstate=rng)
    sampler.run_nested(print_progress=False)
    seconds, results = time.perf_counter() - start, sampler.results
    value, error = results.logz[-1], results.logzerr[-1]
    assert abs(value - TRUTH) < 4 * error
    return seconds, f"dynesty ±{error:.2g} from {sum(results.ncall):,} calls"


def run_nautilus(seconds: float = 12) -> tuple[float, str]:
    import nautilus

    start = time.perf_counter()
    sampler = nautilus.Sampler(from_unit_cube, log_likelihood, 5, seed=0)
    if not sampler.run(timeout=seconds):
        return seconds, f"nautilus stopped unfinished at {sampler.n_like:,} calls: a lower bound"
    assert abs(sampler.log_z - TRUTH) < 0.1
    return time.perf_counter() - start, f"nautilus made {sampler.n_like:,} calls"


def pima_rows() -> Iterator[Row]:
    peers = {"dynesty": run_dynesty(), "nautilus": run_nautilus()}
    for name, like, vectorized, target in (
        ("built-in likelihood", ev.likelihoods.Logistic(DESIGN, OUTCOMES), False, 50),
        ("the same Python callable", log_likelihood, False, 2),
        ("that callable, vectorised", log_likelihood, True, 2),
    ):
        ours = partial(ev.estimate_evidence, like, PRIOR, rng=0, vectorized=vectorized)
        start = time.perf_counter()
        fit, seconds = ours(), time.perf_counter() - start
        seconds = seconds if like is log_likelihood else best_time(ours)
        assert fit.converged
        assert abs(fit.log_evidence - TRUTH) < 3 * fit.error + 2e-4
        for peer, (theirs, remark) in peers.items():
            if peer == "dynesty" or name == "the same Python callable":
                note = f"evidens ±{fit.error:.1g} from {fit.likelihood_calls:,} calls; {remark}"
                yield Row(f"Pima evidence, {name}", seconds, peer, theirs, target=target, note=note)


def evidence(like: Any, prior: Any, **options: Any) -> float:
    fit = ev.estimate_evidence(like, prior, rng=0, **options)
    assert fit.converged
    return fit.log_evidence


def sweeps() -> Iterator[Row]:
    def with_rows(rows: int) -> sweep.Work:
        return partial(evidence, *logistic(rows, 5))

    def with_dim(dim: int) -> sweep.Work:
        return partial(evidence, *logistic(3000, dim))

    def explored(dim: int) -> sweep.Work:
        problem = linear(dim, 2 * dim)
        return partial(evidence, problem.like, problem.prior, vectorized=True)

    name = "`estimate_evidence`"
    yield sweep.growth(f"{name}, logistic in n rows", with_rows, range(2, 6))
    yield sweep.growth(f"{name}, logistic in n parameters", with_dim, range(3))
    yield sweep.growth(f"{name}, callable in n parameters", explored, range(2), limit=100)
    yield sweep.two_threads(f"{name}, 20,000 rows", with_rows(20_000))
    yield sweep.two_threads(f"{name}, 100 rows", with_rows(100), large=False)
    counts = sparse_counts(300)
    yield sweep.two_threads(
        f"{name}, 300 skewed rates", partial(evidence, counts.like, counts.prior)
    )
    yield from sweep.instruction_sets(f"{name}, 3,000 rows", with_dim(10), 1e-6)


def rows() -> Iterator[Row]:
    yield from pima_rows()
    yield from sweeps()
