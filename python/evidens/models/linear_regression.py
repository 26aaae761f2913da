"""Linear regression with a normal-inverse-gamma prior."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import as_floats, finite_floats, read_only
from .._support.backend import primitives
from .._support.checks import check_count, check_positive
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from .inputs import as_rows, as_vector, totals_before
from .least_squares import WhiteFit, lower_factor, narrowed
from .stirling import log_gamma_ratio


class NormalInverseGamma:
    """The joint distribution of regression coefficients and noise variance s2.

    ``coefficients | s2 ~ N(mean, s2 * cov)`` and ``s2 ~ InverseGamma(shape, rate)``.
    """

    def __init__(self, mean: Floats, factor: Floats, shape: float, rate: float) -> None:
        self.mean = read_only(mean)
        self.shape = shape
        self.rate = rate
        self._factor = factor

    @property
    def cov(self) -> Floats:
        """Covariance of the coefficients at s2 = 1."""
        return self._factor @ self._factor.T

    @property
    def coefficients(self) -> Any:
        """Every coefficient's marginal, as one frozen ``scipy.stats.t`` with vector parameters."""
        return self._student(self.mean, np.linalg.norm(self._factor, axis=1))

    @property
    def noise_variance(self) -> Any:
        """The marginal of s2, as a frozen ``scipy.stats.invgamma``."""
        from scipy import stats

        return stats.invgamma(self.shape, scale=self.rate)

    def marginal(self, index: int) -> Any:
        """One coefficient's marginal, as a frozen ``scipy.stats.t``."""
        if check_count(index, "index", minimum=0) >= self.mean.size:
            raise ValueError(f"index must be below {self.mean.size}; got {index}")
        return self._student(self.mean[index], np.linalg.norm(self._factor[index]))

    def logpdf(self, x: ArrayLike) -> Floats:
        """Log density at points whose last axis holds the coefficients and then s2."""
        from scipy.linalg import solve_triangular

        points, size = as_floats(x, "x"), self.mean.size
        if points.shape[-1:] != (size + 1,):
            raise ValueError(f"x must end in {size} coefficients and s2; got shape {points.shape}")
        offsets = (points[..., :-1] - self.mean).reshape(-1, size)
        white = solve_triangular(self._factor, offsets.T, lower=True)
        squares = np.square(white).sum(axis=0).reshape(points.shape[:-1])
        variance = np.where(points[..., -1] > 0, points[..., -1], 1.0)
        normal = -(squares / variance + size * np.log(2 * np.pi * variance)) / 2
        normal -= np.log(self._factor.diagonal()).sum()
        return normal + self.noise_variance.logpdf(points[..., -1])

    def rvs(self, size: int = 1, rng: Seed = None) -> Floats:
        """Draws as a (size, coefficients + 1) array, with s2 last."""
        size, generator = check_count(size, "size"), as_generator(rng)
        variance = self.rate / generator.standard_gamma(self.shape, (size, 1))
        noise = generator.standard_normal((size, self.mean.size)) @ self._factor.T
        return np.c_[self.mean + np.sqrt(variance) * noise, variance]

    def _student(self, centre: Any, spread: Any) -> Any:
        from scipy import stats

        return stats.t(2 * self.shape, centre, spread * math.sqrt(self.rate / self.shape))

    def __repr__(self) -> str:
        mean = np.array2string(self.mean, precision=4, threshold=8, separator=", ")
        return f"NormalInverseGamma(mean={mean}, shape={self.shape:g}, rate={self.rate:g})"


class LinearRegression:
    """The model ``y = design @ coefficients + N(0, s2)`` with its conjugate prior.

    ``coefficients | s2 ~ N(mean, s2 * cov)`` and ``s2 ~ InverseGamma(shape, rate)``. No intercept
    is added: put a column of ones in the design for one.

    Args:
        mean: Prior mean of the coefficients.
        cov: Their prior covariance at s2 = 1: a positive definite matrix, its diagonal, or one
            number for the whole diagonal.
        shape: Shape of the prior on s2, above 0.
        rate: Its rate (SciPy's ``scale``), above 0.

    Attributes:
        prior: The prior, as a `NormalInverseGamma`.
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike, shape: float, rate: float) -> None:
        centre = as_vector(mean, "mean")
        shape, rate = check_positive(shape, "shape"), check_positive(rate, "rate")
        self.prior = NormalInverseGamma(centre, _cholesky(cov, centre.size), shape, rate)

    def log_evidence(self, design: ArrayLike, y: ArrayLike) -> float:
        """Log density of `y`, with the coefficients and s2 integrated out."""
        rows = narrowed(self._white_rows(design, y))
        fit = WhiteFit.of(rows)
        log_density = _log_student(len(rows), fit.misfit**2, self.prior.shape, self.prior.rate)
        return float(log_density) - fit.log_volume

    def prequential(self, design: ArrayLike, y: ArrayLike) -> Floats:
        """Log density of each `y` given the rows before it; they sum to the log evidence."""
        stds, errors = primitives("models").innovations(narrowed(self._white_rows(design, y)))
        shapes = self.prior.shape + np.arange(errors.size) / 2
        rates = self.prior.rate + totals_before(errors**2) / 2
        return _log_student(1, errors**2, shapes, rates) - np.log(stds)

    def posterior(self, design: ArrayLike, y: ArrayLike) -> NormalInverseGamma:
        """The coefficients and s2 given the data."""
        rows = self._white_rows(design, y)
        fit = WhiteFit.of(rows)
        shift, spread = fit.image(self.prior._factor)
        shape, rate = self.prior.shape + len(rows) / 2, self.prior.rate + fit.misfit**2 / 2
        return NormalInverseGamma(self.prior.mean + shift, lower_factor(spread), shape, rate)

    def predictive(self, design: ArrayLike, y: ArrayLike, new_design: ArrayLike) -> Any:
        """A new response at each row of `new_design`, as one frozen ``scipy.stats.t``."""
        posterior = self.posterior(design, y)
        rows = as_rows(new_design, "new_design", posterior.mean.size)
        spread = np.hypot(1, np.linalg.norm(rows @ posterior._factor, axis=1))
        return posterior._student(rows @ posterior.mean, spread)

    def _white_rows(self, design: ArrayLike, y: ArrayLike) -> Floats:
        matrix, response = as_rows(design, "design", self.prior.mean.size), as_vector(y, "y")
        if len(matrix) != response.size:
            raise ValueError(f"design has {len(matrix)} rows but y has {response.size} values")
        rows = matrix @ np.c_[self.prior._factor, -self.prior.mean]
        rows[:, -1] += response
        return rows

    def __repr__(self) -> str:
        return f"LinearRegression({self.prior})"


def _cholesky(cov: ArrayLike, size: int) -> Floats:
    matrix = finite_floats(cov, "cov")
    if size == 0 or matrix.shape not in ((), (size,), (size, size)):
        raise ValueError(
            f"cov must have a row and a column for each of mean's {size} entries (at least one); "
            f"got shape {matrix.shape}"
        )
    if matrix.ndim < 2:
        matrix = matrix * np.eye(size)
    scales = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(scales, scales)).any():
        raise ValueError("cov must be symmetric")
    try:
        return np.linalg.cholesky(matrix).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        raise ValueError("cov must be positive definite, so that the prior is proper") from None


def _log_student(count: int, squares: Any, shape: Any, rate: Any) -> Floats:
    """Log density of `count` N(0, s2) values with this sum of squares, s2 being inverse gamma."""
    tail = (shape + count / 2) * np.log1p(squares / (2 * rate))
    return log_gamma_ratio(shape, count / 2) - count / 2 * np.log(2 * np.pi * rate) - tail
