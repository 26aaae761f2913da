"""The one-shot density calls."""

import importlib
from typing import Any, Unpack

from numpy.typing import ArrayLike

from .._support.checks import check_choice
from .._support.large_arrays import is_lazy, is_long_map
from . import univariate
from .curve import Curve
from .kernels import Kernel, as_kernel
from .options import DensityOptions, prepare
from .sample import Sample, read_sample
from .univariate.plain import plain_curve


def engine(sample: Sample) -> Any:
    """The package that estimates in the sample's dimension. The two offer the same names."""
    if sample.dimensions == 1:
        return univariate
    return importlib.import_module(".multivariate", __package__)


def density(data: ArrayLike, points: Any = None, **options: Unpack[DensityOptions]) -> Curve:
    """Estimate a density at some points in one shot, without a copy of the data.

    Args:
        data: Observations, ``(n,)`` or ``(n, d)``. A Dask or memory-mapped array is read a chunk
            at a time.
        points: A count of even points over the data, the points themselves (a tuple of axes for
            d > 1), or ``None`` for points that resolve the curve.
        **options: As for `KDE`.

    Returns:
        The points, the density at them and the bandwidth used.
    """
    if is_lazy(data) or is_long_map(data):
        return importlib.import_module(".chunked", __package__).density(data, points, options)
    if curve := plain_curve(data, points, options):
        return curve
    sample, settings = prepare(data, **options)
    return engine(sample).density(sample, settings, points)


def select_bandwidth(
    data: ArrayLike, method: str = "auto", **options: Unpack[DensityOptions]
) -> Any:
    """Choose a bandwidth from the data.

    Args:
        data: Observations, ``(n,)`` or ``(n, d)``.
        method: ``auto``, ``lscv``, ``likelihood``, and for d = 1 ``silverman``, ``scott``, ``sj``
            or ``isj``, for d > 1 ``normal_reference`` or ``plugin``.
        **options: As for `KDE`, except the bandwidth itself.

    Returns:
        The h for the kernel asked for; for d > 1, a bandwidth matrix.
    """
    if not isinstance(method, str) or options.keys() & {"bandwidth", "bandwidth_matrix"}:
        raise TypeError("select_bandwidth takes the name of a selector as method, and no bandwidth")
    options["bandwidth"] = method
    sample, settings = prepare(data, **options)
    selection = engine(sample).select(sample, settings)
    return selection.bandwidth if sample.dimensions == 1 else selection.bandwidth_matrix


def cv_score(
    data: ArrayLike,
    bandwidths: ArrayLike,
    *,
    criterion: str = "lscv",
    kernel: str | Kernel = "gaussian",
    weights: ArrayLike | None = None,
    log_weights: ArrayLike | None = None,
    nan_policy: str = "raise",
) -> Any:
    """The exact leave-one-out criterion at each bandwidth. Lower is better.

    With ``f_-i`` the estimate without observation i and weights that sum to 1, ``lscv`` is
    ``integral(f^2) - 2 sum_i w_i f_-i(x_i)`` and ``likelihood`` is ``-sum_i w_i log f_-i(x_i)``,
    which is infinite if a compact kernel leaves an observation alone.

    Args:
        data: Observations, ``(n,)`` or ``(n, d)``.
        bandwidths: A bandwidth or an array of them; for d > 1, numbers or matrices.
        criterion: ``"lscv"`` or ``"likelihood"``.
        kernel: As for `KDE`.
        weights: As for `KDE`.
        log_weights: As for `KDE`.
        nan_policy: As for `KDE`.

    Returns:
        A score for each bandwidth, or a number for a single one.
    """
    check_choice(criterion, "criterion", ("lscv", "likelihood"))
    sample = read_sample(data, weights, log_weights, nan_policy=nan_policy)
    return engine(sample).cv_score(sample, as_kernel(kernel), bandwidths, criterion)[()]
