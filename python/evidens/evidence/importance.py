"""Evidence by importance sampling, from the prior or from a mixture fitted to the posterior."""

import math
from dataclasses import replace

import numpy as np

from .._support.large_arrays import slices
from .._support.types import Floats
from ..sampling.fitting import fit_mixture
from ..sampling.mixture import Mixture
from .averages import WeightTally
from .cover import fit_covering
from .pilot import Pilot
from .run import BATCH, Estimate, Run, WeightedDraws, no_support_error
from .tempering import Particles, Path, Stage

#: Effective draws to collect whatever the target. With fewer, the variance of the weights is too
#: uncertain to give an error bar, and marginals are rough.
_EFFECTIVE_DRAWS = 2000
#: Draws of a cheap likelihood of few parameters. They reach further into the marginals' tails,
#: which `combine_experiments` and `savage_dickey` depend on.
_AMPLE_DRAWS, _AMPLE_DIM = 40_000, 12
#: Below these effective shares of the draws it is cheaper to temper from the fit, or the prior.
_LEAST_EFFICIENCY, _LEAST_PILOT_EFFICIENCY = 0.04, 0.01
#: Past these tail shapes the weights have no variance, and no usable mean.
_HEAVY_TAIL, _UNUSABLE_TAIL = 0.5, 0.7
#: Even such a tail is harmless while the heaviest draw holds less than this share of the weight.
_HARMLESS_SHARE = 0.004
_MAX_EXTENSIONS = 4
#: Nats above the average weight.
_OUTLYING = 3.0
#: Draws from the prior after which a target that the budget cannot reach is given up.
_PATIENCE = 1_000_000


class _Sampler:
    """Independent weighted draws from one proposal."""

    def __init__(self, run: Run, proposal: Mixture, count: int = 0) -> None:
        self.run, self.proposal = run, proposal
        self.draws, self.tally = WeightedDraws(run), WeightTally(run.max_calls)
        #: Share of the evidence that other checks suggest the draws have missed.
        self.unseen = 0.0
        self.extend(max(count, BATCH if run.target.dim <= 100 else 2048))

    def extend(self, count: int) -> None:
        run, tally = self.run, self.tally
        count, batch = max(min(count, run.calls_left), 64), min(run.largest_batch, BATCH)
        for rows in slices(count, batch):
            white = self.proposal.sample(rows.stop - rows.start, run.rng)
            log_weights = self.weigh(Particles(white, run.log_likelihood(white)))
            self.draws.add(white, log_weights)
            tally.add(log_weights)
        self.size, self.value, self.tail_shape = tally.size, tally.log_mean, tally.tail_shape()
        self.effective_size, self.largest_share = tally.effective_size, tally.largest_share

    def weigh(self, points: Particles) -> Floats:
        if not self.proposal.shapes:
            return points.log_likelihood
        return self.proposal.log_weights(points.white, points.log_likelihood)

    @property
    def efficiency(self) -> float:
        return self.effective_size / self.size

    @property
    def error(self) -> float:
        """The standard error, widened by the worth of a Pareto tail past the heaviest draw."""
        shape = min(max(self.tail_shape, 0), 0.75)
        return math.hypot(self.tally.noise, self.largest_share * shape / (1 - shape), self.unseen)

    def shortfall(self) -> float:
        """How many times more draws the target needs; at most 1 once it is met."""
        by_size = _EFFECTIVE_DRAWS / max(self.effective_size, 1)
        return max(min(self.error / self.run.target_error, 1e9) ** 2, by_size)

    def grow(self) -> None:
        self.extend(int(self.size * min(max(1.1 * self.shortfall() - 1, 0.2), 3)))

    def doubt(self) -> str | None:
        if self.effective_size < 100:
            return f"the weight rests on {self.effective_size:.1f} effective draws"
        if self.tail_shape > _UNUSABLE_TAIL and self.largest_share > _HARMLESS_SHARE:
            return f"the weights have a heavy tail (Pareto k is {self.tail_shape:.2f})"
        return None

    def outliers(self) -> Floats:
        """The few heaviest draws, if they are heavy enough to lie on an unknown mode."""
        white, log_weights = self.draws.arrays()
        rows = np.flatnonzero(log_weights > self.value + _OUTLYING)
        return white[rows[np.argsort(-log_weights[rows])[:4]]]

    def estimate(self, method: str) -> Estimate:
        error = self.error if self.effective_size >= 10 else math.inf
        white, log_weights = self.draws.arrays()
        return Estimate(
            method, self.value, error, white, log_weights, 1.0, self.tail_shape, self.doubt()
        )


def sample_prior(run: Run) -> Estimate:
    """Average the likelihood over draws from the prior."""
    sampler = _Sampler(run, Mixture.prior(run.target.dim))
    while (sampler.shortfall() > 1 or sampler.doubt()) and run.calls_left > 0:
        by_error = sampler.size * min(sampler.error / run.target_error, 1e9) ** 2
        if sampler.size >= _PATIENCE and by_error > 3 * run.max_calls:
            break
        sampler.grow()
    if sampler.value == -math.inf:
        raise no_support_error(sampler.size)
    return replace(sampler.estimate("prior"), advice="Use method='auto'")


def sample_fitted(
    run: Run, proposal: Mixture, pilot: Pilot | None
) -> tuple[Estimate | None, Floats]:
    """Importance sampling from the proposal, improved, and the draws that weigh far too much.

    The estimate is None if it does not prove trustworthy.
    The weights cannot show a region that the proposal never reaches, but the pilot's particles
    can: the share of them that outweigh every draw is mass that the average missed.
    """
    # A posterior that was hard to explore gets as hard a look at its tails.
    least = min(pilot.calls // 3, 200_000) if pilot else 0
    if run.cheapness > 1 and run.target.dim <= _AMPLE_DIM:
        least = max(least, _AMPLE_DRAWS)
    sampler = _refined(_Sampler(run, proposal))
    least_efficiency = _LEAST_PILOT_EFFICIENCY if pilot else _LEAST_EFFICIENCY
    if sampler.efficiency >= least_efficiency:
        if least > 1.5 * sampler.size:
            sampler.extend(least - sampler.size)
        if pilot:
            sampler = _extended(sampler)
    climb = sampler.unseen
    while sampler.efficiency >= least_efficiency:
        if pilot:
            heavier = sampler.weigh(pilot.particles) > sampler.tally.largest
            sampler.unseen = max(climb, float(heavier.mean()))
        if run.calls_left <= 0 or (sampler.shortfall() <= 1 and not sampler.doubt()):
            return sampler.estimate("importance"), sampler.outliers()
        if sampler.unseen > max(run.target_error, 0.02):
            break
        before = sampler.size
        sampler.grow()
        climb *= (before / sampler.size) ** 0.25  # what was unseen comes into view, slowly
    return None, sampler.outliers()


def _refined(sampler: _Sampler) -> _Sampler:
    """Refit the proposal to its own weighted draws, for as long as that clearly helps."""
    run = sampler.run
    for _ in range(3):
        too_few = sampler.effective_size < max(100, 10 * run.target.dim)
        if sampler.efficiency > 0.4 or too_few or run.calls_left < sampler.size:
            break
        white, log_weights = sampler.draws.arrays()
        log_target = log_weights + sampler.proposal.logpdf(white)
        refit = _Sampler(
            run, fit_covering(white, log_weights, log_target, sampler.proposal, run.rng)
        )
        # A refit that lost a mode would look efficient, but its average would fall.
        lost_mass = sampler.value - refit.value > 3 * math.hypot(sampler.error, refit.error)
        if lost_mass or refit.efficiency < 1.2 * sampler.efficiency:
            break
        sampler = refit
    return sampler


def _extended(sampler: _Sampler) -> _Sampler:
    """Follow a heavy tail of weights to where it leads, extend the proposal there, and start again.

    Down a funnel, each round finds less new mass than the one before. The last rise in the average
    therefore stands for what is still unseen.
    """
    run = sampler.run
    for _ in range(_MAX_EXTENSIONS):
        flat = sampler.largest_share * sampler.effective_size < 10
        if sampler.tail_shape < _HEAVY_TAIL or flat or run.calls_left < 2 * sampler.size:
            break
        wider = _Sampler(run, sampler.proposal.blend(_tail_mixture(sampler), 0.15), sampler.size)
        wider.unseen = max(wider.value - sampler.value, 0)
        sampler = wider
    return sampler


def _tail_mixture(sampler: _Sampler) -> Mixture:
    """A fit to where short walks from the heaviest draws find weights as heavy."""
    run, (white, log_weights) = sampler.run, sampler.draws.arrays()
    heaviest = np.argsort(log_weights)[-32:]
    walkers = Particles(white[heaviest], run.log_likelihood(white[heaviest]))
    walkers, visited = walkers[np.arange(heaviest.size).repeat(16)], []
    for beta in (0.1, 0.3, 0.6, 0.3, 0.1, 0.3):
        walkers, _ = Path(run, None).move(walkers, Stage(1.0, sampler.proposal, beta, 4))
        visited.append(walkers)
    points = np.stack([stop.white for stop in visited], axis=1).reshape(-1, run.target.dim)
    heights = np.stack([sampler.weigh(stop) for stop in visited], axis=1).ravel()
    heavy = points[heights >= np.quantile(heights, 0.7)]
    return fit_mixture(heavy, rng=run.rng, max_shapes=4, current=sampler.proposal)
