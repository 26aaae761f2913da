"""A second search for modes, by hill climbing, to check what tempering found."""

from typing import Any

import numpy as np

from .._support.types import Floats
from ..sampling.fitting import fit_mixture
from ..sampling.laplace import laplace
from ..sampling.mixture import Gaussian, Mixture, log_prior
from ..sampling.modes import log_height
from .pilot import Pilot
from .run import Run
from .tempering import Particles, Path, Stage

#: Draws in each batch that is searched for the foot of a mode.
_BATCH = 8192
#: Most batches from the prior, for a dear likelihood and for a cheap one.
_MAX_BATCHES = (8, 32)
#: Past this many dimensions, a search is held to as many numbers as it would draw there.
_FULL_SEARCH_DIM = 6
#: Draws of a batch that are tested for a valley, and starts that each kind of batch may supply.
_SUSPECTS, _STARTS = 32, 8
#: Nats by which the posterior must exceed the fit for a point to count as unexplained.
_SURPRISE = 3.0
_WALKERS, _MAX_REFITS = 256, 12


def missed_modes(pilot: Pilot) -> list[Gaussian]:
    """Modes of some mass that hill climbing finds, and the pilot's last mixture does not cover.

    Tempering loses a mode that is narrow enough, but climbing needs only a start in its basin.
    """
    run, fitted = pilot.path.run, pilot.stages[-1].reference
    if run.target.log_concave or run.calls_left < 4 * _BATCH:
        return []
    batches = [_beyond_valleys(pilot) for _ in range(_batch_count(run))]
    starts, heights = map(np.concatenate, zip(*batches, strict=True))
    hints = np.r_[starts[_highest(heights, _STARTS)], _spikes(pilot)]
    if (modes := laplace(run.target, run.rng, hints)) is None:
        return []
    peaks = np.array([shape.mean for shape in modes.shapes])
    heights = log_height(run.target, peaks) - pilot.log_evidence
    return [
        _refitted(pilot, shape)
        for shape, height, covered in zip(modes.shapes, heights, fitted.logpdf(peaks), strict=True)
        if height > covered + _SURPRISE and height > shape.logpdf(shape.mean[None])[0] - 6
    ]


def _refitted(pilot: Pilot, shape: Gaussian) -> Gaussian:
    """A fit to short walks from the peak, as its curvature misjudges a flat or skewed mode."""
    run, fitted = pilot.path.run, pilot.stages[-1].reference
    if 20 * run.target.dim > _WALKERS or run.calls_left < 2 * _BATCH:
        return shape
    white = np.tile(shape.mean, (_WALKERS, 1))
    walkers = Particles(white, run.log_likelihood(white[:1]).repeat(_WALKERS))
    for _ in range(_MAX_REFITS):
        wider = Mixture([Gaussian(shape.mean, 2 * shape.factor)], prior_share=0.0)
        for beta in (0.2, 0.7):
            walkers, _ = Path(run, None).move(walkers, Stage(1.0, wider, beta, 4))
        heights = walkers.log_likelihood + log_prior(walkers.white) - pilot.log_evidence
        stayed = np.unique(walkers.white[heights > fitted.logpdf(walkers.white) + 1], axis=0)
        if len(stayed) < max(_WALKERS / 4, 20 * run.target.dim):
            break
        before, shape = shape, (*fit_mixture(stayed, rng=run.rng, max_shapes=1).shapes, shape)[0]
        if abs(shape.log_det - before.log_det) < 0.1:
            break
    return shape


def _batch_count(run: Run) -> int:
    """More with each dimension, since a narrow mode's basin holds ever less of the prior."""
    dim, most = run.target.dim, _MAX_BATCHES[run.cheap]
    affordable = min(most * _FULL_SEARCH_DIM // dim, most, run.calls_left // (20 * _BATCH))
    return max(min(2 ** min(dim, 5), affordable), 1)


def _beyond_valleys(pilot: Pilot) -> tuple[Floats, Floats]:
    """Prior draws far above the fitted Gaussians and on another hill, with their log densities."""
    run, shapes = pilot.path.run, pilot.stages[-1].reference.shapes
    white = run.rng.standard_normal((min(_BATCH, run.largest_batch), run.target.dim))
    heights = run.log_likelihood(white) + log_prior(white) - pilot.log_evidence
    if not shapes:
        rows = _highest(heights - log_prior(white), _STARTS, _SURPRISE)
        return white[rows], heights[rows]
    densities = np.array([shape.logpdf(white) for shape in shapes])
    expected, peak = densities.max(axis=0), densities.max()
    # Small errors in a fitted width add up to large ones far from its centre, so the surprise is
    # taken as a share of the fall. A tail that is merely heavy is ruled out by having no valley.
    with np.errstate(over="ignore"):
        surprise = (heights - expected - _SURPRISE) / (peak - expected + 10)
    rows = np.union1d(
        _highest(surprise, _SUSPECTS, 0), _highest(np.where(surprise > 0.1, heights, -np.inf), 8)
    )
    if rows.size:
        centres = np.array([shape.mean for shape in shapes])[densities[:, rows].argmax(axis=0)]
        shares = np.array([0.02, 0.08, 0.2, 0.5])[:, None, None]
        ways = (white[rows] + shares * (centres - white[rows])).reshape(-1, run.target.dim)
        lowest = log_height(run.target, ways).reshape(shares.size, -1).min(axis=0)
        rows = rows[lowest - pilot.log_evidence < heights[rows] - 0.1]
    return white[rows], heights[rows]


def _spikes(pilot: Pilot) -> Floats:
    """Draws from the fitted mixture itself at which the posterior is far above it."""
    run, fitted = pilot.path.run, pilot.stages[-1].reference
    white = fitted.sample(min(_BATCH, run.largest_batch), run.rng)
    log_weights = log_height(run.target, white) - pilot.log_evidence - fitted.logpdf(white)
    return white[_highest(log_weights, _STARTS // 2, _SURPRISE + 1)]


def _highest(values: Floats, count: int, above: float = -np.inf) -> Any:
    """The indices of at most `count` of the highest values that exceed `above`."""
    rows = np.flatnonzero(values > above)
    return rows if rows.size <= count else rows[np.argpartition(values[rows], -count)[-count:]]
