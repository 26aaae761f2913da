"""How honest the evidence's error bars are, over 100 seeds of problems with known answers.

The truth should lie within two stated errors at least 90% of the time, and the stated errors
should be at most twice the real ones. ``python -m bench.suites.evidence_coverage`` runs every
method on every problem, which takes about half an hour.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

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


def miss_and_error(name: str, method: str, seed: int) -> tuple[float, float]:
    problem = (QUICK | SLOW)[name]()
    with ev.config(threads=1):
        fit = problem.estimate(method=method, rng=seed)
    return fit.log_evidence - problem.truth, fit.error


def study(name: str, method: str) -> Iterator[Row]:
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        results = pool.map(partial(miss_and_error, name, method), range(SEEDS))
        misses, errors = np.transpose(list(results))
    stated, real = (float(np.sqrt(np.mean(values**2))) for values in (errors, misses))
    covered = float((np.abs(misses) <= 2 * errors).mean())
    work = f"Evidence, {name}, {method}"
    yield Row(f"{work}: within two errors", 100 * covered, "required", 90, "%", 1, True)
    yield Row(f"{work}: stated error", stated, "real error", real, "", 0.5)


def rows() -> Iterator[Row]:
    for name in QUICK:
        yield from study(name, "auto")


if __name__ == "__main__":
    for name in QUICK | SLOW:
        for method in ("auto", "smc"):
            for row in study(name, method):
                print(
                    f"{row.work} {row.ours:.3g}{row.unit}; {row.peer} {row.theirs:.3g}", flush=True
                )
