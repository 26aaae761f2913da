"""Mixtures fitted to draws or to weighted particles."""

import math
from typing import Any

import numpy as np

from .._support.blas import one_blas_thread
from .._support.log_weights import kish_size
from .._support.types import Floats
from .mixture import Gaussian, Mixture

#: Past this dimension only each coordinate's mean and variance are fitted.
MAX_DENSE_DIM = 256
MAX_EM_POINTS = 4096


@one_blas_thread()
def fit_mixture(
    white: Floats,
    weights: Floats | None = None,
    *,
    rng: np.random.Generator,
    effective_size: float | None = None,
    max_shapes: int = 8,
    current: Mixture | None = None,
    order: Floats | None = None,
) -> Mixture:
    """The candidate that best predicts held-out points, refitted to them all.

    The candidates are `current` (by default the prior), its main shape changed only where the
    points differ from it significantly, and mixtures of 1, 2, 4, ... free Gaussians. Stretches of
    rows are held out together, so put correlated rows side by side. With `order`, a number for
    each row, the Gaussians may also start as slices along it, which suits a funnel.
    """
    count, dim = white.shape
    weights = np.ones(count) if weights is None else weights / weights.max()
    size = effective_size or kish_size(weights)
    best = current = current or Mixture.prior(dim)
    held = held_out(count)
    if min(weights[held].sum(), weights[~held].sum()) < 1e-6:
        return current

    def score(mixture: Mixture) -> float:
        return float(np.average(mixture.logpdf(white[held]), weights=weights[held]))

    best_score = score(current)
    adjusted = _adjust(current, white[~held], weights[~held], size / 2)
    if adjusted and (value := score(adjusted)) > best_score:
        best, best_score = _adjust(current, white, weights, size) or adjusted, value
    shapes, last_score, winner = 1, -math.inf, None
    training_order = None if order is None else order[~held]
    while shapes <= max_shapes and dim <= MAX_DENSE_DIM and size > 4 * shapes * (dim + 1):
        fits = _fit_free(white[~held], weights[~held], shapes, training_order, rng)
        scored = [(score(fit), fit) for fit in fits if fit]
        value, mixture = max(scored, key=lambda pair: pair[0], default=(-math.inf, None))
        if value <= last_score + 0.01:
            break
        if value > best_score:
            winner, best_score = mixture, value
        shapes, last_score = 2 * shapes, value
    return best if winner is None else _improve(winner, white, weights, rounds=2) or winner


def held_out(count: int) -> Any:
    """A mask of every other one of 16 stretches of rows."""
    return np.arange(count) * 16 // count % 2 == 1


def _moments(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    shares = weights / weights.sum()
    mean = shares @ points
    scaled = points - mean
    scaled *= np.sqrt(shares)[:, None]
    return mean, scaled.T @ scaled


def _adjust(current: Mixture, white: Floats, weights: Floats, size: float) -> Mixture | None:
    """The main shape, with the changes that stand out from the noise in `size` points."""
    dim = white.shape[1]
    base = current.main_shape
    standard = base.inverse(white)
    if dim > MAX_DENSE_DIM:
        if base.axes is not None or base.factor.ndim > 1:
            return None
        mean = np.average(standard, axis=0, weights=weights)
        variances = np.average((standard - mean) ** 2, axis=0, weights=weights) + 1e-12
        # The cube root of a sample variance is nearly normal (Wilson and Hilferty).
        noise = math.sqrt(2 * math.log(dim) / size)
        changed = (np.abs(mean) > noise) | (np.abs(np.cbrt(variances) - 1) > noise * 0.5)
        centre = base.forward((mean * changed)[None])[0]
        return Mixture([Gaussian(centre, base.factor * np.where(changed, np.sqrt(variances), 1))])
    mean, covariance = _moments(standard, weights)
    values, vectors = np.linalg.eigh(covariance)
    # Noise alone spreads the eigenvalues over the Marchenko-Pastur range.
    widths = np.sqrt(np.maximum(values, 1e-12))
    changed = np.abs(widths - 1) > math.sqrt(dim / size)
    offset = mean @ vectors
    unsure = offset[~changed]
    offset[~changed] *= max(0, 1 - len(unsure) / size / (unsure @ unsure + 1e-300))
    root = base.forward.linear((vectors * np.where(changed, widths, 1)).T).T
    return Mixture([Gaussian.from_root(base.forward((vectors @ offset)[None])[0], root)])


def fit_shapes(white: Floats, shares: Floats) -> Mixture | None:
    """A Gaussian for each row of weights that rests on enough points."""
    shapes, masses = [], []
    for weights in shares:
        if weights.sum() > 1e-100 and kish_size(weights) > white.shape[1] + 2:
            mean, covariance = _moments(white, weights)
            covariance.flat[:: len(mean) + 1] *= 1 + 1e-12
            try:
                shapes.append(Gaussian.from_covariance(mean, covariance))
            except np.linalg.LinAlgError:
                continue
            masses.append(weights.sum())
    return Mixture(shapes, masses) if shapes else None


def _improve(mixture: Mixture, white: Floats, weights: Floats, rounds: int) -> Mixture | None:
    """Rounds of expectation-maximisation."""
    for _ in range(rounds):
        parts = np.array([shape.logpdf(white) for shape in mixture.shapes])
        parts += np.log(mixture.weights)[:, None]
        shares = np.exp(np.maximum(parts - parts.max(axis=0), -200))
        if (better := fit_shapes(white, shares * (weights / shares.sum(axis=0)))) is None:
            return None
        mixture = better
        if len(mixture.shapes) == 1:
            break
    return mixture


def _fit_free(
    white: Floats, weights: Floats, shapes: int, order: Floats | None, rng: np.random.Generator
) -> list[Mixture | None]:
    """EM from the cells of k-means++ centres, and from slices along `order`."""
    if shapes == 1:
        return [fit_shapes(white, weights[None])]
    stride = -(-len(white) // MAX_EM_POINTS)
    white, weights = white[::stride], weights[::stride]
    labels = [_nearest_centres(white, weights, shapes, rng)]
    if order is not None:
        # Slices are thinner towards both ends, where the neck and the mouth are.
        shares = (1 - np.cos(np.pi * np.arange(1, shapes) / shapes)) / 2
        labels.append(np.quantile(order, shares).searchsorted(order[::stride]))
    starts = [fit_shapes(white, (each == np.arange(shapes)[:, None]) * weights) for each in labels]
    return [start and _improve(start, white, weights, rounds=8) for start in starts]


def _nearest_centres(white: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Any:
    standard = white / (white.std(axis=0) + 1e-300)
    distances: list[Floats] = []
    odds = weights
    while len(distances) < count and odds.sum() > 0:
        centre = standard[rng.choice(len(white), p=odds / odds.sum())]
        distances.append(np.square(standard - centre).sum(axis=1))
        odds = weights * np.min(distances, axis=0)
    return np.argmin(distances, axis=0) if distances else np.zeros(len(white), int)
