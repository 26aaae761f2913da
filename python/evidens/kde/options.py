"""The options shared by the density calls."""

import math
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._support.checks import check_choice, check_flag, check_number, check_positive
from .kernels import Kernel, as_kernel
from .sample import Sample, read_sample

BOUNDARIES = ("linear", "reflect", "periodic")
_COMMON = frozenset(("bandwidth", "kernel", "weights", "log_weights", "nan_policy"))


class DensityOptions(TypedDict, total=False):
    """The keywords of `density`, `density_by_group` and `KDE`. `KDE` describes each."""

    bandwidth: Any
    bandwidth_matrix: ArrayLike | None
    kernel: str | Kernel
    weights: ArrayLike | None
    log_weights: ArrayLike | None
    effective_size: float | str | None
    bounds: Any
    boundary: str
    nan_policy: str
    bias_correction: bool
    adaptive: bool


@dataclass(eq=False, slots=True)
class Options:
    """How to smooth a sample. Never changed, though not frozen: that would slow every call."""

    kernel: Kernel
    #: A selector's name or a positive number. For d > 1 it may be a vector, checked with the matrix
    #: by the multivariate code.
    bandwidth: Any = "auto"
    bandwidth_matrix: Any = None
    #: One (low, high) per axis, infinite at an open end; None if every end is open.
    bounds: tuple[tuple[float, float], ...] | None = None
    boundary: str = "linear"
    bias_correction: bool = False
    adaptive: bool = False

    @property
    def selects(self) -> bool:
        """Whether the bandwidth is still to be chosen."""
        return isinstance(self.bandwidth, str) and self.bandwidth_matrix is None

    @property
    def refines(self) -> bool:
        """Whether the estimate is built on a pilot."""
        return self.adaptive or self.bias_correction

    @property
    def has_linear_boundary(self) -> bool:
        return self.bounds is not None and self.boundary == "linear"


def prepare(
    data: Any, known_layout: bool = False, /, **keywords: Unpack[DensityOptions]
) -> tuple[Sample, Options]:
    """Check a public call's data and options, and that they fit each other."""
    sample = read_sample(
        data,
        keywords.get("weights"),
        keywords.get("log_weights"),
        keywords.get("effective_size"),
        keywords.get("nan_policy", "raise"),
        known_layout,
    )
    options = read_options(keywords, sample.dimensions)
    if options.bounds:
        check_inside(sample, options)
    return sample, options


def read_options(keywords: DensityOptions, dimensions: int) -> Options:
    """The options that do not describe the rows."""
    bandwidth = keywords.get("bandwidth", "auto")
    if dimensions == 1 and not isinstance(bandwidth, str):
        bandwidth = _one_positive(bandwidth, "bandwidth")
    options = Options(as_kernel(keywords.get("kernel", "gaussian")), bandwidth)
    if not _COMMON.issuperset(keywords):
        _read_rarer(options, keywords, dimensions)
    return options


def _read_rarer(options: Options, keywords: DensityOptions, dimensions: int) -> None:
    if unknown := keywords.keys() - DensityOptions.__optional_keys__:
        known = ", ".join(DensityOptions.__annotations__)
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {known}")
    if (matrix := keywords.get("bandwidth_matrix")) is not None:
        if not (isinstance(options.bandwidth, str) and options.bandwidth == "auto"):
            raise ValueError("give bandwidth or bandwidth_matrix, not both")
        if dimensions == 1:
            options.bandwidth = math.sqrt(_one_positive(matrix, "bandwidth_matrix"))
        else:
            options.bandwidth_matrix = matrix
    options.bounds = _read_bounds(keywords.get("bounds"), dimensions)
    options.boundary = check_choice(keywords.get("boundary", "linear"), "boundary", BOUNDARIES)
    options.bias_correction = check_flag(keywords.get("bias_correction", False), "bias_correction")
    options.adaptive = check_flag(keywords.get("adaptive", False), "adaptive")
    _check_combination(options)


def check_inside(sample: Sample, options: Options) -> None:
    """Refuse data outside the bounds."""
    for axis, (low, high) in enumerate(options.bounds or ()):
        least, most = sample.low, sample.high
        if sample.dimensions > 1:
            least, most = least[axis], most[axis]
        if least < low or most > high:
            where = f" on axis {axis}" if sample.dimensions > 1 else ""
            raise ValueError(
                f"data runs from {least} to {most}{where}, outside the bounds ({low}, {high}); "
                "widen the bounds, or drop or wrap those rows"
            )


def _one_positive(value: Any, name: str) -> float:
    if isinstance(value, (list, tuple, np.ndarray)):
        if np.size(value) != 1:
            raise ValueError(f"{name} must be one number for one-dimensional data; got {value!r}")
        value = np.asarray(value).item()
    return check_positive(value, name)


def _read_bounds(bounds: Any, dimensions: int) -> tuple[tuple[float, float], ...] | None:
    if bounds is None:
        return None
    form = "(low, high)" if dimensions == 1 else f"{dimensions} pairs (low, high), one per axis"
    try:
        pairs = [bounds] if dimensions == 1 and len(bounds) != 1 else list(bounds)
        ends = [(None, None) if pair is None else (*pair,) for pair in pairs]
    except TypeError:
        ends = []
    if len(ends) != dimensions or any(len(pair) != 2 for pair in ends):
        raise ValueError(f"bounds must be {form}, with None for an open end; got {bounds!r}")
    limits = tuple((_end(low, -math.inf), _end(high, math.inf)) for low, high in ends)
    if any(low >= high for low, high in limits):
        raise ValueError(f"bounds must have low < high; got {bounds!r}")
    return limits if any(pair != (-math.inf, math.inf) for pair in limits) else None


def _end(value: Any, open_end: float) -> float:
    return open_end if value is None or value == open_end else check_number(value, "bounds")


def _check_combination(options: Options) -> None:
    if options.boundary != "linear" and options.bounds is None:
        raise ValueError(f"boundary={options.boundary!r} needs bounds=(low, high)")
    if options.boundary == "periodic" and any(
        math.isinf(low) != math.isinf(high) for low, high in options.bounds or ()
    ):
        raise ValueError("boundary='periodic' needs both ends of the period in bounds")
    if options.kernel.signed:
        for name in ("bounds", "bias_correction", "adaptive"):
            if getattr(options, name):
                raise ValueError(f"a signed kernel cannot be used with {name}; use order 2")
