"""The distributions that pCN moves about: Gaussians in white coordinates, and their mixtures."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._support.arrays import finite_floats
from .._support.blas import one_blas_thread
from .._support.large_arrays import slices
from .._support.types import Floats
from .factors import cholesky, interruptible, lower_inverse
from .maps import Affine, Backed, Dense, Diagonal, Stretch
from .prior_base import normals

#: Shares of a shape's weight that go to ever wider copies of it.
TAIL_SHARES = (0.05, 0.02, 0.007, 0.003)
#: The prior's weight bounds posterior / mixture wherever the likelihood is bounded.
PRIOR_SHARE = 0.02
#: Blocks of coordinates are multiples of this long.
BLOCK_UNIT = 8


def log_prior(white: Floats) -> Floats:
    """The log density of N(0, I) at each row."""
    return -0.5 * (np.einsum("ij,ij->i", white, white) + white.shape[1] * math.log(2 * math.pi))


class Gaussian:
    """A normal distribution, as a map from N(0, I) and back.

    `factor` is a lower triangle or a vector of standard deviations. With `axes`, it holds the
    standard deviations along those orthonormal rows, and other directions keep the prior's.
    """

    forward: Affine
    inverse: Affine

    @one_blas_thread()
    def __init__(self, mean: Floats, factor: Floats, axes: Floats | None = None) -> None:
        self.mean, self.factor = mean, np.ascontiguousarray(factor)
        self.axes = None if axes is None else np.ascontiguousarray(axes)
        if self.axes is not None:
            self.forward = Stretch(self.axes, factor, np.zeros_like(mean), mean)
            self.inverse = Stretch(self.axes, 1 / factor, mean, np.zeros_like(mean))
        elif factor.ndim == 1:
            self.forward = Diagonal(mean, factor)
            self.inverse = Diagonal(-mean / factor, 1 / factor)
        else:
            inverse = lower_inverse(self.factor)
            self.forward, self.inverse = Dense(mean, self.factor), Dense(-inverse @ mean, inverse)
        scales = factor if factor.ndim == 1 else factor.diagonal()
        #: Half the log determinant of the covariance.
        self.log_det = float(np.log(scales).sum())
        self.narrowest = float(scales.min())

    @classmethod
    def prior(cls, dim: int) -> Self:
        """N(0, I)."""
        return cls(np.zeros(dim), np.ones(dim))

    @classmethod
    @one_blas_thread()
    def from_covariance(cls, mean: Floats, covariance: Floats) -> Self:
        """Raises LinAlgError unless the covariance is positive definite."""
        return cls(mean, cholesky(covariance))

    @classmethod
    @one_blas_thread()
    def from_root(cls, mean: Floats, root: Floats) -> Self:
        """The Gaussian with covariance root @ root.T, without squaring its condition number."""
        upper = interruptible(np.linalg.qr, root.T, mode="r")
        return cls(mean, upper.T * np.sign(upper.diagonal()))

    def logpdf(self, white: Floats) -> Floats:
        """The log density at each row."""
        return log_prior(self.inverse(white)) - self.log_det


class Mixture(Backed):
    """A mixture of Gaussian shapes, made safe by heavy tails and by a share of the prior.

    With `heavy_tails`, each shape comes with copies whose extra variance grows fourfold, starting
    from the spread of a chi-squared in this dimension. Unlike a Student-t, that wastes no more
    proposals in a thousand dimensions than in one.

    `sweep` is for a regression about one dense shape: the matrix from the shape's frame to the
    predictors, and a number of coordinates. Proposals are then accepted in blocks of that many.
    """

    #: False if the posterior is known to have more modes than the shapes cover.
    complete = True

    def __init__(
        self,
        shapes: Sequence[Gaussian],
        weights: Any = None,
        *,
        heavy_tails: bool = True,
        prior_share: float = PRIOR_SHARE,
        dim: int | None = None,
        sweep: tuple[Floats, int] | None = None,
    ) -> None:
        self.shapes, self.heavy_tails, self.prior_share = tuple(shapes), heavy_tails, prior_share
        self.dim = dim or len(shapes[0].mean)
        self._given = np.ones(len(shapes)) if weights is None else np.array(weights, float)
        self.weights = self._given / self._given.sum()
        #: (frame, scale, weight, log of weight over determinant); frame 0 is the prior's.
        self._components = [
            (frame, scale, weight, math.log(weight) - self.dim * math.log(scale) - shape.log_det)
            for frame, shape in enumerate(shapes, start=1)
            for scale, share in self._scales(shape)
            if (weight := share * (1 - prior_share) * float(self.weights[frame - 1])) > 0
        ]
        if prior_share > 0:
            self._components.append((0, 1.0, prior_share, math.log(prior_share)))
        self._sweep = sweep
        self.blocks = _cut(shapes[0].factor, *sweep) if sweep else []
        #: Accept-or-reject decisions in one step.
        self.decisions = max(1, len(self.blocks))

    @classmethod
    def prior(cls, dim: int) -> Self:
        """N(0, I) alone, about which the step is textbook pCN."""
        return cls((), prior_share=1.0, dim=dim)

    @property
    def main_shape(self) -> Gaussian:
        """The heaviest one; the prior if there are none."""
        return self.shapes[self.weights.argmax()] if self.shapes else Gaussian.prior(self.dim)

    def _scales(self, shape: Gaussian) -> list[tuple[float, float]]:
        tails = [
            (scale, share)
            for rung, share in enumerate(TAIL_SHARES if self.heavy_tails else ())
            # A copy much wider than the prior in every direction would cover nothing new.
            if (scale := math.sqrt(1 + 4**rung * math.sqrt(8 / self.dim))) * shape.narrowest < 2
        ]
        return [(1.0, 1 - sum(share for _, share in tails)), *tails]

    def _build(self, backend: Any) -> Any:
        maps = [(shape.forward.core, shape.inverse.core) for shape in self.shapes]
        blocks = [(white.core, predictors.core) for white, predictors in self.blocks]
        return backend.Mixture(maps, self._components, blocks)

    def blend(self, other: "Mixture", share: float) -> "Mixture":
        """This mixture with `share` of its weight given to the shapes of `other`."""
        weights = np.r_[(1 - share) * self.weights, share * other.weights]
        blended = Mixture(self.shapes + other.shapes, weights) if len(weights) else self
        blended.complete = self.complete and other.complete
        return blended

    def frames(self, white: Floats) -> Floats:
        """(row, frame, dim): each row, and then its preimage under each shape."""
        frames = np.concatenate([white, *(shape.inverse(white) for shape in self.shapes)], axis=1)
        return frames.reshape(len(white), -1, self.dim)

    def logpdf(self, white: Floats) -> Floats:
        """The normalised log density at each row."""
        frames = [white, *(shape.inverse(white) for shape in self.shapes)]
        squares = [np.einsum("ij,ij->i", frame, frame) for frame in frames]
        parts = np.array([h - squares[f] / (2 * s**2) for f, s, _, h in self._components])
        largest = parts.max(axis=0)
        total = np.exp(np.maximum(parts - largest, -50)).sum(axis=0)
        return largest + np.log(total) - self.dim / 2 * math.log(2 * math.pi)

    def log_weights(self, white: Floats, log_likelihood: Floats) -> Floats:
        """The log of prior x likelihood / mixture at each row."""
        return log_likelihood + log_prior(white) - self.logpdf(white)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Independent draws, one a row."""
        if not self.shapes:
            return normals(rng, size, self.dim)
        frames, scales, weights, _ = np.array(self._components).T
        chosen = weights.cumsum()[:-1].searchsorted(rng.random(size))
        points = normals(rng, size, self.dim) * scales[chosen, None]
        for frame, shape in enumerate(self.shapes, start=1):
            rows = frames[chosen] == frame
            points[rows] = shape.forward(points[rows])
        return points

    def state(self) -> dict[str, Any]:
        """Entries for a saved file."""
        state: dict[str, Any]
        state = {"weights": self._given, "tails": self.heavy_tails, "share": self.prior_share}
        state["complete"] = bool(self.complete)
        state["response"], state["block_size"] = self._sweep or (None, None)
        for k, shape in enumerate(self.shapes):
            state |= {f"mean_{k}": shape.mean, f"factor_{k}": shape.factor, f"axes_{k}": shape.axes}
        return {f"mixture_{name}": value for name, value in state.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any], dim: int) -> Self:
        """The mixture among a saved file's entries."""

        def array(name: str) -> Any:
            value = state[f"mixture_{name}"]
            return None if value is None else finite_floats(value, name)

        weights = array("weights")
        shapes = [
            Gaussian(array(f"mean_{k}"), array(f"factor_{k}"), array(f"axes_{k}"))
            for k in range(len(weights))
        ]
        tails, share = state["mixture_tails"], state["mixture_share"]
        sweep = (size := state["mixture_block_size"]) and (array("response"), size)
        mixture = cls(shapes, weights, heavy_tails=tails, prior_share=share, dim=dim, sweep=sweep)
        mixture.complete = bool(state.get("mixture_complete", True))
        return mixture


def _cut(factor: Floats, response: Floats, size: int) -> list[tuple[Dense, ...]]:
    """The linear maps of each `size` columns of the two matrices."""
    return [
        tuple(Dense(np.zeros(len(m)), m[:, columns]) for m in (factor, response))
        for columns in slices(len(factor), size)
    ]
