"""Log densities that come without a prior, and bounds on their parameters."""

from typing import Any

import numpy as np

from .._support.types import Floats
from ..kde.options import read_options
from ..sampling.priors import GaussianPrior
from ..sampling.target import Target


def bare_target(function: Any, dim: int, vectorized: bool) -> Target:
    """A target whose white coordinates are the parameters, for its checked, batched calls."""
    return Target(function, GaussianPrior(np.zeros(dim), std=1.0), vectorized)


def read_bounds(bounds: Any, dim: int) -> Floats:
    """A (dim, 2) array, infinite at an open end."""
    pairs = read_options({"bounds": bounds}, dim).bounds
    return np.array(pairs or [(-np.inf, np.inf)] * dim)
