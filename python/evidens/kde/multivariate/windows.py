"""The weights with which a point is shared among the nodes of a lattice.

They are fitted by least squares to reproduce the waves that a Gaussian is made of (Fessler and
Sutton 2003). A B-spline of the same width needs nearly twice the nodes along each axis.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._support.types import Floats
from ..univariate.mesh import legendre_rule


@dataclass(frozen=True, eq=False)
class Window:
    """Covers `order` nodes that are `spacing` bandwidths apart."""

    order: int
    spacing: float
    #: Where the Gaussian is cut off, in bandwidths.
    reach: float
    #: The fit may damp a wave of w radians a node by exp(-a w^2 - b w^4), which `taps` undo. These
    #: are the a and b that leave the least error.
    damping: tuple[float, float]

    @cached_property
    def margin(self) -> int:
        return math.ceil(self.reach / self.spacing)

    @cached_property
    def terms(self) -> Floats:
        """Node j has weight sum_k terms[k, j] t^k, for a point t past the middle of its cell."""
        angles = np.linspace(-np.pi, np.pi, 129)[:, None]
        places = np.polynomial.chebyshev.chebpts1(self.order) / 2
        damped = np.exp(-self.damping[0] * angles**2 - self.damping[1] * angles**4)
        # As the angles take both signs, a shifted cosine stands for the cosine and the sine.
        nodes, points = (
            self._gaussian(angles) * np.cos(angles * x + np.pi / 4) for x in (self._nodes, places)
        )
        weights = np.linalg.lstsq(nodes / damped, points, rcond=0)[0]
        return np.linalg.solve(np.vander(places, increasing=True), weights.T)

    def spectrum(self, angles: Floats) -> Floats:
        """The Gaussian's transform, in radians a node, over that of two windows."""
        shares, weights = legendre_rule(16)
        heights = np.vander(shares - 0.5, self.order, increasing=True) @ self.terms
        waves = np.cos(angles[:, None, None] * (self._nodes - shares[:, None] + 0.5))
        own = (waves * heights).sum(axis=2) @ weights
        return self._gaussian(angles) / own**2 * (math.sqrt(2 * np.pi) / self.spacing)

    @cached_property
    def taps(self) -> Floats:
        """What to convolve with, between spreading the rows and reading the points."""
        taps = np.fft.irfft(self.spectrum(2 * np.pi * np.fft.rfftfreq(256)))
        return taps[np.arange(-self.margin, self.margin + 1)]

    @property
    def _nodes(self) -> Floats:
        return np.arange(self.order, dtype=np.float64) - (self.order - 1) / 2

    def _gaussian(self, angles: Floats) -> Floats:
        return np.exp(-((angles / self.spacing) ** 2) / 2)


#: For a lone row, the worst case, these err by under 5e-5 of the peak in three dimensions.
ROUGH = (Window(4, 0.295, 4.4, (0.1915, 0.00189)), Window(6, 0.56, 4.45, (0.2283, 0.00535)))
#: This errs by under 1e-12.
EXACT = (Window(12, 0.27, 7.5, (0.512, 0.0067)),)
