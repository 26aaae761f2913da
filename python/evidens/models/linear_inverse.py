"""The linear inverse problem with Gaussian noise and a Gaussian prior."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.types import Floats
from ..sampling.prior_base import NormalPrior, per_entry
from .frozen import frozen
from .inputs import as_rows, as_vector
from .least_squares import evidence_terms, one_step, white_fit
from .triangles import check_coefficients, divided, triangle


class LinearInverse:
    """The model ``observed = matrix @ unknowns + noise``.

    Args:
        matrix: The forward operator, with a row for each observation.
        noise_std: Standard deviation of the independent noise: one number, or one for each row.
        prior: A `GaussianPrior` or `GaussianProcessPrior` on the unknowns.
    """

    def __init__(self, matrix: ArrayLike, noise_std: ArrayLike, prior: NormalPrior) -> None:
        if not isinstance(prior, NormalPrior):
            raise TypeError(
                f"prior must be a GaussianPrior or a GaussianProcessPrior; got {prior!r:.80}. "
                "For another prior, use estimate_evidence"
            )
        self.prior = prior
        self.matrix = as_rows(matrix, "matrix", prior.dim)
        self.noise_std = _noise(noise_std, len(self.matrix))
        self._white_matrix = prior.transform.adjoint(self.matrix) / self.noise_std[:, None]
        self._expected = self.matrix @ prior.mean
        self._log_scales = np.log(self.noise_std * math.sqrt(2 * math.pi))

    def log_evidence(self, observed: ArrayLike) -> float:
        """Log density of the observations, with the unknowns integrated out."""
        squares, log_volume = evidence_terms(self._white_matrix, self._white_values(observed))
        return -squares / 2 - log_volume - float(self._log_scales.sum())

    def prequential(self, observed: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        stds, errors = one_step(self._white_matrix, self._white_values(observed))
        return -0.5 * errors * errors - np.log(stds) - self._log_scales

    def posterior(self, observed: ArrayLike) -> Any:
        """The unknowns given the data, as a frozen ``scipy.stats.multivariate_normal``.

        Its ``mean`` is also the most probable point, and ``cov`` is the covariance.
        """
        from scipy import stats

        check_coefficients(self.prior.dim)
        shift, spread = self._image(observed, self.prior.transform.adjoint(np.eye(self.prior.dim)))
        mean = self.prior.mean + shift
        if spread.shape[1] >= mean.size and (lower := triangle(spread.T).T).diagonal().all():
            return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(lower))
        return stats.multivariate_normal(mean, spread @ spread.T, allow_singular=True)

    def predictive(
        self, observed: ArrayLike, matrix: ArrayLike | None = None, noise_std: Any = None
    ) -> Any:
        """A new observation for each row of `matrix`, as one frozen ``scipy.stats.norm``.

        By default `matrix` and `noise_std` are the model's own, so the experiment is repeated.
        """
        if matrix is None:
            noise = self.noise_std if noise_std is None else _noise(noise_std, len(self.matrix))
            if noise_std is None and len(noise) < self._white_matrix.shape[1]:
                return self._repeated(self._white_values(observed))
            expected, wanted = self._expected, self._white_matrix * self.noise_std[:, None]
        else:
            rows = as_rows(matrix, "matrix", self.prior.dim)
            if noise_std is None and np.ptp(self.noise_std) > 0:
                raise ValueError("noise_std differs between rows, so give it for the new matrix")
            noise = _noise(self.noise_std[0] if noise_std is None else noise_std, len(rows))
            expected, wanted = rows @ self.prior.mean, self.prior.transform.adjoint(rows)
        shift, spread = self._image(observed, wanted)
        ratios = np.linalg.norm(spread / noise[:, None], axis=1)
        return frozen("norm", expected + shift, noise * np.hypot(ratios, 1))

    def _repeated(self, values: Floats) -> Any:
        """With K the covariance of white values, their noise has the posterior mean K^-1 values,
        and the signal the covariance I - K^-1. That needs no matrix as wide as the unknowns."""
        inverse = divided(np.eye(len(values)), white_fit(self._white_matrix.T))
        mean = self._expected + self.noise_std * (values - inverse @ (values @ inverse))
        return frozen("norm", mean, self.noise_std * np.sqrt(2 - np.square(inverse).sum(axis=1)))

    def _white_values(self, observed: ArrayLike) -> Floats:
        values = as_vector(observed, "observed")
        if values.size != len(self.matrix):
            raise ValueError(
                f"observed has {values.size} values but matrix has {len(self.matrix)} rows"
            )
        return (values - self._expected) / self.noise_std

    def _image(self, observed: ArrayLike, wanted: Floats) -> tuple[Floats, Floats]:
        """For `wanted` @ the prior's standard normal inputs: its mean, and F for covariance FF'."""
        rows, values = self._white_matrix, self._white_values(observed)
        if len(rows) + len(wanted) < wanted.shape[1]:
            # Only the directions that are observed or wanted matter.
            both = triangle(np.r_[rows, wanted].T).T
            rows, wanted = both[: len(rows)], both[len(rows) :]
        found = white_fit(rows, values)
        spread = divided(wanted, found[:-1, :-1])
        return spread @ found[:-1, -1], spread

    def __repr__(self) -> str:
        return f"LinearInverse(observations={len(self.matrix)}, prior={self.prior})"


def _noise(noise_std: ArrayLike, rows: int) -> Floats:
    if type(noise_std) is float and 0 < noise_std < math.inf and rows:
        return np.full(rows, noise_std)
    if rows == 0:
        raise ValueError("matrix must have at least one row")
    return per_entry(noise_std, "noise_std", rows, positive=True)
