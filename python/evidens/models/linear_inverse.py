"""The linear inverse problem with Gaussian noise and a Gaussian prior."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.backend import primitives
from .._support.types import Floats
from ..sampling.prior_base import NormalPrior, per_entry
from .inputs import as_rows, as_vector
from .least_squares import WhiteFit, check_coefficients, lower_factor, narrowed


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

    def log_evidence(self, observed: ArrayLike) -> float:
        """Log density of the observations, with the unknowns integrated out."""
        fit = WhiteFit.of(narrowed(self._white_rows(observed)))
        constant = np.log(math.sqrt(2 * math.pi) * self.noise_std).sum()
        return float(-(fit.misfit**2) / 2 - fit.log_volume - constant)

    def prequential(self, observed: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        stds, errors = primitives("models").innovations(narrowed(self._white_rows(observed)))
        return -(errors**2) / 2 - np.log(math.sqrt(2 * math.pi) * stds * self.noise_std)

    def posterior(self, observed: ArrayLike) -> Any:
        """The unknowns given the data, as a frozen ``scipy.stats.multivariate_normal``.

        Its ``mean`` is also the most probable point, and ``cov`` is the covariance.
        """
        from scipy import stats

        check_coefficients(self.prior.dim)
        mean, spread = self._image(observed, np.eye(self.prior.dim))
        if spread.shape[1] >= mean.size and (lower := lower_factor(spread)).diagonal().all():
            return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(lower))
        return stats.multivariate_normal(mean, spread @ spread.T, allow_singular=True)

    def predictive(
        self, observed: ArrayLike, matrix: ArrayLike | None = None, noise_std: Any = None
    ) -> Any:
        """A new observation for each row of `matrix`, as one frozen ``scipy.stats.norm``.

        By default `matrix` and `noise_std` are the model's own, so the experiment is repeated.
        """
        from scipy import stats

        rows = self.matrix if matrix is None else as_rows(matrix, "matrix", self.prior.dim)
        if noise_std is None:
            if matrix is not None and np.ptp(self.noise_std) > 0:
                raise ValueError("noise_std differs between rows, so give it for the new matrix")
            noise_std = self.noise_std if matrix is None else self.noise_std[0]
        mean, spread = self._image(observed, rows)
        noise = _noise(noise_std, len(rows))
        return stats.norm(mean, np.hypot(np.linalg.norm(spread, axis=1), noise))

    def _white_rows(self, observed: ArrayLike) -> Floats:
        values = as_vector(observed, "observed")
        if values.size != len(self.matrix):
            raise ValueError(
                f"observed has {values.size} values but matrix has {len(self.matrix)} rows"
            )
        return np.c_[self._white_matrix, (values - self.matrix @ self.prior.mean) / self.noise_std]

    def _image(self, observed: ArrayLike, matrix: Floats) -> tuple[Floats, Floats]:
        """The posterior mean of `matrix` @ unknowns, and a factor F of its covariance FF'."""
        rows, wanted = self._white_rows(observed), self.prior.transform.adjoint(matrix)
        if len(rows) + len(wanted) < wanted.shape[1]:
            # Only the directions that are observed or wanted matter.
            both = lower_factor(np.r_[rows[:, :-1], wanted])
            rows, wanted = np.c_[both[: len(rows)], rows[:, -1]], both[len(rows) :]
        shift, spread = WhiteFit.of(rows).image(wanted)
        return matrix @ self.prior.mean + shift, spread

    def __repr__(self) -> str:
        return f"LinearInverse(observations={len(self.matrix)}, prior={self.prior})"


def _noise(noise_std: ArrayLike, rows: int) -> Floats:
    noise = per_entry(noise_std, "noise_std", rows)
    if rows == 0 or noise.min() <= 0:
        raise ValueError("noise_std must be positive, and matrix must have at least one row")
    return noise
