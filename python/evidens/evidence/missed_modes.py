"""A second search for modes, by hill climbing, to check what tempering found."""

import numpy as np

from .._support.types import Floats
from ..sampling.laplace import laplace
from ..sampling.mixture import Gaussian, log_prior
from .pilot import Pilot

#: Prior draws searched for the foot of a mode.
_SCREENED = 8192


def missed_modes(pilot: Pilot) -> list[Gaussian]:
    """Modes of some mass that hill climbing finds, and the pilot's last mixture does not cover.

    Tempering loses a mode that is narrow enough, but climbing needs only a start in its basin.
    """
    run, fitted = pilot.path.run, pilot.stages[-1].reference
    if run.target.log_concave or run.calls_left < 3 * _SCREENED:
        return []
    if (modes := laplace(run.target, run.rng, _surprises(pilot))) is None:
        return []
    peaks = np.array([shape.mean for shape in modes.shapes])
    heights = run.log_likelihood(peaks) + log_prior(peaks) - pilot.log_evidence
    return [
        shape
        for shape, height, covered in zip(modes.shapes, heights, fitted.logpdf(peaks), strict=True)
        if height > covered + 3 and height > shape.logpdf(shape.mean[None])[0] - 6
    ]


def _surprises(pilot: Pilot) -> Floats:
    """The best of many prior draws at which the posterior is far above the fitted Gaussians."""
    run, shapes = pilot.path.run, pilot.stages[-1].reference.shapes
    white = run.rng.standard_normal((min(_SCREENED, run.largest_batch), run.target.dim))
    if not shapes:
        return white[:0]
    heights = run.log_likelihood(white) + log_prior(white) - pilot.log_evidence
    expected = np.max([shape.logpdf(white) for shape in shapes], axis=0)
    # Small errors in a fitted width add up to large ones far from its centre.
    rows = np.flatnonzero(heights > expected + 3 + (expected.max() - expected) / 4)
    return white[rows[np.argsort(-heights[rows])[:8]]]
