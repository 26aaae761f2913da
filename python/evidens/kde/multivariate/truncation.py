"""What is left of a kernel inside a box, whatever its tilt and however many bounds meet.

One whitened coordinate of a radial kernel has a known distribution, and given it the rest are the
same kernel in one dimension fewer. So each in turn can be confined to the range that the bounds
leave it, and a cubature rule over all but the last gives the moments (Genz 1992).
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._support.backend import primitives
from ..._support.types import Floats
from .cubature import gauss_legendre, lattice_rule, product_rule
from .radial import Radial

#: A bound further than this many standard deviations cuts under 4e-6 of a Gaussian, and is ignored.
_GAUSSIAN_REACH = 4.5
_TABLE_CELLS = 2048
#: Nodes near two bounds, along each side near three, and near more; by the greatest correlation.
_GAUSSIAN_NODES = {0.0: (1, 1, 1), 0.25: (6, 5, 61), math.inf: (16, 9, 251)}
_COMPACT_NODES = (20, 9, 251)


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
        tilt = np.abs(np.tril(correlation, -1)).max(initial=0)
        fewest = next(nodes for most, nodes in _GAUSSIAN_NODES.items() if tilt <= most)
        self._nodes = fewest if kernel.gaussian else _COMPACT_NODES

    def cut(self, below: Floats, above: Floats) -> Cut:
        """Between (axis, point) ends, which are infinite beyond `reach`."""
        kernel, axes = self._kernel, len(below)
        tables = _tables(kernel, 1 if kernel.gaussian else axes)
        rules = _rules(kernel, axes, self._nodes)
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
        table[:, 3] = np.interp(np.linspace(1e-6, 1 - 1e-6, len(table)), moments[0], edges)
    return tables


@lru_cache(maxsize=8)
def _rules(kernel: Radial, axes: int, nodes: tuple[int, int, int]) -> list[Floats]:
    """For one, two, three and all axes: the nodes' weights, radii and probabilities, as rows."""
    radii, shares = _radii(kernel)
    rules = []
    for count in range(min(axes, 3)):
        places, weights = product_rule(nodes[count > 1], count)
        head = np.outer(shares, weights).reshape(-1), radii.repeat(len(weights))
        rules.append(np.vstack([*head, np.tile(places, len(radii))]))
    if axes > 3:
        places = lattice_rule(nodes[2], axes)
        head = np.full(nodes[2], 1 / nodes[2]), radii[shares.cumsum().searchsorted(places[-1])]
        rules.append(np.vstack([*head, places[:-1]]))
    return rules


def _radii(kernel: Radial) -> tuple[Floats, Floats]:
    """The kernel's radius in standard deviations, or for a mixture its radii and their shares.

    The cone is a mixture of Epanechnikov kernels: with probability 1 / (d + 2) one whose radius r
    has density proportional to r^d, and otherwise the one of full size.
    """
    radius, d = kernel.reach / kernel.deviation, kernel.dimensions
    if kernel.profile.form != "cone":
        return np.array([radius]), np.ones(1)
    places, weights = gauss_legendre(4)
    return radius * np.r_[1, places ** (1 / (d + 1))], np.r_[d + 1, weights] / (d + 2)
