"""The kernels and their constants."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

from .._support.arrays import as_floats
from .._support.backend import primitives
from .._support.checks import check_choice, check_count, check_positive
from .shapes import GaussianShape, PolynomialShape, Shape

_ONE, _HALF = Fraction(1), Fraction(1, 2)
#: Each kernel up to a constant factor.
_PROFILES: dict[str, Shape] = {
    "gaussian": GaussianShape((1,)),
    "epanechnikov": PolynomialShape((-_ONE, _ONE), ((1, 0, -1),)),
    "uniform": PolynomialShape((-_ONE, _ONE), ((1,),)),
    "box": PolynomialShape((-_HALF, _HALF), ((1,),)),
    "triangular": PolynomialShape((-_ONE, Fraction(0), _ONE), ((1, 1), (1, -1))),
    "biweight": PolynomialShape((-_ONE, _ONE), ((1, 0, -2, 0, 1),)),
    "triweight": PolynomialShape((-_ONE, _ONE), ((1, 0, -3, 0, 3, 0, -1),)),
}
KERNEL_NAMES = tuple(_PROFILES)


@dataclass(frozen=True)
class Kernel:
    """A kernel K, made by `evidens.kernel`. Call it on u to get K(u).

    Attributes:
        name: The family, such as ``"epanechnikov"``.
        order: The first power whose moment is not zero. Above 2, K is negative in places.
    """

    name: str
    order: int
    shape: Shape = field(repr=False, compare=False)

    def __call__(self, u: Any) -> Any:
        values = as_floats(u, "u")
        flat = primitives("kde").shape_values(self.shape.packed, values.reshape(-1))
        return flat.reshape(values.shape)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel, (self.name, self.order)

    @property
    def signed(self) -> bool:
        """Whether K takes negative values."""
        return self.order > 2

    @property
    def compact(self) -> bool:
        """Whether K is zero outside an interval."""
        return isinstance(self.shape, PolynomialShape)

    @cached_property
    def jumps(self) -> bool:
        """Whether K is discontinuous at the edge of its support."""
        return self.compact and bool(self.shape.packed.table[0, 0, 0])

    @cached_property
    def roughness(self) -> float:
        """The integral of K^2."""
        return float(self.shape.squared.moment(0))

    @cached_property
    def second_moment(self) -> float:
        """The integral of u^2 K(u), which is 0 for a signed kernel."""
        return 0.0 if self.signed else self.leading_moment

    @cached_property
    def leading_moment(self) -> float:
        """The integral of u^order K(u), which sets the bias."""
        return float(self.shape.moment(self.order))

    @cached_property
    def canonical_scale(self) -> float:
        """The factor d for which the AMISE-optimal bandwidth is d (n R)^(-1 / (2 order + 1)).

        R is the integral of the density's squared derivative of that order.
        """
        bias = self.leading_moment / math.factorial(self.order)
        return (self.roughness / (2 * self.order * bias**2)) ** (1 / (2 * self.order + 1))

    @cached_property
    def efficiency(self) -> float:
        """The share of the sample that the Epanechnikov of this order needs for the same AMISE."""
        best = kernel("epanechnikov", self.order)
        moments = abs(best.leading_moment / self.leading_moment) ** (1 / self.order)
        return best.roughness / self.roughness * moments

    def equivalent_bandwidth(self, h: float, other_kernel: "str | Kernel") -> float:
        """The bandwidth at which `other_kernel` smooths as much as this kernel does at `h`."""
        other = as_kernel(other_kernel)
        if other.order != self.order:
            raise ValueError(
                f"other_kernel has order {other.order} and this kernel {self.order}; how their "
                "bandwidths relate depends on the data, so select one for each"
            )
        return check_positive(h, "h") * (other.canonical_scale / self.canonical_scale)


def kernel(name: str = "gaussian", order: int = 2) -> Kernel:
    """A kernel by name.

    Args:
        name: ``gaussian``, ``epanechnikov``, ``uniform``, ``box``, ``triangular``, ``biweight`` or
            ``triweight``.
        order: 2, or 4 or 6 for a signed kernel: the named one times the even polynomial that
            cancels its lower moments.
    """
    check_choice(name, "kernel", KERNEL_NAMES)
    if check_count(order, "order") not in (2, 4, 6):
        raise ValueError(f"order must be 2, 4 or 6; got {order}")
    return _build(name, int(order))


def as_kernel(value: Any) -> Kernel:
    """A kernel from a name or a kernel."""
    if isinstance(value, Kernel):
        return value
    return _build(check_choice(value, "kernel", _PROFILES), 2)


@cache
def _build(name: str, order: int) -> Kernel:
    profile, size = _PROFILES[name], order // 2
    # Gauss-Jordan elimination in exact fractions, for unit mass and zero moments below `order`.
    rows = [
        [*(Fraction(profile.moment(2 * (i + j))) for j in range(size)), Fraction(i == 0)]
        for i in range(size)
    ]
    for i in range(size):
        pivot = [entry / rows[i][i] for entry in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    factor = tuple(0 if power % 2 else rows[power // 2][-1] for power in range(order - 1))
    return Kernel(name, order, profile.times(factor))
