"""Laplace approximations of a posterior: whole, or reduced where a Hessian would cost too much."""

import numpy as np

from .._support.blas import one_blas_thread
from .._support.large_arrays import slices
from .._support.types import Floats
from .factors import interruptible
from .maps import Affine, Dense, Diagonal
from .mixture import Gaussian, Mixture
from .modes import LENGTHS, STEP, find_modes, log_height
from .newton import fit_regression
from .target import Target

#: A Hessian by finite differences costs dim^2 evaluations.
MAX_DIFFERENCED_DIM, MAX_SEPARABLE_DIM = 160, 4096
#: Most numbers in one batch of trial points.
BATCH_VALUES = 1 << 21


def laplace(
    target: Target, rng: np.random.Generator, hints: Floats | None = None
) -> Mixture | None:
    """A Gaussian at each mode found. None if there is no possible start, or too many dimensions.

    `hints` are white points to climb from, besides draws from the prior.
    """
    regression = target.regression
    if regression is not None and (target.log_concave or target.dim > MAX_DIFFERENCED_DIM):
        shape = fit_regression(target.model, regression, rng)
        if regression._term == "square":  # a Gaussian posterior has no tails to guard against
            return Mixture([shape], heavy_tails=False, prior_share=0.0)
        return Mixture([shape])
    return find_modes(target, rng, hints) if target.dim <= MAX_DIFFERENCED_DIM else None


def reduced_laplace(target: Target, rng: np.random.Generator, budget: float) -> Mixture | None:
    """A fit of low rank under a correlated prior, and a diagonal one under an independent prior.

    None if one Hessian of that kind would take more than `budget` evaluations.
    """
    transform = target.prior.transform
    if isinstance(transform, Affine) and not isinstance(transform, Diagonal):
        rank = 128 if target.dim <= 4096 else 64 if target.dim <= 32768 else 32
        return _Subspace(target, transform, rank, rng).fit(rng) if rank**2 <= budget else None
    return _separable(target) if target.dim <= min(MAX_SEPARABLE_DIM, budget / 2) else None


class _Subspace:
    """The posterior along the prior's widest directions, which are what smooth data inform."""

    def __init__(self, target: Target, transform: Affine, rank: int, rng: np.random.Generator):
        with one_blas_thread():
            images = transform.linear(rng.standard_normal((rank, target.dim)))
            basis = interruptible(np.linalg.qr, images.T)[0].T
            axes = interruptible(np.linalg.qr, transform.adjoint(basis).T)[0]
        self._embed = Dense(np.zeros(target.dim), axes)
        self._target, self.dim, self.calls = target, self._embed.inputs, 0

    def log_likelihood(self, white: Floats) -> Floats:
        self.calls += len(white)
        pieces = slices(len(white), max(BATCH_VALUES // self._target.dim, 1))
        return np.concatenate([self._target.log_likelihood(self._embed(white[p])) for p in pieces])

    def fit(self, rng: np.random.Generator) -> Mixture | None:
        if (found := find_modes(self, rng, None)) is None:
            return None
        widened = Mixture([self._widen(shape) for shape in found.shapes], found.weights)
        widened.complete = found.complete
        return widened

    @one_blas_thread()
    def _widen(self, shape: Gaussian) -> Gaussian:
        axes, widths, _ = np.linalg.svd(shape.factor)
        informed = np.abs(np.log(widths)) >= min(0.02, np.abs(np.log(widths)).max())
        axes = self._embed.linear(axes.T[informed])
        return Gaussian(self._embed.linear(shape.mean), widths[informed], axes)


def _separable(target: Target) -> Mixture | None:
    """Newton's method with the diagonal of the Hessian."""
    point, widths = np.zeros(target.dim), np.ones(target.dim)
    height = log_height(target, point[None])[0]
    for _ in range(15):
        above, below = (_along_axes(target, point, side * STEP * widths) for side in (1, -1))
        if not np.abs([above, below]).max() + abs(height) < 1e100:
            return None
        bends = np.clip((2 * height - above - below) / STEP**2, 1e-2, 1e8)
        trials = point + LENGTHS[:, None] * widths * (above - below) / (2 * STEP * bends)
        heights = log_height(target, trials)
        if (gain := heights.max() - height) > 0:
            point, height = trials[heights.argmax()], heights.max()
        widths, before = np.minimum(widths / np.sqrt(bends), 2), widths
        if gain < 0.1 and np.abs(np.log(widths / before)).max() < 0.2:
            break
    return Mixture([Gaussian(point, widths)])


def _along_axes(target: Target, point: Floats, offsets: Floats) -> Floats:
    """The log density with each coordinate in turn moved by its offset."""
    dim, rows = len(point), BATCH_VALUES // len(point)
    pieces = (point + np.eye(min(rows, dim - k), dim, k) * offsets for k in range(0, dim, rows))
    return np.concatenate([log_height(target, piece) for piece in pieces])
