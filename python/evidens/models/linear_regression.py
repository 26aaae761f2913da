"""Linear regression with a normal-inverse-gamma prior."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import as_floats, finite_floats, read_only
from .._support.checks import check_count, check_positive
from .._support.randomness import as_generator
from .._support.stirling import log_gamma_ratio
from .._support.types import Floats, Numbers, Seed
from ..sampling.prior_base import normals
from .frozen import frozen
from .inputs import as_rows, as_vector, unchecked_rows, unchecked_vector
from .least_squares import evidence_terms, fit_terms, one_step
from .triangles import check_coefficients, coefficients, divided, triangle


class NormalInverseGamma:
    """The joint distribution of regression coefficients and noise variance s2.

    ``coefficients | s2 ~ N(mean, s2 * cov)`` and ``s2 ~ InverseGamma(shape, rate)``.
    """

    def __init__(self, mean: Floats, root: Floats, shape: float, rate: float) -> None:
        self.mean = read_only(mean)
        self.shape = shape
        self.rate = rate
        self._root = root  # the upper triangle R whose R'R is the inverse of cov

    @cached_property
    def _factor(self) -> Floats:
        """F with FF' = cov."""
        return divided(np.eye(self.mean.size), self._root)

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
        return frozen("invgamma", self.shape, scale=self.rate)

    def marginal(self, index: int) -> Any:
        """One coefficient's marginal, as a frozen ``scipy.stats.t``."""
        if check_count(index, "index", minimum=0) >= self.mean.size:
            raise ValueError(f"index must be below {self.mean.size}; got {index}")
        return self._student(self.mean[index], np.linalg.norm(self._factor[index]))

    def logpdf(self, x: ArrayLike) -> Floats:
        """Log density at points whose last axis holds the coefficients and then s2."""
        points, size = as_floats(x, "x"), self.mean.size
        if points.shape[-1:] != (size + 1,):
            raise ValueError(f"x must end in {size} coefficients and s2; got shape {points.shape}")
        white = (points[..., :-1] - self.mean) @ self._root.T
        rates = self.rate + np.einsum("...i,...i", white, white) / 2
        is_outside = points[..., -1] <= 0
        variance = np.where(is_outside, 1.0, points[..., -1])
        constant = np.log(self._root.diagonal()).sum() - size / 2 * math.log(2 * math.pi)
        constant += self.shape * math.log(self.rate) - math.lgamma(self.shape)
        logs = constant - rates / variance - (self.shape + 1 + size / 2) * np.log(variance)
        return np.where(is_outside, -np.inf, logs)[()]

    def rvs(self, size: int = 1, rng: Seed = None) -> Floats:
        """Draws as a (size, coefficients + 1) array, with s2 last."""
        size, generator = check_count(size, "size"), as_generator(rng)
        draws = np.empty((self.mean.size + 1, size))
        draws[-1] = self.rate / generator.standard_gamma(self.shape, size)
        noise = normals(generator, self.mean.size, size) * np.sqrt(draws[-1])
        np.add(self._factor @ noise, self.mean[:, None], out=draws[:-1])
        return draws.T

    def _student(self, centre: Any, spread: Any) -> Any:
        return frozen("t", 2 * self.shape, centre, spread * math.sqrt(self.rate / self.shape))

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
        check_coefficients(centre.size)
        root = divided(np.eye(centre.size), _upper_factor(cov, centre.size))
        self.prior = NormalInverseGamma(centre, root, shape, rate)
        self._log_volume = float(np.log(root.diagonal()).sum())
        self._prior_rows = np.pad(root, (0, 1))  # as observations (x, y) that each offset is 0
        self._is_centred = not centre.any()

    def log_evidence(self, design: ArrayLike, y: ArrayLike) -> float:
        """Log density of `y`, with the coefficients and s2 integrated out."""
        matrix, response = self._read(design, y)
        if len(matrix) < matrix.shape[1] // 2:
            squares, log_volume = evidence_terms(*self._whitened(matrix, response))
        else:
            squares, log_volume = fit_terms(self._fit(matrix, response))
            log_volume -= self._log_volume
        _check_squares(squares)
        fit = _log_student(len(matrix), squares, self.prior.shape, self.prior.rate)
        return float(fit) - log_volume

    def prequential(self, design: ArrayLike, y: ArrayLike) -> Floats:
        """Log density of each `y` given the rows before it; they sum to the log evidence."""
        stds, errors = one_step(*self._whitened(*self._read(design, y)))
        with np.errstate(over="ignore"):
            _check_squares(float(errors @ errors))
        shapes = self.prior.shape + np.arange(errors.size) / 2
        rates = self.prior.rate + np.cumsum(np.append(0.0, errors**2))[:-1] / 2
        return _log_student(1, errors**2, shapes, rates) - np.log(stds)

    def posterior(self, design: ArrayLike, y: ArrayLike) -> NormalInverseGamma:
        """The coefficients and s2 given the data."""
        matrix, response = self._read(design, y)
        found = self._fit(matrix, response)
        misfit = float(found[-1, -1])
        _check_squares(squares := misfit * misfit)
        shape, rate = self.prior.shape + len(matrix) / 2, self.prior.rate + squares / 2
        return NormalInverseGamma(
            self.prior.mean + coefficients(found), found[:-1, :-1], shape, rate
        )

    def predictive(self, design: ArrayLike, y: ArrayLike, new_design: ArrayLike) -> Any:
        """A new response at each row of `new_design`, as one frozen ``scipy.stats.t``."""
        posterior = self.posterior(design, y)
        rows = as_rows(new_design, "new_design", posterior.mean.size)
        spread = np.hypot(1, np.linalg.norm(divided(rows, posterior._root), axis=1))
        return posterior._student(rows @ posterior.mean, spread)

    def _read(self, design: ArrayLike, y: ArrayLike) -> tuple[Floats, Numbers]:
        matrix = unchecked_rows(design, "design", self.prior.mean.size)
        response = unchecked_vector(y, "y")
        if len(matrix) != response.size:
            raise ValueError(f"design has {len(matrix)} rows but y has {response.size} values")
        return matrix, response

    def _fit(self, matrix: Floats, response: Numbers) -> Floats:
        """The triangle of the coefficients' offsets from the prior mean.

        With the mean among the prior's rows instead, a tight prior would round the data away.
        """
        if not self._is_centred:
            with np.errstate(invalid="ignore"):
                response = response - matrix @ self.prior.mean
        return triangle(matrix, response, self._prior_rows)

    def _whitened(self, matrix: Floats, response: Numbers) -> tuple[Floats, Floats]:
        """The data in the model with standard normal coefficients."""
        rows = finite_floats(matrix, "design")
        return rows @ self.prior._factor, finite_floats(response, "y") - rows @ self.prior.mean

    def __repr__(self) -> str:
        return f"LinearRegression({self.prior})"


def _upper_factor(cov: ArrayLike, size: int) -> Floats:
    """The upper triangle F with FF' = cov."""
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
        return np.linalg.cholesky(matrix[::-1, ::-1])[::-1, ::-1].astype(np.float64)
    except np.linalg.LinAlgError:
        raise ValueError("cov must be positive definite, so that the prior is proper") from None


def _check_squares(squares: float) -> None:
    if not math.isfinite(squares):
        raise ValueError("y is too large: its noise variance overflows float64. Use larger units")


def _log_student(count: int, squares: Any, shape: Any, rate: Any) -> Floats:
    """Log density of `count` N(0, s2) values with this sum of squares, s2 being inverse gamma."""
    tail = (shape + count / 2) * np.log1p(squares / (2 * rate))
    return log_gamma_ratio(shape, count / 2) - count / 2 * np.log(2 * np.pi * rate) - tail
