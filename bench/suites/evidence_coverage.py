"""How honest the evidence's error bars are, over 100 seeds of problems with known answers.

The truth should lie within two stated errors at least 90% of the time, and the stated errors
should be at most twice the real ones. A narrow mode is found only if a draw falls in its basin, so
there the share of misses is shown. ``python -m bench.suites.evidence_coverage`` runs every method
on every problem, which takes about half an hour; with the argument ``modes``, it prints the
manual's table of misses.
"""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

import evidens as ev

from .. import evidence_problems as problems
from ..harness import Row

SEEDS = 100
QUICK = {
    "linear": partial(problems.linear, 3, 8),
    "skewed": partial(problems.skewed, 2),
    "bimodal": problems.bimodal,
}
SLOW = {
    "50-dimensional": lambda: problems.linear(50, 100),
    "banana": problems.banana,
    "funnel": problems.funnel,
    "heavy-tailed": problems.heavy_tailed,
}


def miss_and_error(make: Callable[[int], problems.Problem], method: str, seed: int) -> list[float]:
    problem = make(seed)
    with ev.config(threads=1):
        fit = problem.estimate(method=method, rng=seed)
    return [fit.log_evidence - problem.truth, fit.error]


def over_seeds(make: Callable[[int], problems.Problem], method: str, seeds: int) -> np.ndarray:
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return np.transpose(list(pool.map(partial(miss_and_error, make, method), range(seeds))))


def named(name: str, _seed: int) -> problems.Problem:
    return (QUICK | SLOW)[name]()


def study(name: str, method: str, seeds: int = SEEDS) -> Iterator[Row]:
    misses, errors = over_seeds(partial(named, name), method, seeds)
    stated, real = (float(np.sqrt(np.mean(values**2))) for values in (errors, misses))
    covered = float((np.abs(misses) <= 2 * errors).mean())
    work = f"Evidence, {name}, {method}"
    yield Row(f"{work}: within two errors", 100 * covered, "required", 90, "%", 1, True)
    yield Row(f"{work}: stated error", stated, "real error", real, "", 0.5)


def percent_found(dim: int, width: float, seeds: int = 20) -> float:
    """How often a second mode, which holds half of the evidence, is not missed."""
    misses, _ = over_seeds(partial(problems.hidden_mode, dim, width), "auto", seeds)
    return 100 * float(np.mean(np.abs(misses) < 0.2))


def rows() -> Iterator[Row]:
    for name in QUICK:
        yield from study(name, "auto")
    for dim in (4, 6):
        work = f"Evidence finds a mode ten times narrower, anywhere, {dim} parameters"
        yield Row(work, percent_found(dim, 0.1), "always", 100, "%", 0.9, True, "20 seeds")


if __name__ == "__main__":
    if sys.argv[1:] == ["modes"]:
        for width in (0.3, 0.1, 0.03, 0.01):
            for dim in (2, 3, 4, 5, 6, 8, 10, 12, 16):
                found = percent_found(dim, width)
                print(f"width {width}, {dim} parameters: {100 - found:.0f}% missed", flush=True)
                if not found:
                    break
    else:
        for name, method in product(QUICK | SLOW, ("auto", "smc")):
            for row in study(name, method):
                print(row.line(), flush=True)
