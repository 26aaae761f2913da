"""Runs tempered chains over graphs until they agree on every edge."""

from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.types import Floats
from . import _effort

CHAINS = 8
POWERS = [1.0]


def default_steps(columns: int) -> int:
    return 400_000 if _effort.is_reference() else 400_000_000


def sample_edges(
    model: Any, columns: int, target_error: float, max_steps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Edge frequencies and their standard errors, from the spread between independent chains."""
    backend = primitives("networks")
    powers = POWERS

    def seed() -> int:
        return int(rng.integers(2**63))

    start = backend.local_search(model, _effort.default_restarts(columns), seed())
    graphs = [start] * (CHAINS * len(powers))
    left = max_steps // len(graphs)
    steps = max(min(200 * columns**2, left // 8), 1)
    _, graphs = backend.sample_edges(model, powers, graphs, steps, seed())
    left -= steps
    total, kept = np.zeros((CHAINS, columns, columns)), 0
    while True:
        steps = min(2 * steps, left)
        frequencies, graphs = backend.sample_edges(model, powers, graphs, steps, seed())
        total += steps * frequencies.reshape(total.shape)
        kept, left = kept + steps, left - steps
        error = total.std(axis=0, ddof=1) / (kept * np.sqrt(CHAINS))
        if error.max() <= target_error or left <= 0:
            return total.mean(axis=0) / kept, error
