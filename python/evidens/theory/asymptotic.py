"""Large-sample error, and the bandwidths that minimise it. Arguments broadcast."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import finite_floats, positive_floats
from ..kde.kernels import Kernel, as_kernel


def amise(
    h: ArrayLike, n: ArrayLike, curvature: ArrayLike, kernel: str | Kernel = "gaussian"
) -> Any:
    """The asymptotic mean integrated squared error, ``R(K) / (n h) + h^4 m2(K)^2 curvature / 4``.

    Args:
        h: The bandwidth.
        n: The sample size.
        curvature: The integral of the density's squared second derivative. For a signed kernel,
            use the derivative of the kernel's order.
        kernel: A kernel or its name.
    """
    kernel, h = as_kernel(kernel), positive_floats(h, "h")
    bias = h**kernel.order * kernel.leading_moment / math.factorial(kernel.order)
    variance = kernel.roughness / (positive_floats(n, "n") * h)
    return variance + bias**2 * positive_floats(curvature, "curvature", or_zero=True)


def optimal_bandwidth(n: ArrayLike, curvature: ArrayLike, kernel: str | Kernel = "gaussian") -> Any:
    """The bandwidth that minimises `amise`, which describes the arguments."""
    kernel = as_kernel(kernel)
    information = positive_floats(n, "n") * positive_floats(curvature, "curvature")
    return kernel.canonical_scale * information ** (-1 / (2 * kernel.order + 1))


def pointwise_bandwidth(
    n: ArrayLike,
    density: ArrayLike,
    second_derivative: ArrayLike,
    kernel: str | Kernel = "gaussian",
) -> Any:
    """The bandwidth with the least asymptotic mean squared error at one point.

    It is infinite at a point of inflection, where the leading term of the bias vanishes.

    Args:
        n: The sample size.
        density: The density at the point.
        second_derivative: Its second derivative there. For a signed kernel, use the derivative of
            the kernel's order.
        kernel: A kernel or its name.
    """
    kernel = as_kernel(kernel)
    bend = np.abs(finite_floats(second_derivative, "second_derivative"))
    with np.errstate(divide="ignore"):
        stretch = bend ** (-2 / (2 * kernel.order + 1))
    return optimal_bandwidth(n, 1 / positive_floats(density, "density"), kernel) * stretch
