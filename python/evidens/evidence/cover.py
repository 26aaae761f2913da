"""Widening a fitted mixture until it covers all of the distribution that it stands for.

A maximum-likelihood fit neglects small modes and narrow necks, as they hold few particles. But
those are where importance weights are largest and where moves stick. The target's density is known
at each particle, so such places can be found directly, and each is given a Gaussian.
"""

import numpy as np

from .._support.log_weights import kish_size, log_mean_exp, relative_weights
from .._support.types import Floats
from ..sampling.fitting import MAX_DENSE_DIM, fit_mixture, held_out
from ..sampling.mixture import Gaussian, Mixture

_MAX_SHAPES = 32
#: Variance of log target over mixture below which more Gaussians are not worth fitting.
_CLOSE_FIT = 0.15
#: A particle is uncovered where target over mixture is this many nats above its median.
_UNCOVERED = 1.5
#: A new Gaussian must cut the log second moment of the weights by this much, on held-out points.
_LEAST_GAIN = 0.1
#: Its share of the mixture is at least this, so that moves visit it often.
_LEAST_SHARE = 0.05


def fit_covering(
    white: Floats,
    log_weights: Floats,
    log_target: Floats,
    current: Mixture,
    rng: "np.random.Generator",
) -> Mixture:
    """A mixture for weighted particles, given the target's unnormalised log density at each."""
    alive = log_weights > log_weights.max() - 50
    white, log_weights, log_target = white[alive], log_weights[alive], log_target[alive]
    weights = relative_weights(log_weights)
    mixture = fit_mixture(white, weights, rng=rng, current=current, max_shapes=1)
    if not _fits_closely(log_target - mixture.logpdf(white), weights, white.shape[1]):
        mixture = fit_mixture(white, weights, rng=rng, current=mixture)
    held = held_out(len(white))
    if white.shape[1] > MAX_DENSE_DIM or min(weights[held].sum(), weights[~held].sum()) < 1e-3:
        return mixture
    points, fit_weights = white[~held], weights[~held]

    def log_second_moment(log_mixture: Floats) -> float:
        return log_mean_exp((log_weights + log_target - log_mixture)[held])

    while 0 < len(mixture.shapes) < _MAX_SHAPES:
        log_mixture = mixture.logpdf(white)
        excess = (log_target - log_mixture)[~held]
        best, least = None, log_second_moment(log_mixture) - _LEAST_GAIN
        for seed in _seeds(mixture, points, fit_weights, excess):
            grown = _grow(mixture, points, fit_weights, log_mixture[~held], seed)
            if grown and (score := log_second_moment(grown.logpdf(white))) < least:
                best, least = grown, score
        if best is None:
            break
        mixture = best
    return mixture


def _fits_closely(excess: Floats, weights: Floats, dim: int) -> bool:
    """Whether log target over mixture varies little more than the noise of a fit explains."""
    variance = np.average((excess - np.average(excess, weights=weights)) ** 2, weights=weights)
    return bool(variance < _CLOSE_FIT + dim * (dim + 3) / kish_size(weights))


def _seeds(mixture: Mixture, points: Floats, weights: Floats, excess: Floats) -> list[Floats]:
    """Weights that pick out all the uncovered particles, and those near the worst of them."""
    median = np.quantile(excess, 0.5, weights=weights, method="inverted_cdf")
    uncovered = weights * (excess > median + _UNCOVERED)
    if np.count_nonzero(uncovered) < 3:
        return []
    worst = np.argmax(uncovered * relative_weights(excess))
    standard = mixture.main_shape.inverse(points)
    distances = np.square(standard - standard[worst]).sum(axis=1)
    nearest = np.sort(distances[uncovered > 0])[: 2 * points.shape[1] + 4]
    return [uncovered, uncovered * (distances <= nearest[-1])]


def _grow(
    mixture: Mixture, points: Floats, weights: Floats, log_mixture: Floats, members: Floats
) -> Mixture | None:
    """The mixture with one more Gaussian, fitted by EM while the others stay as they are."""
    main = mixture.main_shape
    for _ in range(3):
        if members.sum() < 1e-100 or (shape := _shrunk_gaussian(points, members, main)) is None:
            return None
        share = float(np.clip(members.sum() / weights.sum(), _LEAST_SHARE, 0.5))
        log_odds = shape.logpdf(points) - log_mixture + np.log(share / (1 - share))
        members = weights * np.exp(-np.logaddexp(0, -log_odds))
    assert shape is not None
    return mixture.blend(Mixture([shape]), share)


def _shrunk_gaussian(points: Floats, weights: Floats, main: Gaussian) -> Gaussian | None:
    """The points' mean and covariance; with few points, `main`'s shape scaled to their spread."""
    shares, dim = weights / weights.sum(), points.shape[1]
    size, mean = kish_size(shares), shares @ points
    standard = main.inverse(points) - main.inverse(mean[None])
    covariance = (standard.T * shares) @ standard
    if size < 2 or (spread := np.trace(covariance) / dim) < 1e-20:
        return None
    blended = (size * covariance + dim * spread * np.eye(dim)) / (size + dim)
    # Few points understate a spread and misplace its centre.
    lower = np.linalg.cholesky(blended * (size + 3) / (size - 1))
    return Gaussian.from_root(mean, main.forward.linear(lower.T).T)
