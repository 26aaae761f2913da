"""Multiplicative bias correction, and local bandwidths built on it."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..._support.types import Floats, Numbers
from ..kernels import Kernel, kernel
from ..options import Options
from .boundaries import OPEN, Bounds
from .mesh import fill_runs, runs_around
from .series import product, quotient
from .smooth import Estimate, Smooth
from .sums import Sums

#: Local bandwidths run from h to h * 2^(LEVELS - 1).
LEVELS = 5
#: A finer level takes half of the blend where its detail has this many times the noise's energy.
THRESHOLD = 4.2
#: Energies are averaged by a Gaussian this many of the level's own widths wide.
WINDOW = 2.0
#: A level takes no share below this r^3, which an isolated observation does not reach.
LEAST_CUBE = 0.05
GAUSSIAN = kernel("gaussian")


def widening(options: Options, size: float) -> float:
    """This estimator's bandwidth over the plain sum's.

    With a bias of order h^4 the best h falls as n^(-1/9) and not n^(-1/5). The constants and the
    gentler growth were fitted on the Marron-Wand densities, whose fine features hold h down.
    """
    return (0.83 if options.adaptive else 1.55) * (max(size, 20) / 200) ** 0.04


@dataclass(frozen=True, eq=False)
class Rows:
    """Sorted values, to be smoothed with various weights."""

    values: Floats
    weights: Floats
    total: float

    def smooth(self, shape: Kernel, h: float, factors: Floats | float = 1.0) -> Smooth:
        values = self.values
        weights = np.maximum(self.weights * factors, 1e-300)
        return Smooth(
            Sums(values, weights, values[0], values[-1], is_sorted=True), shape, h, self.total
        )

    def density(self, estimate: Estimate) -> Floats:
        """An estimate at each row, where it is positive and accurate however slight the weights."""
        density = estimate.series(self.values)[0]
        if len(faint := np.flatnonzero(density < 1e-6 * density.max())):
            density[faint] = np.exp(estimate.log(self.values[faint]))
        return np.maximum(density, 1e-300)


class Corrected:
    """A pilot estimate times a smooth of the data weighted by 1 / pilot.

    The second factor estimates density / pilot, which cancels the h^2 term of the bias (Jones,
    Linton and Nielsen, 1995).
    """

    def __init__(self, rows: Rows, shape: Kernel, h: float, bounds: Bounds) -> None:
        self.parts = [rows.smooth(shape, h)]
        self.pilot = bounds.applied_to(self.parts[0])
        self.pilot_at_rows = rows.density(self.pilot)
        self.ratio = bounds.applied_to(rows.smooth(shape, h, 1 / self.pilot_at_rows))

    def series(self, points: Floats, order: int = 0) -> Floats:
        return product(self.pilot.series(points, order), self.ratio.series(points, order))

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        return self.pilot.log(points, skipped) + self.ratio.log(points, skipped)


class Adaptive:
    """A blend of corrected estimates at bandwidths h, 2h, 4h, ..., weighted differently at each x.

    From the coarsest level down, each finer one replaces a share s(x) of the blend so far. Its
    detail is its difference from the next level; with r the detail's local energy over THRESHOLD
    times what sampling noise alone would give, s is about r^3 / (1 + r^3). So the bandwidth is
    small only where the data shows structure at that scale, as in wavelet block thresholding.
    """

    def __init__(self, rows: Rows, shape: Kernel, h: float, bounds: Bounds, size: float) -> None:
        widths = [h * 2**k for k in range(LEVELS) if k < 2 or h * 2**k < bounds.high - bounds.low]
        # The coarsest level is a plain sum, which gives an isolated observation its whole weight.
        coarsest = rows.smooth(shape, widths.pop())
        self.h, self._coarsest, self.parts = h, bounds.applied_to(coarsest), [coarsest]
        self._top = len(widths)
        self._levels: list[tuple[int, Corrected, Share]] = []
        coarse = self._coarsest.series(rows.values)[0]
        for k in reversed(range(self._top)):
            level = Corrected(rows, shape, widths[k], bounds)
            fine = level.pilot_at_rows * level.ratio.series(rows.values)[0]
            # Dividing by the density turns a mean over the rows into an integral over x.
            energy = (fine - coarse / 2) ** 2 / np.maximum(fine, 1e-300)
            energy *= size / (THRESHOLD * _detail_noise(shape))
            width, coarse = shape.equivalent_bandwidth(widths[k], GAUSSIAN), fine
            shares = _shares_at_rows(rows, energy, width, bounds)
            if (used := np.convolve(shares > 0, np.ones(3))[1:-1] > 0).any():
                share = Share(rows.values, shares, width, coarsest.reach, bounds)
                self._levels.append((k, level, share))
                self.parts.append(
                    Rows(rows.values[used], rows.weights[used], rows.total).smooth(shape, widths[k])
                )

    def series(self, points: Floats, order: int = 0) -> Floats:
        halves = 0.5 ** np.arange(1, order + 2)[:, None]
        blend = self._coarsest.series(points, order) * halves**self._top
        for k, level, share in self._levels:
            taken, left = share.series(points, order, self.h)
            blend = product(taken, level.series(points, order) * halves**k) + product(left, blend)
        return blend

    def log(self, points: Floats, skipped: Numbers | None = None) -> Floats:
        blend = self._coarsest.log(points, skipped) - self._top * math.log(2)
        for k, level, share in self._levels:
            with np.errstate(divide="ignore"):
                (taken,), (left,) = map(np.log, share.series(points, 0, self.h))
            blend = np.logaddexp(taken + level.log(points, skipped) - k * math.log(2), left + blend)
        return blend


def _shares_at_rows(rows: Rows, energy: Floats, width: float, bounds: Bounds) -> Floats:
    folding = bounds if bounds.boundary == "periodic" else OPEN
    energy, weight = (
        folding.applied_to(rows.smooth(GAUSSIAN, WINDOW * width, factors)).series(rows.values)[0]
        for factors in (np.minimum(energy, 1e6), 1.0)
    )
    cube = (energy / np.maximum(weight, 1e-9 * weight.max())) ** 3
    return np.maximum(cube - LEAST_CUBE, 0) / (cube + 1 - LEAST_CUBE)


class Share:
    """The share s(x) of one level, from its values at the rows.

    They are carried level across gaps and tails as far as `reach`, so that a coarse level cannot
    rise again away from the data, and blurred so that the blend stays smooth.
    """

    def __init__(
        self, values: Floats, shares: Floats, width: float, reach: float, bounds: Bounds
    ) -> None:
        periodic = bounds.boundary == "periodic"
        runs = runs_around(values[shares > 0], reach)
        knots = np.unique(fill_runs(*bounds.fit_runs(*runs, reach), width))
        taken = np.interp(
            knots, values, shares, period=bounds.high - bounds.low if periodic else None
        )
        if not periodic:
            taken[np.isin(knots, runs)] = 0
        mesh, folding = Rows(knots, np.ones(len(knots)), 1.0), bounds if periodic else OPEN
        self.width = width
        self._smooths = [
            folding.applied_to(mesh.smooth(GAUSSIAN, width, f)) for f in (taken, 1 - taken)
        ]

    def series(self, points: Floats, order: int, h: float) -> tuple[Floats, Floats]:
        """The series of s and of 1 - s, in powers of dx / h."""
        units = (h / self.width) ** np.arange(order + 1)[:, None]
        taken, left = (smooth.series(points, order) * units for smooth in self._smooths)
        left[0] += 1e-12  # away from every knot, the share is 0
        return quotient(taken, taken + left), quotient(left, taken + left)


@cache
def _detail_noise(shape: Kernel) -> float:
    """The roughness of the kernel that turns the data into a level's detail, at h = 1.

    To first order a corrected estimate has the kernel 2 K - K * K.
    """
    step = shape.shape.reach / 128
    u = np.arange(-1024, 1024) * step
    fine, coarse = (np.fft.fft(np.fft.ifftshift(shape(u / h))).real * step / h for h in (1, 2))
    return float(np.mean((fine * (2 - fine) - coarse * (2 - coarse)) ** 2) / step)
