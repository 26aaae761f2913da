"""A replacement for ``scipy.stats.gaussian_kde``."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import ndtr

from ._support.arrays import as_floats, read_only
from ._support.blas import one_blas_thread
from ._support.checks import check_count, check_positive
from ._support.large_arrays import slices
from ._support.types import Floats
from .kde.fitted import KDE
from .kde.kernels import as_kernel
from .kde.multivariate.boxes import box_probabilities
from .kde.multivariate.radial import radial
from .kde.multivariate.rows import Rows
from .kde.multivariate.sums import KernelSum
from .kde.options import Options
from .kde.sample import Sample, read_sample

__all__ = ["gaussian_kde"]

#: A column whose spread, given the others, is below this share of its own is rounding error.
_FLATTEST = 1e-7
#: Rows centred at a time, to stay in the cache.
_BLOCK = 8192
#: In one dimension, up to this many pairs of row and point are quicker to sum than to sweep.
_FEW_PAIRS = 20_000
#: Likewise the rows in one probability.
_FEW_ROWS = 10_000
#: Below this a box may owe its probability to tails that `box_probabilities` cuts off for d > 2.
_FAINTEST_BOX = 1e-5
_GAUSSIAN = as_kernel("gaussian")
Built = TypeVar("Built")


class gaussian_kde(scipy.stats.gaussian_kde):
    """SciPy's class, with its sums done by evidens.

    The attributes, methods and numbers are SciPy's, and densities keep their relative accuracy in
    the tails. The data is copied, so later edits to the caller's array do not move the estimate.

    Args:
        dataset: Observations, ``(n,)`` or ``(d, n)``.
        bw_method: ``"scott"`` (the default), ``"silverman"``, a number, or a function of this
            object. It gives the factor that multiplies the data's standard deviation.
        weights: A nonnegative weight for each observation.
    """

    def __init__(
        self, dataset: ArrayLike, bw_method: Any = None, weights: ArrayLike | None = None
    ) -> None:
        self.dataset = read_only(np.array(as_floats(dataset, "dataset"), ndmin=2, order="F"))
        if self.dataset.ndim != 2 or self.dataset.shape[1] <= max(len(self.dataset) - 1, 1):
            raise ValueError(
                "dataset must be (n,) or (d, n), with multiple elements and no more dimensions "
                f"than observations; got shape {np.shape(dataset)}. If rows are observations, "
                "pass the transpose"
            )
        self.d, self.n = self.dataset.shape
        own = None if weights is None else np.array(as_floats(weights, "weights"))
        try:
            rows = read_sample(self.dataset.T, own)
        except ValueError:  # whose advice on missing values is an option that is not here
            _refuse_gaps(self.dataset, "dataset")
            raise
        self._neff, self._checked = rows.kish_size, (self.dataset, rows)
        if weights is not None:
            self._weights = np.zeros(self.n)
            self._weights[slice(None) if rows.kept is None else rows.kept] = rows.shares()
        self.set_bandwidth(bw_method)

    @property
    def kde(self) -> KDE:
        """The same estimate as an `evidens.KDE`, which adds quantiles, modes, bands and plots."""
        return self._kept(_fit)

    def evaluate(self, points: ArrayLike) -> Floats:
        """The density at points of shape ``(d, m)``, or at one point of shape ``(d,)``."""
        return np.exp(self._logs_at(points))

    __call__ = evaluate

    def logpdf(self, x: ArrayLike) -> Floats:
        """The log density, at points as for `evaluate`."""
        return self._logs_at(x)

    def integrate_gaussian(self, mean: ArrayLike, cov: ArrayLike) -> float:
        """The integral of the product of this density and a normal one."""
        centre, cov = as_floats(mean, "mean").reshape(1, -1), np.atleast_2d(as_floats(cov, "cov"))
        if centre.size != self.d or cov.shape != (self.d, self.d):
            raise ValueError(
                f"mean and cov must have dimension {self.d}; got shapes {np.shape(mean)} and "
                f"{cov.shape}"
            )
        _refuse_gaps(centre, "mean")
        factor, failed = dpotrf((self.covariance + cov).T, lower=True)
        widths = factor.diagonal().tolist()
        if failed or not math.isfinite(sum(widths)):
            raise np.linalg.LinAlgError("cov must be finite and positive semidefinite")
        whitening, total = dtrtri(factor, lower=True)[0], 0.0
        # NumPy is slow to broadcast along short rows.
        centres = centre.repeat(min(self.n, _BLOCK // self.d + 1), axis=0)
        for block in slices(self.n, len(centres)):
            rows = self.dataset.T[block]
            offsets = (rows - centres[: len(rows)]).dot(whitening.T)
            halves = np.square(offsets, out=offsets).dot([-0.5] * self.d)
            total += np.exp(halves).dot(self.weights[block])
        return total / math.prod(widths) / math.tau ** (self.d / 2)

    def integrate_kde(self, other: Any) -> float:
        """The integral of the product of this density and another, of ours or of SciPy's."""
        if other.d != self.d:
            raise ValueError(f"other has {other.d} dimensions, and this estimate has {self.d}")
        rows, factor = self._rows(), _cholesky(self.covariance + other.covariance)
        logs = _log_density(as_floats(other.dataset, "other"), self.n, lambda f: f(rows, factor))
        return np.exp(logs).dot(other.weights)

    def integrate_box_1d(self, low: Any, high: Any) -> float:
        """The probability of a value between `low` and `high`."""
        if self.d != 1:
            raise ValueError(
                f"integrate_box_1d needs one dimension, not {self.d}; use integrate_box"
            )
        if self.n >= _FEW_ROWS and low <= high:
            return self.kde.probability(low, high).reshape(())[()]
        values, width = self.dataset[0], math.sqrt(self.covariance.item())
        return (ndtr((high - values) / width) - ndtr((low - values) / width)).dot(self.weights)

    def integrate_box(
        self, low_bounds: Any, high_bounds: Any, maxpts: int | None = None, *, rng: Any = None
    ) -> float:
        """The probability of a box: exact in one or two dimensions, and within 1e-5 in three or
        four. It is SciPy's estimate beyond, given `maxpts` or `rng`, and for a tiny probability
        or closely correlated data."""
        low, high = (
            np.broadcast_to(as_floats(bounds, name), self.d)
            for bounds, name in ((low_bounds, "low_bounds"), (high_bounds, "high_bounds"))
        )
        if self.d == 1:
            return self.integrate_box_1d(low[0], high[0])
        easy = (low < high) & (self.cho_cov.diagonal() ** 2 > 0.1 * self.covariance.diagonal())
        if self.d == 2 or (self.d <= 4 and maxpts is None and rng is None and easy.all()):
            mass = box_probabilities(low, high, self.dataset, self.covariance).dot(self.weights)
            if self.d == 2 or mass > _FAINTEST_BOX:
                return np.float64(mass)
        seeding = {} if rng is None else {"rng": rng}  # which older SciPy does not take
        return super().integrate_box(low, high, maxpts, **seeding)

    def resample(self, size: int | None = None, seed: Any = None) -> Floats:
        """Draw ``(d, size)`` values, by default `neff` of them. One seed gives SciPy's draws."""
        count = check_count(int(self.neff) if size is None else size, "size", minimum=0)
        random = _random_state(seed)
        rows, (root, edges) = self._rows(), self._kept(_resampler)
        draws = random.standard_normal((count, self.d)).dot(root)
        shares = random.random(count)
        if rows.weights is None:  # the edges are even but for rounding, which spares a search
            index = (shares * rows.size).astype(np.intp)
            index += edges.take(index + 1) <= shares
            index -= edges.take(index) > shares
        else:
            index = edges.searchsorted(shares, "right") - 1
        draws += rows.values.reshape(-1, self.d).take(index, axis=0)
        return draws.T

    def marginal(self, dimensions: Any) -> "gaussian_kde":
        """The estimate of the given dimensions, with the others integrated out."""
        asked = np.atleast_1d(dimensions)
        axes = [axis % self.d for axis in asked.tolist() if axis in range(-self.d, self.d)]
        if asked.dtype.kind not in "iu" or not 0 < len(asked) == len(set(axes)):
            raise ValueError(
                f"dimensions must be unique integers that index {self.d} dimensions; got {asked}"
            )
        weights = None if self._rows().kish_size == self.n else self.weights
        return gaussian_kde(self.dataset[axes], self.covariance_factor(), weights)

    def _compute_covariance(self) -> None:
        """Apply `covariance_factor`. Private in name only: users call and override it."""
        self.factor = self.covariance_factor()
        factor = check_positive(self.factor, "the factor from bw_method")
        if not hasattr(self, "_data_cho_cov"):
            self._data_covariance = _covariance(self._rows())
            self._data_cho_cov = _cholesky(self._data_covariance)
        self.covariance = self._data_covariance * (factor * factor)
        self.cho_cov = self._data_cho_cov * factor
        logs = map(math.log, self.cho_cov.diagonal().tolist())
        self.log_det = 2 * sum(logs) + self.d * math.log(math.tau)

    def _rows(self) -> Sample:
        """The checked data. A subclass may have set `dataset` itself, then or since."""
        known = getattr(self, "_checked", None)
        if known is None or known[0] is not self.dataset:
            rows = read_sample(self.dataset.T, getattr(self, "_weights", None)).copy()
            known = self._checked = (self.dataset, rows)
        return known[1]

    def _logs_at(self, points: ArrayLike) -> Floats:
        columns = np.atleast_2d(as_floats(points, "points"))
        if columns.shape == (1, self.d):
            columns = columns.T
        if columns.ndim != 2 or len(columns) != self.d:
            raise ValueError(
                f"points must have shape ({self.d}, m), as the dataset has dimension {self.d}; "
                f"got shape {np.shape(points)}"
            )
        _refuse_gaps(columns, "points")
        return _log_density(columns, self.n, self._kept)

    def _kept(self, build: Callable[[Sample, Floats], Built]) -> Built:
        """What `build` makes of the data and the kernel, made again if either was replaced."""
        rows, factor = self._rows(), self.cho_cov.tobytes()
        kept = self.__dict__.setdefault("_made", {})
        known = kept.get(build)
        if known is None or known[0] is not rows or known[1] != factor:
            known = kept[build] = (rows, factor, build(rows, self.cho_cov))
        return known[2]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_made"}


def _refuse_gaps(values: Floats, name: str) -> None:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise ValueError(f"{name} must not contain infs, NaNs or masked entries") from None


def _log_density(columns: Floats, rows: int, make: Callable[[Any], Any]) -> Floats:
    """By the quicker of the two estimators. `make` applies a builder to the data and the kernel."""
    if len(columns) == 1 and rows * columns.size > _FEW_PAIRS:
        return make(_fit).logpdf(columns[0])
    return make(_kernel_sum).log_density(columns.T)


def _kernel_sum(rows: Sample, factor: Floats) -> KernelSum:
    """The sum behind `_fit`, without a `KDE`'s fixed cost, which outlasts a small evaluation."""
    ends = np.array([rows.low, rows.high]).reshape(2, -1)
    table = Rows(rows.values.reshape(rows.size, -1), rows.weights, rows.total_weight, *ends)
    return KernelSum(table, factor, radial(_GAUSSIAN, len(factor)).profile)


def _fit(rows: Sample, factor: Floats) -> KDE:
    """The estimate whose kernel's covariance has this Cholesky factor."""
    if len(factor) == 1:
        return KDE._of(rows, Options(_GAUSSIAN, factor.item()))
    return KDE._of(rows, Options(_GAUSSIAN, bandwidth_matrix=factor.dot(factor.T)))


def _resampler(rows: Sample, factor: Floats) -> tuple[Floats, Floats]:
    """The kernel's square root and the rows' cumulative shares, as NumPy's samplers form them."""
    _, variances, axes = np.linalg.svd(factor.dot(factor.T))
    edges = np.append(0, rows.shares().cumsum())
    return np.sqrt(variances)[:, None] * axes, edges / edges[-1]


def _random_state(seed: Any) -> Any:
    """As everywhere in SciPy, None stands for NumPy's global state."""
    if seed is None or seed is np.random:
        return np.random
    is_state = isinstance(seed, np.random.Generator | np.random.RandomState)
    return seed if is_state else np.random.RandomState(seed)


@np.errstate(all="ignore")
def _covariance(rows: Sample) -> Floats:
    """What np.cov gives, without its copies of the data and its fixed cost."""
    columns, weights = rows.values.reshape(rows.size, -1).T, rows.weights
    blocks, every = slices(rows.size, _BLOCK), np.ones(min(rows.size, _BLOCK))
    # Threads that BLAS wakes go on spinning, and would slow the sums that follow.
    with one_blas_thread() if rows.values.size > max(_BLOCK // 2, rows.size) else nullcontext():
        total = sum(
            columns[:, b].dot(every[: b.stop - b.start] if weights is None else weights[b])
            for b in blocks
        )
        # Held within the range, the mean of a constant column leaves it exactly no spread.
        mean = np.minimum(np.maximum(total / rows.total_weight, rows.low), rows.high)[:, None]
        squares: Any = 0.0
        for block in blocks:
            centred = np.subtract(columns[:, block], mean, order="C")
            squares += (centred if weights is None else centred * weights[block]).dot(centred.T)
    return squares / (rows.total_weight * (1 - 1 / rows.kish_size))


def _cholesky(covariance: Floats) -> Floats:
    factor, failed = dpotrf(covariance, lower=True)
    pairs = zip(factor.diagonal().tolist(), covariance.diagonal().tolist(), strict=True)
    if failed or not all(own > max(_FLATTEST * math.sqrt(whole), 1e-150) for own, whole in pairs):
        raise np.linalg.LinAlgError(
            "the covariance of dataset is singular or out of range: the data has no spread, lies "
            "in a lower-dimensional subspace, or needs rescaling. Drop the redundant dimensions, "
            "or use evidens.KDE with a bandwidth in the data's units"
        )
    return factor
