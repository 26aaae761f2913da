"""How honest the evidence's error bars are, over 100 seeds of problems with known answers.

The truth should lie within two stated errors at least 90% of the time, and the stated errors
should be at most twice the real ones. ``python -m bench.suites.evidence_coverage`` runs every
method on every problem, which takes about half an hour.
"""

from collections.abc import Iterator

import numpy as np

from .. import evidence_problems as problems
from ..harness import Row

SEEDS = 100
QUICK = {
    "linear": problems.linear,
    "skewed": problems.skewed,
    "bimodal": problems.bimodal,
}
SLOW = {
    "50-dimensional": lambda: problems.linear(50, 100),
    "banana": problems.banana,
    "funnel": problems.funnel,
    "heavy-tailed": problems.heavy_tailed,
}


def study(name: str, problem: problems.Problem, method: str) -> Iterator[Row]:
    fits = (problem.estimate(method=method, rng=seed) for seed in range(SEEDS))
    misses, errors = np.transpose([(fit.log_evidence - problem.truth, fit.error) for fit in fits])
    stated, real = np.sqrt(np.mean(errors**2)), np.sqrt(np.mean(misses**2))
    covered = float((np.abs(misses) <= 2 * errors).mean())
    work = f"Evidence, {name}, {method}"
    yield Row(f"{work}: within two errors", 100 * covered, "required", 90, "%", 1, True)
    yield Row(f"{work}: stated error", stated, "real error", real, "", 0.5)


def rows() -> Iterator[Row]:
    for name, make in QUICK.items():
        yield from study(name, make(), "auto")


if __name__ == "__main__":
    for name, make in (QUICK | SLOW).items():
        for method in ("auto", "smc"):
            for row in study(name, make(), method):
                print(
                    f"{row.work} {row.ours:.3g}{row.unit}; {row.peer} {row.theirs:.3g}", flush=True
                )
