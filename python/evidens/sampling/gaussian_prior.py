"""The multivariate normal prior."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from .._support.arrays import as_floats, finite_floats, read_only
from .._support.blas import one_blas_thread, product
from .._support.checks import check_count
from .._support.types import Floats
from .factors import cholesky, interruptible
from .maps import Affine, Dense, Diagonal, affine
from .prior_base import MAX_COVARIANCE_DIM, MAX_DIM, NormalPrior, per_entry


class GaussianPrior(NormalPrior):
    """A normal prior on a vector of parameters.

    Args:
        mean: The mean of each parameter, or one number for all.
        cov: A covariance matrix, which may be singular; or the variances of independent
            parameters, as a vector or one number.
        std: Standard deviations of independent parameters, in place of `cov`. With neither,
            they are 1.
    """

    _kind = "gaussian"

    def __init__(self, mean: Any, cov: Any = None, *, std: Any = None) -> None:
        if cov is not None and std is not None:
            raise ValueError("give cov or std, not both")
        name = "std" if cov is None else "cov"
        spread = as_floats(cov if cov is not None else 1.0 if std is None else std, name)
        mean = as_floats(mean, "mean")
        dim = len(mean) if mean.ndim else len(spread) if spread.ndim else 1
        is_matrix = name == "cov" and spread.ndim == 2
        check_count(dim, "the length of mean", maximum=MAX_COVARIANCE_DIM if is_matrix else MAX_DIM)
        if np.isinf(spread).any():
            raise ValueError(f"{name} is infinite, so the prior is improper; give a finite spread")
        if is_matrix:
            factor = _factor_covariance(finite_floats(spread, name), dim)
        else:
            factor = per_entry(spread, name, dim, positive=True)
            factor = np.sqrt(factor) if name == "cov" else factor
        self._set(per_entry(mean, "mean", dim), factor)

    def _set(self, mean: Floats, factor: Floats) -> None:
        self._factor = factor
        self.transform = affine(mean, factor)
        self.mean = mean
        self.std = read_only(factor if factor.ndim == 1 else np.linalg.norm(factor, axis=1))

    @property
    def cov(self) -> Floats:
        """The covariance matrix."""
        check_count(self.dim, "the number of rows in cov", maximum=MAX_COVARIANCE_DIM)
        factor = self._factor
        return np.diag(factor**2) if factor.ndim == 1 else product(factor, factor.T)

    def _whiten(self, points: Floats) -> Floats:
        return least_white(self.transform, points, self.std)

    def _state(self) -> dict[str, Any]:
        return {"mean": self.mean, "factor": self._factor}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        prior, factor = cls.__new__(cls), finite_floats(state["factor"], "factor")
        prior._set(per_entry(state["mean"], "mean", len(factor)), factor)
        return prior

    def __repr__(self) -> str:
        kind = "independent" if self._factor.ndim == 1 else "correlated"
        return f"GaussianPrior(dim={self.dim}, {kind})"


def _factor_covariance(cov: Floats, dim: int) -> Floats:
    """F with F F' = cov; the standard deviations alone if cov is diagonal."""
    if cov.shape != (dim, dim):
        raise ValueError(f"cov must have shape ({dim}, {dim}) to match mean; got {cov.shape}")
    if cov.diagonal().min() <= 0:
        raise ValueError("cov must have a positive diagonal; leave fixed parameters out")
    std = np.sqrt(cov.diagonal())
    if np.count_nonzero(cov) == dim:
        return std
    correlation = cov / std / std[:, None]
    if interruptible(_largest_gap, correlation, correlation.T) > 1e-6:
        raise ValueError("cov must be symmetric; if it is a factor L, pass L @ L.T")
    factor = factor_correlation(correlation)
    if factor is None:
        raise ValueError("cov is not positive semidefinite: some combination has negative variance")
    return std[:, None] * factor


@one_blas_thread()
def factor_correlation(correlation: Floats) -> Floats | None:
    """The Cholesky factor, or one with fewer columns if singular; None if indefinite."""
    try:
        return cholesky(correlation)
    except np.linalg.LinAlgError:
        dim = len(correlation)
        factor = pivoted_cholesky(correlation.__getitem__, dim, dim, tolerance=1e-11)
        if factor is not None and _largest_gap(product(factor, factor.T), correlation) < 1e-8:
            return factor
    # Rounding in the entries, as from float32, upsets pivoting but not eigenvalues.
    values, vectors = interruptible(np.linalg.eigh, correlation)
    kept = values > max(-values[0], 0)
    return vectors[:, kept] * np.sqrt(values[kept]) if values[0] > -1e-6 * values[-1] else None


def _largest_gap(first: Floats, second: Floats) -> float:
    return float(np.abs(first - second).max())


@one_blas_thread()
def pivoted_cholesky(
    column: Callable[[int], Floats], dim: int, max_rank: int, tolerance: float
) -> Floats | None:
    """A factor of a correlation matrix, read by columns, that leaves variances below `tolerance`.

    O(dim rank^2). None if `max_rank` columns are too few.
    """
    factor, remaining = np.empty((max_rank, dim)), np.ones(dim)
    for rank in range(max_rank):
        pivot = int(remaining.argmax())
        factor[rank] = column(pivot) - factor[:rank, pivot] @ factor[:rank]
        factor[rank] /= np.sqrt(remaining[pivot])
        remaining -= factor[rank] ** 2
        if remaining.max() < tolerance:
            return factor[: rank + 1].T.copy()
    return None


@one_blas_thread()
def least_white(transform: Affine, points: Floats, std: Floats) -> Floats:
    """The shortest white coordinates that give each point, or nearly if the prior is singular."""
    from scipy.linalg import solve_triangular
    from scipy.sparse.linalg import LinearOperator, lsqr

    centred = points - transform.shift
    if isinstance(transform, Diagonal):
        return centred / transform.scale
    white: Any
    if isinstance(transform, Dense):
        if transform.inputs == transform.outputs and not np.triu(transform.matrix, 1).any():
            return solve_triangular(transform.matrix, centred.T, lower=True).T
        standard = transform.matrix / std[:, None]
        white = interruptible(np.linalg.lstsq, standard, (centred / std).T)[0].T
    else:
        operator = LinearOperator(
            (transform.outputs, transform.inputs),
            matvec=lambda x: transform.linear(x[None])[0],
            rmatvec=lambda x: transform.adjoint(x[None])[0],
            dtype=float,
        )
        white = np.array([lsqr(operator, row, iter_lim=500)[0] for row in centred])
    if np.abs((transform.linear(white) - centred) / std).max() > 0.05:
        raise ValueError("initial is rougher than this prior allows; smooth it, or leave it out")
    return white
