"""Local bandwidths and multiplicative bias correction."""

import math
from dataclasses import dataclass

import numpy as np

from ..._support.types import Floats, Numbers
from ..options import Options
from .boundaries import Bounds
from .series import product
from .smooth import Estimate, Smooth
from .sums import Sums

#: Local bandwidths follow the pilot density to the power of minus this.
SENSITIVITY = 0.5
#: The pilot's bandwidth, in units of h.
PILOT = 1.0
#: Local bandwidths are mixtures of neighbouring rungs h * RUNG^k.
RUNG = math.sqrt(2)
LOWEST_RUNG, HIGHEST_RUNG = -6, 8


@dataclass(frozen=True, eq=False)
class Ladder:
    """How the rows of a sorted sample are shared among a few bandwidths."""

    #: For each bandwidth: its ratio to h, its rows, and the share of their weight that it takes.
    rungs: list[tuple[float, Numbers, Floats]]

    @classmethod
    def from_pilot(cls, pilot: Floats, weights: Floats) -> "Ladder":
        """Abramson's rule: bandwidth h where the pilot density is at its geometric mean."""
        logs = np.log(pilot)
        height = -SENSITIVITY / math.log(RUNG) * (logs - logs @ weights / weights.sum())
        height = np.clip(height, LOWEST_RUNG, HIGHEST_RUNG)
        rungs = []
        for rung in range(math.floor(height.min()), math.ceil(height.max()) + 1):
            shares = 1 - np.abs(height - rung)
            if len(rows := np.flatnonzero(shares * weights > 0)):
                rungs.append((RUNG**rung, rows, shares[rows]))
        return cls(rungs)


class Mixture:
    """The sum of one estimate for each rung of a ladder."""

    def __init__(self, whole: Smooth, ladder: Ladder, bounds: Bounds) -> None:
        values, weights = whole.sums.sorted
        assert weights is not None
        self.ladder = ladder
        self.parts = []
        for ratio, rows, shares in ladder.rungs:
            own = values[rows]
            sums = Sums(own, weights[rows] * shares, own[0], own[-1], is_sorted=True)
            self.parts.append(Smooth(sums, whole.kernel, whole.h * ratio, whole.total))
        self._estimates = [bounds.applied_to(part) for part in self.parts]

    def series(self, points: Floats, order: int = 0) -> Floats:
        powers = np.arange(1, order + 2)[:, None]
        total = np.zeros((order + 1, len(points)))
        for (ratio, _, _), estimate in zip(self.ladder.rungs, self._estimates, strict=True):
            total += estimate.series(points, order) / ratio**powers
        return total

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        total = np.full(len(points), -np.inf)
        for (ratio, rows, _), estimate in zip(self.ladder.rungs, self._estimates, strict=True):
            own = None
            if skipped is not None:
                own = np.minimum(np.searchsorted(rows, skipped), len(rows) - 1)
                own[rows[own] != skipped] = -1
            total = np.logaddexp(total, estimate.log(points, own) - math.log(ratio))
        return total


@dataclass(frozen=True, eq=False)
class Corrected:
    """A pilot estimate times a smooth of the data weighted by 1 / pilot.

    The second factor estimates density / pilot, which cancels the h^2 term of the bias (Jones,
    Linton and Nielsen, 1995).
    """

    pilot: Estimate
    ratio: Estimate

    def series(self, points: Floats, order: int = 0) -> Floats:
        return product(self.pilot.series(points, order), self.ratio.series(points, order))

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        return self.pilot.log(points, skipped) + self.ratio.log(points, skipped)


def widening(options: Options, size: float) -> float:
    """The ratio of this estimator's bandwidth to the plain sum's."""
    return 1.5 if options.bias_correction else 1.0
