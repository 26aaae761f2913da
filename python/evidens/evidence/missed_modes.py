"""A second search for modes, by hill climbing, to check what tempering found."""

import math

import numpy as np

from .._support.types import Floats
from ..sampling.fitting import fit_mixture
from ..sampling.laplace import MAX_DIFFERENCED_DIM
from ..sampling.mixture import Gaussian, Mixture
from ..sampling.modes import Mode, climb_from_feet, climb_from_prior
from .feet import SURPRISE, default_search_draws, find_feet
from .pilot import Pilot
from .run import Run
from .tempering import Particles, Path, Stage

#: Calls that must be left for a search to begin, and for a mode to be refitted.
_SEARCH_CALLS, _REFIT_CALLS = 32_768, 16_384
#: The log of the least share of the evidence that makes a mode worth adding.
_LEAST_LOG_MASS = -7
#: Modes that may be added, give or take one round of climbs.
MAX_MISSED = 200
_WALKERS, _MAX_REFITS = 256, 12


class ModeSearch:
    """A pilot's last mixture, joined by the modes of some mass that it does not cover.

    Tempering loses a mode that is narrow enough, but climbing needs only a start in its basin.
    """

    def __init__(self, pilot: Pilot) -> None:
        self.pilot, self.mixture, run = pilot, pilot.stages[-1].reference, pilot.path.run
        #: The shapes that were added, and Laplace's estimate of the share of the evidence in each.
        self.missed: dict[Gaussian, float] = {}
        #: False if there are too many modes to add them all.
        self.complete = True
        self._modes: list[Mode] = []
        if self._may_search():
            self._add(climb_from_prior(run.target, run.rng, None)[0])
            if draws := _search_draws(run):
                self.climb(find_feet(pilot, draws))
            while self.complete and self.missed and self.climb(self._uncovered()):
                self.complete = len(self.missed) < MAX_MISSED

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

    def _uncovered(self) -> Floats:
        """Particles that the mixture is too thin for, as where it spans many modes at once."""
        particles = self.pilot.particles
        heights = particles.log_target() - self.pilot.log_evidence
        return particles.white[heights > self.mixture.logpdf(particles.white) + SURPRISE]

    def _add(self, modes: list[Mode]) -> None:
        new, self._modes, count = modes[len(self._modes) :], modes, len(self.missed)
        for mode in new:
            peak, height = mode.shape.mean[None], mode.height - self.pilot.log_evidence
            log_mass = height - mode.shape.logpdf(peak)[0]
            if log_mass > _LEAST_LOG_MASS and height > self.mixture.logpdf(peak)[0] + SURPRISE:
                self.missed[_refitted(self.pilot, mode.shape)] = math.exp(min(log_mass, 0))
        if len(self.missed) > count:
            fitted, masses = self.pilot.stages[-1].reference, np.array([*self.missed.values()])
            # The prior alone has no shape, and so would keep none of its weight.
            known = fitted if fitted.shapes else Mixture([Gaussian.prior(fitted.dim)])
            added = Mixture([*self.missed], masses + masses.mean())
            self.mixture = known.blend(added, min(max(masses.sum() / 2, 0.3), 0.7))


def _search_draws(run: Run) -> int:
    if run.search_draws is not None:
        return run.search_draws
    return min(default_search_draws(run.target.dim, run.cheapness), run.calls_left // 8)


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
        heights = walkers.log_target() - pilot.log_evidence
        stayed = np.unique(walkers.white[heights > fitted.logpdf(walkers.white) + 1], axis=0)
        if len(stayed) < max(_WALKERS / 4, 20 * run.target.dim):
            break
        found = fit_mixture(stayed, rng=run.rng, max_shapes=1).shapes
        before, shape = shape, found[0] if found else shape
        if abs(shape.log_det - before.log_det) < 0.1:
            break
    return shape
