"""What is left of a kernel inside a box, whatever its tilt and however many bounds meet.

One whitened coordinate of a radial kernel has a known distribution, and given it the rest are the
same kernel in one dimension fewer. So each in turn can be confined to the range that the bounds
leave it, and a cubature rule over all but the last gives the moments (Genz 1992).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from ..univariate.mesh import legendre_rule
from .cubature import side_rule, sobol_points
from .radial import Radial

#: A bound further than this many standard deviations cuts under 4e-6 of a Gaussian, and is ignored.
_GAUSSIAN_REACH = 4.5
_TABLE_CELLS = 2048
#: Nodes along each side of a product rule, near two bounds and near more. Up to a tilt
#: a Gaussian's integrand is smooth, and needs fewer.
_SMOOTH_SIDES = {0: (1, 1), 0.06: (6, 6), 0.3: (8, 8), 0.7: (14, 12), 0.9: (32, 20)}
_STEEP_SIDES, _COMPACT_SIDES = (64, 32), (32, 14)
#: The most nodes in a rule, which are quasi-random if a product would have more.
_MAX_NODES, _MAX_ROUGH_NODES = 2**13, 2**7


class Cut(NamedTuple):
    """For the mass a, mean m and covariance V of the cut kernel, in its standard deviations."""

    log_mass: Floats
    #: m^T V^-1 m
    offset: Floats
    #: V^-1 m, as (axis, point).
    slopes: Floats


class Truncation:
    """Cuts a kernel whose bounded axes have the given correlation."""

    def __init__(self, kernel: Radial, correlation: Floats) -> None:
        self._kernel, self._correlation = kernel, correlation
        #: In standard deviations.
        self.reach = _GAUSSIAN_REACH if kernel.gaussian else kernel.reach / kernel.deviation
        # At least the greatest correlation, and near 1 if the kernel is thin in any direction.
        tilt = -np.linalg.eigvalsh(np.tril(correlation, -1)).min(initial=0)
        fewest = next(
            (sides for most, sides in _SMOOTH_SIDES.items() if tilt <= most), _STEEP_SIDES
        )
        self._sides = fewest if kernel.gaussian else _COMPACT_SIDES

    def cut(self, below: Floats, above: Floats, rough: bool = False) -> Cut:
        """Between (axis, point) ends, which are infinite beyond `reach`."""
        kernel, axes = self._kernel, len(below)
        tables = _tables(kernel, 1 if kernel.gaussian else axes)
        few = (rough and kernel.dimensions > 3) or axes > 32
        rules = _rules(kernel, axes, self._sides, _MAX_ROUGH_NODES if few else _MAX_NODES)
        found = primitives("multivariate").truncate(
            tables, not kernel.gaussian, rules, self._correlation, below, above
        )
        return Cut(found[0], found[1], found[2:])


@lru_cache(maxsize=8)
def _tables(kernel: Radial, levels: int) -> Floats:
    """(level, place, 4): each coordinate's partial moments over [-1, 1], and its quantiles."""
    fine, tables = 8 * _TABLE_CELLS, np.empty((levels, _TABLE_CELLS + 1, 4))
    edges = np.linspace(-1, 1, fine + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    power = 1 if kernel.profile.form == "cone" else kernel.profile.power
    for level, table in enumerate(tables):
        if kernel.gaussian:
            masses = np.exp(-((kernel.reach * middles) ** 2) / 2)
        else:
            masses = (1 - middles**2) ** (power + (kernel.dimensions - level - 1) / 2)
        terms = masses / masses.sum() * middles ** np.arange(3)[:, None]
        moments = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))
        table[:, :3] = moments[:, ::8].T
        # Quantiles are steep in the tails, so their probabilities crowd there.
        lower = np.interp(np.linspace(1e-6, 1, _TABLE_CELLS // 2 + 1) ** 2 / 2, moments[0], edges)
        table[:, 3] = np.r_[lower, -lower[-2::-1]]
    return tables


@lru_cache(maxsize=8)
def _rules(kernel: Radial, axes: int, sides: tuple[int, int], most: int) -> list[Floats]:
    """For one axis, two and so on: the nodes' weights, radii and probabilities, as rows."""
    radii, shares = _radii(kernel)
    rules = [np.vstack([shares, radii])]
    for count in range(1, axes):
        side = sides[count > 1]
        if side**count * len(radii) > most:
            places = sobol_points(most, axes)
            head = np.full(most, 1 / most), radii[shares.cumsum().searchsorted(places[-1])]
            return [*rules, np.vstack([*head, places[:-1]])]
        places, weights = side_rule(side, sides in _SMOOTH_SIDES.values())
        index = np.array([np.arange(side**count) // side**k % side for k in range(count)])
        weights = np.outer(shares, weights[index].prod(axis=0)).reshape(-1)
        rules.append(
            np.vstack([weights, radii.repeat(side**count), np.tile(places[index], len(radii))])
        )
    return rules


def _radii(kernel: Radial) -> tuple[Floats, Floats]:
    """The kernel's radius in standard deviations, or for a mixture its radii and their shares.

    The cone is a mixture of Epanechnikov kernels: with probability 1 / (d + 2) one whose radius r
    has density proportional to r^d, and otherwise the one of full size.
    """
    radius, d = kernel.reach / kernel.deviation, kernel.dimensions
    if kernel.profile.form != "cone":
        return np.array([radius]), np.ones(1)
    places, weights = legendre_rule(4)
    return radius * np.r_[1, places ** (1 / (d + 1))], np.r_[d + 1, weights] / (d + 2)
