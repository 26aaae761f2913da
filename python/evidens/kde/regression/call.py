"""The public call."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._support.arrays import as_floats, finite_floats
from ..._support.backend import primitives
from ..._support.checks import check_choice, check_count, check_positive
from ..._support.errors import warn
from ..._support.types import Floats
from ..bandwidth import Selection
from ..kernels import Kernel, as_kernel
from ..univariate.mesh import MAX_POINTS
from ..univariate.sums import in_order, restored
from .cross_validation import select
from .polynomials import Groups, fit


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """A local regression at some points.

    Attributes:
        points: The points.
        values: The fitted y there; NaN where the kernel reaches no observation.
        bandwidth: The h used.
        degree: The degree of the local polynomials.
        selection: The mean squared leave-one-out residual against h; None if h was given.
    """

    points: Floats
    values: Floats
    bandwidth: float
    degree: int
    selection: Selection | None

    def __repr__(self) -> str:
        return (
            f"Regression({self.values.size} points, degree {self.degree}, "
            f"bandwidth {self.bandwidth:.4g})"
        )


def local_regression(
    x: ArrayLike,
    y: ArrayLike,
    points: Any,
    *,
    degree: int = 1,
    bandwidth: float | str = "lscv",
    kernel: str | Kernel = "epanechnikov",
    nan_policy: str = "raise",
) -> Regression:
    """Fit a kernel-weighted polynomial about each point, in O((n + m) log n).

    Where the kernel reaches too few distinct x for the degree, a lower one is used.

    Args:
        x: The predictor, ``(n,)``.
        y: The response, ``(n,)``.
        points: Where to fit, or a count of even points over the range of `x`.
        degree: 0 (Nadaraya-Watson), 1 or 2.
        bandwidth: The kernel's h, or ``"lscv"`` to minimise the leave-one-out squared error.
        kernel: A name or an `evidens.kernel` of order 2.
        nan_policy: ``"omit"`` leaves out rows where x or y is missing.
    """
    shape, degree = as_kernel(kernel), check_count(degree, "degree", minimum=0, maximum=2)
    if shape.signed:
        raise ValueError("local_regression needs a kernel of order 2; raise the degree instead")
    groups, centre, unit = _read_groups(x, y, nan_policy)
    if isinstance(points, int | np.integer):
        count = check_count(points, "points", minimum=2, maximum=MAX_POINTS)
        points = np.linspace(groups.x[0], groups.x[-1], count)
    at = finite_floats(points, "points")
    selection = None
    if isinstance(bandwidth, str):
        check_choice(bandwidth, "bandwidth, unless it is a number,", ("lscv",))
        selection = select(groups, shape, degree)
        with np.errstate(over="ignore"):
            selection = replace(selection, scores=selection.scores * unit * unit)
    h = selection.bandwidth if selection else check_positive(bandwidth, "bandwidth")
    increasing, order = in_order(at.ravel())
    fitted = restored(fit(groups, shape, degree, h, increasing), order)
    values = (centre + unit * fitted).reshape(at.shape)
    if empty := np.isnan(values).sum():
        warn(f"{empty} points are beyond the kernel's reach from every x, so their fit is NaN")
    return Regression(at, values, h, degree, selection)


def _read_groups(x: Any, y: Any, nan_policy: str) -> tuple[Groups, float, float]:
    """The rows merged by x, with y standardised by the centre and unit returned."""
    x, y = (np.atleast_1d(as_floats(v, name).squeeze()) for v, name in ((x, "x"), (y, "y")))
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(
            f"x and y must be vectors of one length; got shapes {x.shape} and {y.shape}"
        )
    if check_choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit":
        present = ~(np.isnan(x) | np.isnan(y))
        x, y = x[present], y[present]
    if not len(x):
        raise ValueError("x and y are empty")
    support = primitives("support")
    for values, name in ((x, "x"), (y, "y")):
        if not math.isfinite(support.scan(values, 1)[0][2]):
            finite_floats(values, name)  # names the fault, unless the sum only overflowed
    x, y = support.sort(x, y)
    ((low, high, total, _),) = support.scan(y, 1)
    centre = total / len(y) if math.isfinite(total) else low / 2 + high / 2
    y -= centre
    y /= (unit := max(high - centre, centre - low) or 1.0)
    rows, distinct = Groups(x, np.ones(len(x)), y, np.zeros(len(x))), x[1:] != x[:-1]
    groups = rows if distinct.all() else rows.merged(np.flatnonzero(np.append(True, distinct)))
    return groups, centre, unit
