"""The linear inverse problem with Gaussian noise and a Gaussian prior."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.types import Floats
from ..sampling.prior_base import NormalPrior, per_entry
from .frozen import frozen
from .inputs import as_rows, as_vector
from .least_squares import WhiteFit, evidence_terms, one_step
from .triangles import check_coefficients, lower_factor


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
        self._log_scales = np.log(self.noise_std) + math.log(2 * math.pi) / 2

    def log_evidence(self, observed: ArrayLike) -> float:
        """Log density of the observations, with the unknowns integrated out."""
        squares, log_volume = evidence_terms(self._white_matrix, self._white_values(observed))
        return -squares / 2 - log_volume - float(self._log_scales.sum())

    def prequential(self, observed: ArrayLike) -> Floats:
        """Log density of each observation given those before it; they sum to the log evidence."""
        stds, errors = one_step(self._white_matrix, self._white_values(observed))
        return -(errors**2) / 2 - np.log(stds) - self._log_scales

    def posterior(self, observed: ArrayLike) -> Any:
        """The unknowns given the data, as a frozen ``scipy.stats.multivariate_normal``.

        Its ``mean`` is also the most probable point, and ``cov`` is the covariance.
        """
        from scipy import stats

        check_coefficients(self.prior.dim)
        shift, spread = self._image(observed, self.prior.transform.adjoint(np.eye(self.prior.dim)))
        mean = self.prior.mean + shift
        if spread.shape[1] >= mean.size and (lower := lower_factor(spread)).diagonal().all():
            return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(lower))
        return stats.multivariate_normal(mean, spread @ spread.T, allow_singular=True)

    def predictive(
        self, observed: ArrayLike, matrix: ArrayLike | None = None, noise_std: Any = None
    ) -> Any:
        """A new observation for each row of `matrix`, as one frozen ``scipy.stats.norm``.

        By default `matrix` and `noise_std` are the model's own, so the experiment is repeated.
        """
        if matrix is None:
            expected, wanted = self._expected, self._white_matrix * self.noise_std[:, None]
        else:
            rows = as_rows(matrix, "matrix", self.prior.dim)
            expected, wanted = rows @ self.prior.mean, self.prior.transform.adjoint(rows)
        if noise_std is None:
            if matrix is not None and np.ptp(self.noise_std) > 0:
                raise ValueError("noise_std differs between rows, so give it for the new matrix")
            noise_std = self.noise_std if matrix is None else self.noise_std[0]
        noise = _noise(noise_std, len(wanted))
        shift, spread = self._image(observed, wanted)
        ratios = np.linalg.norm(spread / noise[:, None], axis=1)
        return frozen("norm", expected + shift, noise * np.hypot(ratios, 1))

    def _white_values(self, observed: ArrayLike) -> Floats:
        values = as_vector(observed, "observed")
        if values.size != len(self.matrix):
            raise ValueError(
                f"observed has {values.size} values but matrix has {len(self.matrix)} rows"
            )
        return (values - self._expected) / self.noise_std

    def _image(self, observed: ArrayLike, wanted: Floats) -> tuple[Floats, Floats]:
        """`WhiteFit.image` of `wanted`, which acts on the prior's standard normal inputs."""
        rows, values = self._white_matrix, self._white_values(observed)
        if len(rows) + len(wanted) < wanted.shape[1]:
            # Only the directions that are observed or wanted matter.
            both = lower_factor(np.r_[rows, wanted])
            rows, wanted = both[: len(rows)], both[len(rows) :]
        return WhiteFit.of(rows, values).image(wanted)

    def __repr__(self) -> str:
        return f"LinearInverse(observations={len(self.matrix)}, prior={self.prior})"


def _noise(noise_std: ArrayLike, rows: int) -> Floats:
    noise = per_entry(noise_std, "noise_std", rows)
    if rows == 0 or noise.min() <= 0:
        raise ValueError("noise_std must be positive, and matrix must have at least one row")
    return noise
