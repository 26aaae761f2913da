"""Finding the modes of any posterior, and the curvature at each, by finite differences.

Differences are taken over a fraction of the posterior's own spread, not over a tiny step, so that
float32 likelihoods and kinks do no harm.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from .._support.blas import one_blas_thread
from .._support.large_arrays import slices
from .._support.log_weights import relative_weights
from .._support.types import Floats
from .mixture import Gaussian, Mixture, log_prior

#: The difference step, in standard deviations.
STEP = 0.5
#: A hill of unknown width is first measured on a scale this many times below a known one's.
FOOTHOLD = 128
SCREENED = 1024
STARTS = 24
MAX_MODES = 48
#: Modes with under this share of the heaviest one's mass are dropped, or do not prolong the search.
NEGLIGIBLE, MINOR = 1e-6, 1e-2
#: No new climb starts once the search has cost this many points plus this many Hessians.
BUDGET_POINTS, BUDGET_HESSIANS = 30_000, 8
#: Multiples of a step that a line search tries.
LENGTHS = np.array([4, 2, 1, 1 / 2, 1 / 4, 1 / 16, 1 / 64, 1 / 512])


class Posterior(Protocol):
    """What the search needs of a `Target`."""

    dim: int
    calls: int

    def log_likelihood(self, white: Floats) -> Floats: ...


@dataclass(frozen=True)
class Mode:
    """A local maximum: its Gaussian, and the log posterior density there up to a constant."""

    shape: Gaussian
    height: float

    @property
    def log_mass(self) -> float:
        """Laplace's estimate, up to a constant."""
        return self.height + self.shape.log_det

    def predict(self, white: Floats) -> Floats:
        """What that log density would be at each row if the posterior were this Gaussian."""
        return self.height - 0.5 * np.square(self.shape.inverse(white)).sum(axis=1)


def find_modes(target: Posterior, rng: np.random.Generator, hints: Floats | None) -> Mixture | None:
    """A Gaussian at each mode reached from `hints` and the prior; None if no start is possible.

    If a limit ends the search while weighty modes still turn up, the result's `complete` is False.
    """
    modes, complete = climb_from_prior(target, rng, hints)
    if not modes:
        return None
    masses = _masses(modes)
    kept = np.flatnonzero(masses > NEGLIGIBLE)
    # The masses are only estimates, so even them out a little.
    mixture = Mixture([modes[k].shape for k in kept], masses[kept] + 0.02)
    mixture.complete = complete
    return mixture


def climb_from_prior(
    target: Posterior, rng: np.random.Generator, hints: Floats | None
) -> tuple[list[Mode], bool]:
    """The modes above `hints` and above prior draws, and whether those seem to be all.

    Starts alternate between draws at random and the best draws that known modes do not explain,
    which is how a narrow mode beside a broad one is found. They go on for as long as weighty new
    modes turn up.
    """
    hints = np.empty((0, target.dim)) if hints is None else np.unique(hints, axis=0)[:STARTS]
    points = np.vstack([hints, rng.standard_normal((SCREENED, target.dim))])
    heights = log_height(target, points)
    unused = np.isfinite(heights)
    explained = np.full(len(points), -np.inf)
    budget = _budget(target)
    modes: list[Mode] = []
    turn = last_found = 0
    while turn < len(hints) + max(STARTS, 3 * last_found) and unused.any():
        if target.calls > budget or len(modes) == MAX_MODES:
            break
        surprising = unused & (heights > explained + 1)
        by_height = turn >= len(hints) and turn % 2 == 0 and surprising.any()
        start = np.where(surprising, heights, -np.inf).argmax() if by_height else unused.argmax()
        unused[start] = False
        if mode := _ascend(target, points[start], heights[start], modes):
            modes.append(mode)
            explained = np.logaddexp(explained, mode.predict(points))
            if _masses(modes)[-1] > MINOR:
                last_found = turn
        turn += 1
    return modes, turn >= 1.5 * last_found or int(np.sum(_masses(modes) > MINOR)) < 4


def climb_from_feet(target: Posterior, feet: Floats, known: list[Mode]) -> list[Mode]:
    """`known` and the modes above `feet`, which lie on other hills that may be far narrower.

    The feet are taken in order, until `STARTS` climbs in a row have found nothing weighty.
    """
    modes, budget, failures = list(known), _budget(target), 0
    heights = log_height(target, feet)
    predicted = [mode.predict(feet) for mode in modes]
    for row, (point, height) in enumerate(zip(feet, heights, strict=True)):
        if failures == STARTS or target.calls > budget or len(modes) == len(known) + MAX_MODES:
            break
        expected = np.array([values[row] for values in predicted])
        if (np.abs(expected - height) < 1).any():
            continue
        near = [modes[k] for k in expected.argsort()[-4:]]
        # Differences or a first step on the known scale would leave a narrow hill.
        root = (near[-1].shape.factor if near else np.eye(target.dim)) / FOOTHOLD
        if (hessian := _hessian(target, point, height, root)) is not None:
            root = _rescale(root, hessian)[0]
        mode = settle(target, *_climb(target, point, height, root, near), root, near)
        failures += 1
        if mode and not _is_known(mode.shape.mean, mode.height, modes):
            modes.append(mode)
            predicted.append(mode.predict(feet))
            failures = 0 if _masses(modes)[-1] > MINOR else failures
    return modes


def _budget(target: Posterior) -> int:
    return target.calls + BUDGET_POINTS + BUDGET_HESSIANS * target.dim**2


def _nearest(point: Floats, modes: list[Mode]) -> Mode:
    return max(modes, key=lambda mode: mode.predict(point[None])[0])


def _masses(modes: list[Mode]) -> Floats:
    return relative_weights(np.array([mode.log_mass for mode in modes]))


def log_height(target: Posterior, white: Floats) -> Floats:
    """The log posterior density at each row, up to a constant."""
    heights = target.log_likelihood(white) + log_prior(white)
    return np.where(heights > -1e200, heights, -np.inf)  # stand-ins for -inf would overflow


def _is_known(point: Floats, height: float, modes: list[Mode]) -> bool:
    """Whether a climb has come to the top of a known mode."""
    return any(
        abs(mode.predict(point[None])[0] - height) < 1 and mode.height - height < 1
        for mode in modes
    )


def _joins(target: Posterior, point: Floats, height: float, modes: list[Mode]) -> bool:
    """Whether the point lies on a known mode's hill: at its top, or with no valley between."""
    if not modes or _is_known(point, height, modes):
        return bool(modes)
    nearest = _nearest(point, modes)
    if height > nearest.height + 1:
        return False
    shares = np.array([0.003, 0.02, 0.08, 0.2, 0.35, 0.5, 0.7, 0.9])
    path = log_height(target, point + shares[:, None] * (nearest.shape.mean - point))
    return bool(path.min() > min(height, nearest.height) - 0.1)


def _ascend(target: Posterior, point: Floats, height: float, known: list[Mode]) -> Mode | None:
    """The mode above `point`, unless it is known. A known shape spares the first Hessian."""
    root = np.eye(target.dim)
    if known:
        root = _nearest(point, known).shape.factor
        point, height = _climb(target, point, height, root, known)
    return settle(target, point, height, root, known)


def settle(
    target: Posterior, point: Floats, height: float, root: Floats, known: list[Mode]
) -> Mode | None:
    """Hessians and climbs in turn, until neither changes anything; None at a known mode."""
    fitted = np.eye(target.dim)
    for _ in range(12):
        if _joins(target, point, height, known):
            return None
        hessian = _hessian(target, point, height, root)
        if hessian is None:  # an impossible region is within reach
            root = root / 4
            continue
        fitted, change = _rescale(root, hessian)
        root, before = fitted, height
        point, height = _climb(target, point, height, root, known)
        if change < 1.5 and height - before < 0.1:
            break
    if _joins(target, point, height, known):
        return None
    return Mode(Gaussian.from_root(point, fitted), height)


def _both_ways(heights: Callable[[Floats], Floats], point: Floats, offsets: Floats) -> Floats:
    return heights(np.vstack([point + offsets, point - offsets])).reshape(2, -1)


def _hessian(target: Posterior, point: Floats, height: float, root: Floats) -> Floats | None:
    return curvature(partial(log_height, target), point, height, root.T, STEP)


def curvature(
    heights: Callable[[Floats], Floats], point: Floats, height: float, axes: Floats, step: float
) -> Floats | None:
    """Minus the second derivatives along the n rows of `axes`, from n (n + 1) points.

    None if any of those is impossible.
    """
    axes = step * axes
    bends = 2 * height - _both_ways(heights, point, axes).sum(axis=0)
    if not np.isfinite(bends).all():
        return None
    hessian = np.diag(bends)
    rows, columns = np.tril_indices(len(axes), -1)
    for piece in slices(len(rows), 2048):
        i, j = rows[piece], columns[piece]
        joint = 2 * height - _both_ways(heights, point, axes[i] + axes[j]).sum(axis=0)
        hessian[i, j] = hessian[j, i] = (joint - bends[i] - bends[j]) / 2
    return hessian / step**2 if np.abs(hessian).max() < 1e250 else None


@one_blas_thread()
def _rescale(root: Floats, hessian: Floats) -> tuple[Floats, float]:
    """A root of the inverse Hessian, no wider than twice the prior, and the largest change."""
    values, vectors = np.linalg.eigh(hessian)
    stretch = 1 / np.sqrt(np.clip(np.abs(values), 1e-2, 1e8))
    axes, widths, _ = np.linalg.svd(root @ vectors * stretch)
    fitted = axes * np.clip(widths, 1e-13, 2)
    ratios = np.linalg.svd(np.linalg.solve(root, fitted), compute_uv=False)
    return fitted, max(ratios[0], 1 / ratios[-1])


@np.errstate(over="ignore", invalid="ignore")
def _direction(inverse: Floats, gradient: Floats, root: Floats) -> tuple[Floats, Floats]:
    """The quasi-Newton step along the axes and in white coordinates, at most a prior's width."""
    step = np.einsum("ij,j->i", inverse, gradient)
    white = np.einsum("ij,j->i", root, step)
    shrink = 1 / max(1, np.abs(white).max() / 2)
    return step * shrink, white * shrink


def _climb(
    target: Posterior, point: Floats, height: float, root: Floats, known: list[Mode]
) -> tuple[Floats, float]:
    """BFGS along the columns of `root`, until it stalls or reaches a known mode."""
    inverse = np.eye(len(point))
    previous = step = np.zeros(len(point))
    for turn in itertools.count():
        sides = _both_ways(partial(log_height, target), point, STEP / 4 * root.T)
        if turn > 30 + len(point) or not np.abs(sides).max() < 1e100:
            break
        gradient = (sides[0] - sides[1]) / (STEP / 2)
        inverse = bfgs_update(inverse, step, previous - gradient)
        step, white = _direction(inverse, gradient, root)
        trials = point + LENGTHS[:, None] * white
        heights = log_height(target, trials)
        best = heights.argmax()
        if (gain := heights[best] - height) > 0:
            point, height = trials[best], heights[best]
        if gain < 0.01 or _is_known(point, height, known):
            break
        previous, step = gradient, step * LENGTHS[best]
    return point, float(height)


def bfgs_update(inverse: Floats, step: Floats, change: Floats) -> Floats:
    """An inverse Hessian after a step and the fall in gradient over it, if that bends down."""
    if (bend := np.sum(step * change)) <= 1e-12:
        return inverse
    image = np.einsum("ij,j->i", inverse, change) / bend
    cross = np.outer(step, image)
    return inverse - cross - cross.T + np.outer(step, step) * (1 + np.sum(change * image)) / bend
