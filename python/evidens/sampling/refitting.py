"""Better proposals, from the draws of a warm-up window."""

from typing import NamedTuple

import numpy as np

from .._support.types import Floats
from .edge import cover_edge
from .fitting import fit_mixture
from .funnels import fit_funnel, spread_coordinates
from .laplace import MAX_DIFFERENCED_DIM
from .proposals import draw_starts
from .step import Sampler

#: A funnel's fit is dear, and early windows may point to the wrong coordinates.
FUNNEL_TRIES = 3


class Draws(NamedTuple):
    """All chains' points in rows, their log likelihoods, and their effective number."""

    white: Floats
    log_likelihood: Floats
    effective_size: float


class Refitter:
    """Changes a sampler's mixture, keeping what searches found and a window may miss."""

    def __init__(self, sampler: Sampler, rng: np.random.Generator) -> None:
        self._sampler, self._rng = sampler, rng
        target, first = sampler.target, sampler.mixture
        may_be_funnel = target.dim <= MAX_DIFFERENCED_DIM and not target.log_concave
        self._funnel_tries = FUNNEL_TRIES if may_be_funnel else 0
        #: The mixture to blend into each fit, and its share.
        self._kept = (first, 0.1) if len(first.shapes) > 1 else None

    def try_funnel(self, draws: Draws) -> bool:
        """Switch to a fit that reaches down a funnel's neck, if the draws show one."""
        sampler, target = self._sampler, self._sampler.target
        if not self._funnel_tries or not (fixed := spread_coordinates(*draws)):
            return False
        self._funnel_tries -= 1
        if (funnel := fit_funnel(target, fixed, draws.white, self._rng)) is None:
            return False
        self._funnel_tries, self._kept = 0, (funnel.blend(sampler.mixture, 0.1), 0.5)
        # Chains that began at the posterior's peak are far down the neck, and slow to leave.
        starts = draw_starts(target, funnel, len(sampler.walkers.keys), self._rng)
        sampler.use(self._kept[0], starts)
        return True

    def try_mixture(self, draws: Draws) -> bool:
        """Switch to a mixture that predicts or covers the draws better, if there is one."""
        (white, values, size), current = draws, self._sampler.mixture
        fitted = fit_mixture(
            white, rng=self._rng, effective_size=size, max_shapes=16, current=current, order=values
        )
        if fitted is not current and self._kept:
            fitted = fitted.blend(*self._kept)
        if np.mean(fitted.logpdf(white) - current.logpdf(white)) < 0.02:
            fitted = current
        fitted = cover_edge(fitted, white, values)
        if fitted is not current:
            self._sampler.use(fitted)
        return fitted is not current
