"""A fit for funnels: posteriors in which a few coordinates set the spread of the others.

No fit to draws reaches down such a neck, since the draws do not. But with those coordinates held
fixed the rest is nearly Gaussian, so a Laplace approximation at each node of a grid over them gives
both a shape and its mass (as in INLA: Rue, Martino and Chopin 2009).
"""

from dataclasses import dataclass

import numpy as np

from .._support.blas import one_blas_thread
from .._support.log_weights import normalised_weights
from .._support.types import Floats
from .mixture import Gaussian, Mixture, log_prior
from .modes import Mode, log_height, settle
from .proposals import coverage
from .target import Target

MAX_SPREADS = 3
#: The grid stops growing at this many nodes, or likelihood evaluations.
MAX_NODES, MAX_CALLS = 256, 1_500_000
#: It grows only from nodes with more than this share of the mass.
MIN_SHARE = 3e-4
#: The length of the vector of log width ratios between neighbouring nodes.
SPACING = 1.4
#: A shape's standard deviation along the grid, in node spacings.
OVERLAP = 0.55
#: Group effects with a sharp peak or heavy tails are wider than their curvature says.
WIDENINGS = (1.0, 1.3, 1.8, 2.5, 3.5, 5.0)
MIN_COVERAGE, GOOD_COVERAGE = 0.05, 0.4

Index = tuple[int, ...]


def spread_coordinates(white: Floats, log_likelihood: Floats, effective_size: float) -> list[int]:
    """Coordinates along which the log density of posterior draws rises steadily.

    About a Gaussian's centre it has no such trend, and a variance of dim / 2.
    """
    heights = (log_likelihood + log_prior(white)).clip(-1e100)
    heights, rest, found = heights - heights.mean(), white - white.mean(axis=0), list[int]()
    by_chance = min(white.shape[1] / 4, 20 * heights.var() / effective_size)
    least = max(1, by_chance, heights.var() / 20) * len(white)
    while len(found) < min(MAX_SPREADS, white.shape[1] - 1):
        units = rest / (np.linalg.norm(rest, axis=0) + 1e-300)
        explained = np.square(np.einsum("i,ij->j", heights, units))
        explained[found] = 0
        if explained.max() < least:
            break
        found.append(int(explained.argmax()))
        unit = units[:, found[-1]]
        rest = rest - np.outer(unit, np.einsum("i,ij->j", unit, rest))
    return found


def fit_funnel(
    target: Target, fixed: list[int], white: Floats, rng: np.random.Generator
) -> Mixture | None:
    """A shape at each node, starting amid the draws `white`; None if they do not fit."""
    grid = _Grid(target, fixed, white)
    shares = {index: share for index, share in grid.grow().items() if share > MIN_SHARE / 10}
    if len(shares) < 3:
        return None
    # The masses are only estimates, so even them out a little.
    weights = np.array(list(shares.values())) + 0.1 / len(shares)
    best, most = None, MIN_COVERAGE
    for widening in WIDENINGS:
        mixture = Mixture([grid.shape(index, widening) for index in shares], weights)
        if (value := coverage(target, mixture, rng)) > most:
            best, most = mixture, value
        if most > GOOD_COVERAGE or (best and value < 0.7 * most):
            break
    return best


@dataclass
class _Section:
    """The posterior of the `free` coordinates, with the others as they are in `point`."""

    target: Target
    point: Floats
    free: list[int]
    dim: int
    calls: int = 0

    def log_likelihood(self, white: Floats) -> Floats:
        points = np.tile(self.point, (len(white), 1))
        points[:, self.free] = white
        return self.target.log_likelihood(points)


class _Grid:
    """Modes of the free coordinates, at nodes whose knots are laid as the grid reaches them."""

    def __init__(self, target: Target, fixed: list[int], white: Floats) -> None:
        self._target, self._fixed = target, fixed
        self._free = [i for i in range(target.dim) if i not in fixed]
        spreads = white[:, fixed].std(axis=0) + 1e-12
        offsets = (white[:, fixed] - np.median(white[:, fixed], axis=0)) / spreads
        start = white[np.square(offsets).sum(axis=1).argmin()]
        #: On each axis, the knots by number, and the gaps between them.
        self._knots = [{0: float(start[i])} for i in fixed]
        self._first_gaps, origin = spreads / 2, (0,) * len(fixed)
        self._tried = {origin}
        mode = self._climb(start[fixed], start[self._free], np.eye(len(self._free)))
        self.nodes: dict[Index, Mode] = {origin: mode} if mode else {}

    def grow(self) -> dict[Index, float]:
        """Surround the heaviest open node until all are light, and return the nodes' shares."""
        closed, budget = set[Index](), self._target.calls + MAX_CALLS
        while self.nodes:
            shares = self._shares()
            best = max(shares, key=lambda index: shares[index] * (index not in closed))
            is_spent = len(shares) >= MAX_NODES or self._target.calls > budget
            if is_spent or best in closed or shares[best] < MIN_SHARE:
                return shares
            closed.add(best)
            self._surround(best)
        return {}

    def _shares(self) -> dict[Index, float]:
        """Each node's share of the mass."""
        masses = [
            mode.log_mass
            - np.square(self._place(index)).sum() / 2
            + np.log(self._cell(index)).sum()
            for index, mode in self.nodes.items()
        ]
        return dict(zip(self.nodes, normalised_weights(np.array(masses)), strict=True))

    def _surround(self, index: Index) -> None:
        """Add the neighbours of a node."""
        here = self.nodes[index].shape
        for axis, knots in enumerate(self._knots):
            for side in (-1, 1):
                if (other := _beside(index, axis, side)) in self._tried:
                    continue
                self._tried.add(other)
                if other[axis] in knots:
                    mode = self._climb(self._place(other), here.mean, here.factor)
                else:
                    mode = self._lay_knot(index, axis, side)
                if mode:
                    self.nodes[other] = mode

    def _lay_knot(self, index: Index, axis: int, side: int) -> Mode | None:
        """The mode at a new knot, which is as far out as keeps its shape and mass like the last."""
        here, place, knots = self.nodes[index], self._place(index), self._knots[axis]
        gap = min(1.3 * self._cell(index)[axis], 1.0)
        for _ in range(4):
            place[axis] = knots[index[axis] + side] = knots[index[axis]] + side * gap
            mode = self._climb(place, here.shape.mean, here.shape.factor)
            if (excess := _distance(here, mode) / SPACING if mode else 3) < 1.15:
                break
            gap /= min(excess, 4)
        return mode

    def _climb(self, place: Floats, start: Floats, root: Floats) -> Mode | None:
        point = np.zeros(self._target.dim)
        point[self._fixed] = place
        section = _Section(self._target, point, self._free, len(self._free))
        height = log_height(section, start[None])[0]
        return settle(section, start, height, root, []) if height > -np.inf else None

    def _place(self, index: Index) -> Floats:
        return np.array([knots[k] for knots, k in zip(self._knots, index, strict=True)])

    def _cell(self, index: Index) -> Floats:
        """The spacing of the knots about a node."""
        widths = self._first_gaps.copy()
        for axis, (knots, k) in enumerate(zip(self._knots, index, strict=True)):
            if len(near := [knots[j] for j in (k - 1, k, k + 1) if j in knots]) > 1:
                widths[axis] = (near[-1] - near[0]) / (len(near) - 1)
        return widths

    def shape(self, index: Index, widening: float) -> Gaussian:
        """The node's Gaussian, spread over its cell and leaning towards its neighbours."""
        own, fixed, free = self.nodes[index].shape, self._fixed, self._free
        mean, root = np.zeros(self._target.dim), np.zeros((self._target.dim,) * 2)
        mean[fixed], mean[free] = self._place(index), own.mean
        root[np.ix_(free, free)] = widening * own.factor
        for axis, width in enumerate(OVERLAP * self._cell(index)):
            root[fixed[axis], fixed[axis]] = width
            line = [_beside(index, axis, side) for side in (-1, 0, 1)]
            known = [i for i in line if i in self.nodes]
            low, high = known[0], known[-1]
            if run := self._place(high)[axis] - self._place(low)[axis]:
                rise = self.nodes[high].shape.mean - self.nodes[low].shape.mean
                root[free, fixed[axis]] = width * rise / run
        return Gaussian.from_root(mean, root)


def _beside(index: Index, axis: int, side: int) -> Index:
    return (*index[:axis], index[axis] + side, *index[axis + 1 :])


@one_blas_thread()
def _distance(first: Mode, second: Mode) -> float:
    ratios = np.linalg.svd(first.shape.inverse.linear(second.shape.factor.T), compute_uv=False)
    return float(np.hypot(np.linalg.norm(np.log(ratios)), (first.log_mass - second.log_mass) / 2))
