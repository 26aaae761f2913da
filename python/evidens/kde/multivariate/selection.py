"""Choosing a bandwidth matrix."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..._support.arrays import read_only
from ..._support.checks import check_choice
from ..._support.types import Floats
from ..options import Options
from ..sample import Sample
from . import cross_validation, curvature, factors, plug_in
from .box import Box
from .radial import Radial, radial
from .rows import Rows
from .spread import covariance_factor, robust_factor, too_thin_error
from .sums import KernelSum
from .ties import untie

METHODS = ("auto", "normal_reference", "plugin", "lscv", "likelihood")
#: A Gaussian this many rounding steps wide leaves a ripple of 0.5%.
_STEPS_PER_BANDWIDTH = 0.55
_MAX_ROWS = 2**21
#: Long tails take more passes over a lattice that outgrows the cache, so fewer rows are used.
_FAR_FLUNG_ROWS = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A bandwidth matrix, and how it was chosen.

    Attributes:
        method: The selector asked for.
        rule: What decided H: that selector, or ``"rounding"`` if the data's rounding step did.
        bandwidth_matrix: H.
        factor: The lower triangular L with H = L L^T.
    """

    method: str
    rule: str
    bandwidth_matrix: Floats
    factor: Floats

    @property
    def bandwidth(self) -> Floats:
        """The kernel's extent along each axis, in the data's units."""
        return factors.axis_scales(self.factor)

    def __repr__(self) -> str:
        bandwidth = ", ".join(f"{h:.4g}" for h in self.bandwidth)
        rule = f" by {self.rule}" if self.rule != self.method else ""
        return f"Selection(bandwidth {bandwidth}, {self.method}{rule})"

    def _state(self) -> dict[str, Any]:
        return {f"selection_{item.name}": getattr(self, item.name) for item in fields(self)}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        method, rule, *matrices = (state[f"selection_{item.name}"] for item in fields(cls))
        return cls(str(method), str(rule), *(np.asarray(each, np.float64) for each in matrices))


@np.errstate(over="ignore", invalid="ignore")  # from outliers near the limit of float64
def select(sample: Sample, options: Options) -> Selection:
    d = sample.dimensions
    method = check_choice(options.bandwidth, f"the bandwidth selector in {d} dimensions", METHODS)
    kernel, rows = radial(options.kernel, d), Rows.of_sample(sample)
    if method == "normal_reference":
        size, steps, spread = sample.effective_size, np.zeros(d), covariance_factor(rows)
        factor = spread * (plug_in.normal_scale(size, d) * kernel.gaussian_equivalent)
    else:
        spread = robust_factor(rows)
        factor, size, steps = _from_data(sample, spread, kernel, Box.of(options), method)
    rule, plain = method, factor / kernel.gaussian_equivalent
    if options.refines:
        factor = factor * _corrected_widening(plain, spread, size)
    if options.adaptive:
        factor = factor * _adaptive_widening(rows, plain, size)
    if any(steps):
        floor = np.diag(steps) * (_STEPS_PER_BANDWIDTH / kernel.deviation)
        factor, free = factors.at_least(factor, floor), factors.log_volume(factor)
        rule = "rounding" if factors.log_volume(factor) > free + 1e-9 else method
    if factors.is_degenerate(factor):
        raise too_thin_error()
    matrix = factors.to_matrix(factor)
    if factors.fits_matrix(factor):
        factor = np.asarray(np.linalg.cholesky(matrix))  # to the last bit, as the matrix would give
    return Selection(method, rule, matrix, read_only(factor))


def _from_data(
    sample: Sample, spread: Floats, kernel: Radial, box: Box | None, method: str
) -> tuple[Floats, float, Floats]:
    """The factor, the sample size that it suits, and each axis's rounding step."""
    d, rows = sample.dimensions, Rows.of_sample(sample)
    if sample.correlated:
        # Neighbours in a chain would pass for fine structure.
        stride = min(sample.kish_size / sample.effective_size / 2, len(rows) / (20 * d))
        rows = rows.take(np.arange(0, len(rows), max(int(stride), 1)))
    few = rows.thinned(_MAX_ROWS // d * 2)
    distinct, size, steps = untie(few)
    size *= 1 if few is rows else rows.kish_size() / few.kish_size()
    if sample.effective_size != sample.kish_size:
        size = min(size, sample.effective_size) if sample.correlated else sample.effective_size
    if box is not None and steps.any():
        distinct = Rows.of(box.fold(distinct.values), distinct.weights)

    def resized(factor: Floats, used: Rows, wanted: float) -> Floats:
        return factor * (used.kish_size() / wanted) ** (1 / (d + 4))

    far = (rows.high - rows.low > 200 * factors.axis_scales(spread)).any()
    used = distinct.thinned(min(curvature.row_limit(d), _FAR_FLUNG_ROWS if far else _MAX_ROWS))
    rule = plug_in.two_stage if method == "plugin" else plug_in.self_consistent
    factor = rule(used, spread, box) * kernel.gaussian_equivalent
    if method in ("lscv", "likelihood") and len(distinct) > 1:
        searched = distinct.thinned(cross_validation.row_limit(kernel))
        start, used = resized(factor, used, searched.kish_size()), searched
        factor = cross_validation.minimise(used, kernel, box, start, method, spread)
    return resized(factor, used, size), size, steps


def _corrected_widening(factor: Floats, spread: Floats, size: float) -> float:
    """How much wider than the plain Gaussian `factor` a bias-corrected estimate's should be.

    With the leading bias removed, the best bandwidth shrinks as n^(-1 / (d + 8)). The constants
    were fitted on normal mixtures, against `detail`: 1 for normal data, less for finer features.
    """
    d = len(factor)
    ratio = math.exp((factors.log_volume(factor) - factors.log_volume(spread)) / d)
    detail = min(max(ratio / plug_in.normal_scale(size, d), 0.25), 1)
    return 1.3 * detail**0.3 * size ** (1 / (d + 4) - 1 / (d + 8))


def _adaptive_widening(rows: Rows, factor: Floats, size: float) -> float:
    """Half of what keeps the plain Gaussian `factor` in the dense parts, which it was chosen for.

    Local widths leave more bias after the correction than a fixed one, so large samples take less.
    The constants were fitted on normal mixtures.
    """
    probes, d = rows.thinned(512), rows.dimensions
    logs = KernelSum(rows, factor, Radial("gaussian", d).profile).log_density(probes.values, True)
    logs = np.maximum(logs, logs.max() - 12)
    shares, heights = probes.shares(), np.exp(logs - logs.max())
    dense = math.log(shares @ heights**2 / (shares @ heights)) + logs.max()
    widening = min(math.exp((dense - shares @ logs) / d), 6)
    return math.sqrt(widening) * max(size / 2000, 1) ** (-0.54 / (d + 4))
