"""The coalescent's rejection sampler and one-step linear predictions, as their definitions."""

import numpy as np

from .._support.types import Floats


def accept_proposals(
    thetas: Floats, sample_size: int, sites: float, seed: int
) -> tuple[Floats, Floats]:
    """The accepted thetas, and half the total branch length of each one's genealogy."""
    from scipy.stats import poisson

    rng = np.random.default_rng(seed)
    half_lengths = np.zeros(thetas.size)
    for lineages in range(2, sample_size + 1):
        half_lengths += lineages / 2 * rng.exponential(2 / (lineages * (lineages - 1)), thetas.size)
    chance = poisson.pmf(sites, thetas * half_lengths) / poisson.pmf(sites, sites)
    kept = rng.random(thetas.size) < chance
    return thetas[kept], half_lengths[kept]


def accept_from_prior(
    exponential: bool,
    start: float,
    scale: float,
    count: int,
    sample_size: int,
    sites: float,
    seed: int,
) -> tuple[Floats, Floats]:
    """The same, for `count` thetas from a shifted and scaled unit uniform or exponential."""
    rng = np.random.default_rng([seed, 1])
    unit = rng.standard_exponential(count) if exponential else rng.random(count)
    return accept_proposals(start + scale * unit, sample_size, sites, seed)


def epoch_times(half_lengths: Floats, sample_size: int, seed: int) -> Floats:
    """Times with 2 .. sample_size lineages, given half the total branch length.

    That length is the largest of sample_size - 1 unit exponentials, and the gaps between their
    sorted values, from the top down, are j t_j / 2.
    """
    largest = half_lengths[:, None]
    uniforms = np.random.default_rng(seed).random((largest.size, sample_size - 2))
    others = -np.log1p(uniforms * np.expm1(-largest))
    gaps = np.diff(np.sort(np.c_[others, largest]), prepend=0)[:, ::-1]
    return 2 * gaps / np.arange(2, sample_size + 1)


def innovations(rows: Floats) -> tuple[Floats, Floats]:
    """For y = x . b + e with standard normal b and e, and rows (x, y): the standard deviation of
    each y given the rows before it, and its prediction error in units of that."""
    columns = rows.shape[1] - 1
    stds, errors = np.empty((2, len(rows)))
    factor: Floats = np.eye(columns, columns + 1)  # the prior, as observations that b is 0
    for i, row in enumerate(rows):
        spread = np.linalg.solve(factor[:, :-1].T, row[:-1])
        stds[i] = np.sqrt(1 + spread @ spread)
        errors[i] = (row[-1] - spread @ factor[:, -1]) / stds[i]
        factor = np.linalg.qr(np.vstack([factor, row])).R[:columns]
    return stds, errors
