"""The Pima evidence, against nested samplers at their defaults."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri

import evidens as ev

from ..evidence_problems import pima
from ..harness import Row, best_time

DESIGN, OUTCOMES, PRIOR, TRUTH = pima()
SIGNED = DESIGN * (1 - 2 * OUTCOMES[:, None])


def log_likelihood(coefficients: np.ndarray) -> float:
    margins = SIGNED @ coefficients
    return -(np.log1p(np.exp(-np.abs(margins))) + np.maximum(margins, 0)).sum()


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


def run_nautilus(seconds: float = 20) -> tuple[float, str]:
    import nautilus

    start = time.perf_counter()
    sampler = nautilus.Sampler(from_unit_cube, log_likelihood, 5, seed=0)
    if not sampler.run(timeout=seconds):
        return seconds, f"nautilus stopped unfinished at {sampler.n_like:,} calls: a lower bound"
    assert abs(sampler.log_z - TRUTH) < 0.1
    return time.perf_counter() - start, f"nautilus made {sampler.n_like:,} calls"


def rows() -> Iterator[Row]:
    peers = {"dynesty": run_dynesty(), "nautilus": run_nautilus()}
    for name, like, target in (
        ("built-in likelihood", ev.likelihoods.Logistic(DESIGN, OUTCOMES), 50),
        ("the same Python callable", log_likelihood, 2),
    ):
        ours = partial(ev.estimate_evidence, like, PRIOR, rng=0)
        fit, seconds = ours(), best_time(ours)
        assert fit.converged
        assert abs(fit.log_evidence - TRUTH) < 3 * fit.error + 2e-4
        for peer, (theirs, remark) in peers.items():
            note = f"evidens ±{fit.error:.1g} from {fit.likelihood_calls:,} calls; {remark}"
            goal = target if peer == "dynesty" else 2
            yield Row(f"Pima evidence, {name}", seconds, peer, theirs, target=goal, note=note)
