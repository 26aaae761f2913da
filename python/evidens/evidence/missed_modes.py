"""A second search for modes, by hill climbing, to check what tempering found."""

import numpy as np

from .._support.types import Floats
from ..sampling.fitting import fit_mixture
from ..sampling.laplace import MAX_DIFFERENCED_DIM
from ..sampling.mixture import Gaussian, Mixture, log_prior
from ..sampling.modes import Mode, climb_from_feet, climb_from_prior
from .feet import SURPRISE, default_search_draws, find_feet, prior_shape
from .pilot import Pilot
from .run import Run
from .tempering import Particles, Path, Stage

#: Calls that must be left for a search to begin, and for a mode to be refitted.
_SEARCH_CALLS, _REFIT_CALLS = 32_768, 16_384
#: The log of the least share of the evidence that makes a mode worth adding.
_LEAST_LOG_MASS = -7
_WALKERS, _MAX_REFITS = 256, 12


class ModeSearch:
    """A pilot's last mixture, joined by the modes of some mass that it does not cover.

    Tempering loses a mode that is narrow enough, but climbing needs only a start in its basin.
    """

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.mixture, run = pilot, pilot.stages[-1].reference, pilot.path.run
        self._modes: list[Mode] = []
        if self._may_search():
            self._add(climb_from_prior(run.target, run.rng, None)[0])
            if draws := _search_draws(run):
                self.climb(find_feet(pilot, draws))

    @property
    def found_any(self) -> bool:
        return self.mixture is not self.pilot.stages[-1].reference

    def climb(self, feet: Floats) -> bool:
        """Add the modes above these points; True if there were any to add."""
        before = self.mixture
        if self._may_search():
            self._add(climb_from_feet(self.pilot.path.run.target, feet, self._modes))
        return self.mixture is not before

    def _may_search(self) -> bool:
        target, calls_left = self.pilot.path.run.target, self.pilot.path.run.calls_left
        is_possible = target.dim <= MAX_DIFFERENCED_DIM and calls_left >= _SEARCH_CALLS
        return is_possible and not target.log_concave

    def _add(self, modes: list[Mode]) -> None:
        new, self._modes = modes[len(self._modes) :], modes
        if missed := [_refitted(self.pilot, mode.shape) for mode in new if self._is_missed(mode)]:
            # The prior alone has no shape, and so would keep none of its weight.
            known = (
                self.mixture if self.mixture.shapes else Mixture([prior_shape(self.mixture.dim)])
            )
            share = len(missed) / (len(missed) + len(known.shapes))
            self.mixture = known.blend(Mixture(missed), min(max(share, 0.3), 0.7))

    def _is_missed(self, mode: Mode) -> bool:
        peak, height = mode.shape.mean[None], mode.height - self.pilot.log_evidence
        is_weighty = height - mode.shape.logpdf(peak)[0] > _LEAST_LOG_MASS
        return bool(is_weighty and height > self.mixture.logpdf(peak)[0] + SURPRISE)


def _search_draws(run: Run) -> int:
    if run.search_draws is not None:
        return run.search_draws
    return min(default_search_draws(run.target.dim, run.cheap), run.calls_left // 8)


def _refitted(pilot: Pilot, shape: Gaussian) -> Gaussian:
    """A fit to short walks from the peak, as its curvature misjudges a flat or skewed mode."""
    run, fitted = pilot.path.run, pilot.stages[-1].reference
    if 20 * run.target.dim > _WALKERS or run.calls_left < _REFIT_CALLS:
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
