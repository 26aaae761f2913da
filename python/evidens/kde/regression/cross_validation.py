"""The leave-one-out bandwidth of a local regression."""

import numpy as np

from ..._support.types import Floats
from ..bandwidth import Selection
from ..kernels import Kernel
from .polynomials import Groups, fit_from_sums

#: Beyond this many distinct x, neighbours are merged for the search.
MOST_GROUPS = 4096


def select(groups: Groups, kernel: Kernel, degree: int) -> Selection:
    """Scan from the spacing of x to past its range, then narrow in on the lowest score."""
    if len(groups.x) < degree + 2:
        raise ValueError(
            f"choosing a bandwidth for degree {degree} needs at least {degree + 2} distinct x; "
            f"got {len(groups.x)}. Give a bandwidth or a lower degree"
        )
    if len(groups.x) > MOST_GROUPS:
        groups = groups.merged(np.arange(0, len(groups.x), -(-len(groups.x) // MOST_GROUPS)))
    unit = 1 / kernel.shape.reach if kernel.compact else 0.4
    least, most = unit * np.median(np.diff(groups.x)), unit * 4 * (groups.x[-1] - groups.x[0])
    count = int(np.clip(8 * (np.log(most) - np.log(least)), 16, 96))
    trials, scores = np.geomspace(least, most, count), np.empty(0)
    bandwidths = np.empty(0)
    for _ in range(4):
        found = [_score(groups, kernel, degree, h) for h in trials.tolist()]
        bandwidths, firsts = np.unique(np.append(bandwidths, trials), return_index=True)
        scores = np.append(scores, found)[firsts]
        best = int(scores.argmin())
        low, high = bandwidths[max(best - 1, 0)], bandwidths[min(best + 1, len(scores) - 1)]
        trials = np.geomspace(low, high, 8)[1:-1]
    return Selection(float(bandwidths[best]), "lscv", "lscv", bandwidths, scores)


def _score(groups: Groups, kernel: Kernel, degree: int, h: float) -> float:
    """The mean squared leave-one-out residual, (y - fit) / (1 - leverage).

    An observation that the others cannot predict is predicted by the mean of y, which is 0.
    """
    values, leverages, safety = fit_from_sums(groups, kernel, degree, h, groups.x)
    usable = (safety > 1e4) & (leverages < 1 - 1e-6)
    predicted: Floats = np.where(usable, values, 0)
    squares = groups.scatter + groups.counts * (groups.y - predicted) ** 2
    return float((squares / (1 - np.where(usable, leverages, 0)) ** 2).sum() / groups.counts.sum())
