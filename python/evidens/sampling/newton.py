"""The Laplace approximation of a built-in likelihood, from its exact derivatives."""

import math

import numpy as np

from .._support.blas import one_blas_thread, product
from .._support.types import Floats
from .factors import cholesky, interruptible, lower_inverse
from .maps import Affine, Dense, Diagonal
from .mixture import Gaussian
from .model import Model
from .regression import Regression

#: The squared distance to the optimum, in posterior standard deviations, that counts as arrival.
ARRIVED = 1e-3
MAX_FACTORED_DIM = 2048
MAX_RANK = 256
MAX_AXES_ENTRIES = 1 << 25
#: Three-point Gauss-Hermite averages are unreliable over variances above this.
MAX_SMOOTHING = 3.0
_NODES, _WEIGHTS = np.array([[-math.sqrt(3)], [0], [math.sqrt(3)]]), np.array([1, 4, 1]) / 6


class Predictors:
    """The affine map from white coordinates to a regression's predictors."""

    def __init__(self, model: Model) -> None:
        assert model.design is not None
        assert isinstance(model.transform, Affine)
        design, transform = model.design, model.transform
        self.rows, self.dim = design.outputs, transform.inputs
        self._maps: list[Affine] = [design] if model.folded else [transform, design]
        self.shift = design.shift + (0 if model.folded else design.linear(transform.shift))
        #: The matrix, or a vector for its diagonal; None if only products with it are at hand.
        self.matrix: Floats | None = None
        if isinstance(design, Dense):
            self.matrix = design.matrix if model.folded else None
        elif isinstance(transform, Dense):
            self.matrix = design.scale[:, None] * transform.matrix
        elif isinstance(transform, Diagonal):
            self.matrix = design.scale * transform.scale

    def linear(self, rows: Floats) -> Floats:
        """The linear part, on each row."""
        for stage in self._maps:
            rows = stage.linear(rows)
        return rows

    def adjoint(self, rows: Floats) -> Floats:
        """Its transpose."""
        for stage in reversed(self._maps):
            rows = stage.adjoint(rows)
        return rows

    def variances(self, shape: Gaussian) -> Floats | None:
        """Of each predictor under `shape`; None without a matrix."""
        if self.matrix is None:
            return None
        if self.matrix.ndim == 1:
            return np.square(self.matrix * shape.factor)
        return np.square(shape.forward.adjoint(self.matrix)).sum(axis=1)


@one_blas_thread()
def fit_regression(model: Model, likelihood: Regression, rng: np.random.Generator) -> Gaussian:
    """The Gaussian at the mode, then corrected twice towards the best variational fit.

    A correction averages the derivatives over each predictor's spread. That moves the centre from
    the mode towards the mean, a gap that adds up over many skewed coordinates.
    """
    fit = _Fit(Predictors(model), likelihood, rng)
    shape = fit.settle(None)
    while fit.ceiling < min(fit.values.max(), 200):  # the prior holds the mode up there
        fit.ceiling += 6
        shape = fit.settle(shape)
    for _ in range(0 if likelihood._term == "square" else 2):
        if (variances := fit.predictors.variances(shape)) is None:
            break
        fit.spread = np.sqrt(np.minimum(variances, MAX_SMOOTHING))
        shape = fit.settle(shape)
    return shape


class _Fit:
    def __init__(self, predictors: Predictors, likelihood: Regression, rng: np.random.Generator):
        self.predictors, self.likelihood, self.rng = predictors, likelihood, rng
        self.point, self.values = np.zeros(predictors.dim), predictors.shift
        self.spread: Floats | None = None
        self.ceiling = likelihood._ceiling

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        if self.spread is None:
            return self.below_ceiling(values)
        slope, curvature = self.below_ceiling(values + _NODES * self.spread)
        return _WEIGHTS @ slope, _WEIGHTS @ curvature

    def below_ceiling(self, values: Floats) -> tuple[Floats, Floats]:
        """Derivatives, continued as a parabola where Newton's method would crawl or overflow."""
        if self.ceiling == math.inf:
            return self.likelihood._derivatives(values)
        capped = np.minimum(values, self.ceiling)
        slope, curvature = self.likelihood._derivatives(capped)
        return slope - curvature * (values - capped), curvature

    def settle(self, shape: Gaussian | None) -> Gaussian:
        """Climb and refit in turn. The dearer a refit, the longer the climb between two."""
        dim, has_matrix = self.predictors.dim, self.predictors.matrix is not None
        steps, rounds = (2 + min(dim // 16, 40), 60) if has_matrix else (60, 4)
        if shape is None and dim < 256:
            shape = self.shape()
        for _ in range(rounds):
            arrived = self.climb(shape, steps)
            shape = self.shape()
            if arrived:
                break
        assert shape is not None
        return shape

    def climb(self, shape: Gaussian | None, steps: int) -> bool:
        """Conjugate gradients (Polak-Ribiere) preconditioned by `shape`; True on arrival."""
        direction = previous = np.zeros_like(self.point)
        size = math.inf
        for _ in range(steps):
            gradient = (
                self.predictors.adjoint(self.derivatives(self.values)[0][None])[0] - self.point
            )
            scaled = shape.forward.linear(shape.forward.adjoint(gradient)) if shape else gradient
            if gradient @ scaled < ARRIVED:
                return True
            direction = scaled + max((gradient - previous) @ scaled / size, 0) * direction
            if direction @ gradient <= 0:
                direction = scaled
            previous, size = gradient, float(gradient @ scaled)
            change = self.predictors.linear(direction[None])[0]
            length = self.line_search(direction, change, float(direction @ gradient))
            self.point, self.values = self.point + length * direction, self.values + length * change
        return False

    def line_search(self, direction: Floats, change: Floats, first_slope: float) -> float:
        """Where the slope along `direction` has nearly vanished: Newton's method in a bracket."""
        along, square = self.point @ direction, direction @ direction
        low, high, length = 0.0, math.inf, 0.0
        for _ in range(60):
            slopes, curvatures = self.derivatives(self.values + length * change)
            slope = float(slopes @ change - along - length * square)
            if abs(slope) < 0.05 * first_slope:
                return length
            low, high = (length, high) if slope > 0 else (low, length)
            length += slope / float(curvatures @ change**2 + square)
            if slope < -first_slope or not low < length < high:  # far up an exponential wall
                length = (3 * low + high) / 4
        return low

    def shape(self) -> Gaussian:
        """The Gaussian whose precision is the curvature here: I + A' W A."""
        curvature, matrix = self.derivatives(self.values)[1], self.predictors.matrix
        rows, dim = self.predictors.rows, self.predictors.dim
        if matrix is not None and matrix.ndim == 1:
            return Gaussian(self.point, 1 / np.sqrt(1 + curvature * matrix**2))
        if matrix is None or min(rows, dim) > MAX_FACTORED_DIM:
            return self.low_rank(self.sketch(np.sqrt(curvature)))
        root = np.sqrt(curvature)[:, None] * matrix
        if dim > min(4 * rows, 2 * MAX_FACTORED_DIM):
            return self.low_rank(root)
        precision = product(root.T, root)
        if precision.diagonal().max() > 1e12:  # adding the prior's 1 would be lost in rounding
            return self.low_rank(root)
        precision.flat[:: dim + 1] += 1
        # In reversed order, the precision's factor inverts to a lower factor of the covariance.
        return Gaussian(self.point, lower_inverse(cholesky(precision[::-1, ::-1])).T[::-1, ::-1])

    def sketch(self, weights: Floats) -> Floats:
        """A few rows with nearly the weighted design's Gram matrix, by random projection."""
        predictors = self.predictors
        rank = min(predictors.rows, MAX_RANK, max(MAX_AXES_ENTRIES // predictors.dim, 1))
        probes = self.rng.standard_normal((rank, predictors.dim))
        basis = interruptible(np.linalg.qr, (predictors.linear(probes) * weights).T)[0].T
        return predictors.adjoint(basis * weights)

    def low_rank(self, root: Floats) -> Gaussian:
        axes, values, _ = interruptible(np.linalg.svd, root.T, full_matrices=False)
        rank = max(np.count_nonzero(values > 0.1), 1)
        return Gaussian(self.point, 1 / np.hypot(1, values[:rank]), axes[:, :rank].T)
