"""Kernels that depend only on the distance r, and their constants in d dimensions."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ..._support.types import Floats
from ..kernels import Kernel
from ..univariate.mesh import legendre_rule

_POWERS = {"uniform": 0, "box": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}


class Profile(NamedTuple):
    """exp(log_height) k(r / radius), where the backends define k by its form."""

    form: str
    log_height: float
    radius: float = 1.0
    power: int = 0
    series: tuple[float, ...] = ()

    @property
    def gaussian(self) -> bool:
        return self.form == "gaussian"


@dataclass(frozen=True)
class Radial:
    """The named kernel's shape, turned about the origin and scaled to unit mass."""

    name: str
    dimensions: int

    @property
    def gaussian(self) -> bool:
        return self.name == "gaussian"

    @property
    def flat(self) -> bool:
        return _POWERS.get(self.name) == 0

    @cached_property
    def profile(self) -> Profile:
        d, radius = self.dimensions, 0.5 if self.name == "box" else 1.0
        if self.gaussian:
            return Profile("gaussian", -d / 2 * math.log(2 * math.pi))
        log_height = -_log_sphere(d) - self._log_moment(d) - d * math.log(radius)
        form = "power" if self.name in _POWERS else "cone"
        return Profile(form, log_height, radius, _POWERS.get(self.name, 0))

    @cached_property
    def deviation(self) -> float:
        """The standard deviation along one axis."""
        if self.gaussian:
            return 1.0
        d = self.dimensions
        mean_square = math.exp(self._log_moment(d + 2) - self._log_moment(d))
        return self.profile.radius * math.sqrt(mean_square / d)

    @property
    def reach(self) -> float:
        """The distance beyond which under 1e-9 of the mass lies along one axis."""
        return 6.0 if self.gaussian else self.profile.radius

    @cached_property
    def log_roughness(self) -> float:
        """The log of the integral of K^2."""
        d, (_, log_height, radius, *_) = self.dimensions, self.profile
        if self.gaussian:
            return -d / 2 * math.log(4 * math.pi)
        return 2 * log_height + _log_sphere(d) + self._log_moment(d, 2) + d * math.log(radius)

    @cached_property
    def gaussian_equivalent(self) -> float:
        """The bandwidth at which this kernel smooths as much as a Gaussian of bandwidth 1."""
        excess = self.log_roughness - Radial("gaussian", self.dimensions).log_roughness
        return math.exp((excess - 4 * math.log(self.deviation)) / (self.dimensions + 4))

    def offsets(self, normals: Floats, uniforms: Floats) -> Floats:
        """Draws from a compact kernel, each made of d normal draws and a uniform one."""
        volumes, masses = self._mass_by_volume
        radii = np.interp(uniforms, masses, volumes) ** (1 / self.dimensions) * self.profile.radius
        return normals * (radii / np.sqrt(np.einsum("ij,ij->i", normals, normals)))[:, None]

    @cached_property
    def _mass_by_volume(self) -> tuple[Floats, Floats]:
        """Shares of the support's volume, from the centre out, and the mass within each."""
        volumes = np.linspace(0, 1, 2049) ** 2
        heights = self._shape(((volumes[1:] + volumes[:-1]) / 2) ** (2 / self.dimensions))
        masses = np.r_[0, np.cumsum(heights * np.diff(volumes))]
        return volumes, masses / masses[-1]

    def self_convolution(self, tolerance: float) -> Profile:
        """K * K, with about this error as a share of its peak."""
        series = self._self_convolution.series
        needed = np.flatnonzero(np.abs(series) > tolerance).max(initial=0) + 1
        return self._self_convolution._replace(series=series[:needed])

    @cached_property
    def _self_convolution(self) -> Profile:
        """For a compact kernel this is smooth in sqrt(2 - r), and is fitted as a series."""
        if self.gaussian:
            return Profile("gaussian", self.log_roughness, math.sqrt(2))
        degree = 32 + 6 * math.isqrt(self.dimensions) + 160 * (self.name == "triangular")
        places = np.polynomial.chebyshev.chebpts1(degree + 1)
        overlaps = np.array([self._overlap(2 - (x + 1) ** 2 / 2) for x in places])
        series = np.polynomial.chebyshev.chebfit(places, overlaps / self._overlap(0.0), degree)
        return Profile("series", self.log_roughness, 2 * self.profile.radius, 0, tuple(series))

    def _shape(self, squares: Floats) -> Floats:
        squares = np.minimum(squares, 1)
        return (1 - squares) ** self.profile.power if self.name in _POWERS else 1 - np.sqrt(squares)

    def _log_moment(self, order: float, exponent: int = 1) -> float:
        """The log of the integral of k(r)^exponent r^(order - 1) over [0, 1]."""
        if self.name in _POWERS:
            return _log_beta(order / 2, exponent * _POWERS[self.name] + 1) - math.log(2)
        return _log_beta(order, exponent + 1)

    def _across(self, along: Floats, apart: float) -> Floats:
        """Up to a constant, the integral of the shape times a copy centred at `apart`, over the
        plane at each place on that axis."""
        shares, weights = legendre_rule(64)
        widths = np.sqrt(np.maximum(1 - along**2, 0))
        squares = (widths[:, None] * shares) ** 2
        values = self._shape(along[:, None] ** 2 + squares)
        values *= self._shape((along[:, None] - apart) ** 2 + squares)
        d = self.dimensions
        return widths ** (d - 1) * (values @ (weights * shares ** (d - 2)))

    def _overlap(self, apart: float) -> float:
        """Half of the lens where two supports meet, cut where the second kernel has its tip."""
        shares, weights = legendre_rule(64)
        tip, middle = math.acos(min(apart, 1)), math.acos(apart / 2)
        total = 0.0
        for first, last in ((0, tip), (tip, middle)):
            angles = first + (last - first) * shares
            slices = self._across(np.cos(angles), apart) * np.sin(angles)
            total += (last - first) * float(slices @ weights)
        return total


@lru_cache(maxsize=64)
def radial(kernel: Kernel, dimensions: int) -> Radial:
    if kernel.signed:
        raise ValueError(
            f"kernel has order {kernel.order}, and signed kernels are one-dimensional; in "
            f"{dimensions} dimensions use order 2, with bias_correction=True for a smaller bias"
        )
    return Radial(kernel.name, dimensions)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _log_sphere(dimensions: int) -> float:
    """The log of the unit sphere's surface."""
    return math.log(2) + dimensions / 2 * math.log(math.pi) - math.lgamma(dimensions / 2)
