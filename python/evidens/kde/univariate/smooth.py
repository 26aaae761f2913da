"""The textbook kernel sum, and what every estimate built on it offers."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._support.large_arrays import ROWS_IN_A_STEP, slices
from ..._support.types import Floats, Numbers
from ..kernels import Kernel
from .series import taylor_shapes
from .sums import Sums

#: Between these, a bandwidth, its reciprocal and its multiples are all finite.
LEAST_BANDWIDTH, MOST_BANDWIDTH = 1e-306, 1e306


class Estimate(Protocol):
    """A density of u = x / h: h times the density of x, which keeps it near 1 in any units.

    Points are finite and inside the bounds. The mass may differ from 1 until it is normalised.
    """

    def series(self, points: Floats, order: int = 0) -> Floats:
        """The Taylor series at each point; row 0 is the density."""

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        """The log density, accurate in far tails; `skipped` as for `Sums.scaled`."""


def unit_margin(kernel: Kernel) -> float:
    """How far a curve extends past the data, in bandwidths."""
    return kernel.shape.reach if kernel.compact else 3 + kernel.order / 2


@dataclass(eq=False, slots=True)
class Smooth:
    """sum_i w_i K((x - x_i) / h) / total."""

    sums: Sums
    kernel: Kernel
    h: float
    total: float

    @property
    def reach(self) -> float:
        """How far an observation's kernel extends, in the data's units."""
        return self.kernel.shape.reach * self.h

    @property
    def margin(self) -> float:
        return self.h * unit_margin(self.kernel)

    def series(self, points: Floats, order: int = 0) -> Floats:
        series = self.sums.at(taylor_shapes(self.kernel.shape, order), self.h, points)
        series *= 1 / self.total
        if not self.kernel.signed:
            np.abs(density := series[0], out=density)  # rounding can leave a zero just negative
        return series

    def log(
        self, points: Floats, skipped: Numbers | None = None, beside: Floats | None = None
    ) -> Floats:
        """`beside` holds logs that these will be added to, which bounds the accuracy needed."""
        beside = None if beside is None else np.exp(beside) * self.total
        sums, exponents = self.sums.scaled([self.kernel.shape], self.h, points, skipped, beside)
        return self.log_of(sums[0], exponents)

    def log_of(self, mantissas: Floats, exponents: Floats) -> Floats:
        """The log density from what `Sums.scaled` gives, in place of the mantissas."""
        for rows in slices(len(mantissas), ROWS_IN_A_STEP):
            logs = mantissas[rows]
            with np.errstate(divide="ignore"):
                np.log(np.maximum(logs, 0, out=logs), out=logs)
            logs += exponents[rows]
            logs -= math.log(self.total)
        return mantissas
