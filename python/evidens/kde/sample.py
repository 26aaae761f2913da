"""Checked observations with their weights."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._support.arrays import as_numbers, column_names, read_only
from .._support.autocorrelation import autocorrelation_time
from .._support.backend import primitives
from .._support.checks import check_choice, check_number
from .._support.large_arrays import stepwise
from .._support.log_weights import relative_weights
from .._support.types import Floats, Numbers

MAX_DIMENSIONS = 4096


@dataclass(eq=False, slots=True)
class Sample:
    """Finite observations with positive weights. The arrays may still be the caller's own.

    It is never changed, though not frozen: that would slow every call.
    """

    #: (n,), or (n, d) with d > 1.
    values: Numbers
    #: None for equal weights. Not normalised, but safe to sum and to square.
    weights: Numbers | None
    total_weight: float
    #: (sum w)^2 / sum w^2, which is n for equal weights.
    kish_size: float
    #: What selectors and bands use: `kish_size`, the user's number, or the size after
    #: autocorrelation.
    effective_size: float
    #: The least and greatest value: floats, or (d,) arrays.
    low: Any
    high: Any
    #: Whether the rows are in chain order and `effective_size` allows for that.
    correlated: bool = False
    names: tuple[str, ...] | None = None
    #: A mask of the caller's rows that are here, if some were missing or had no weight.
    kept: Numbers | None = None
    #: The rows of weight zero: their indices among the rows that are not missing, and their values.
    weightless: tuple[Numbers, Floats] | None = None
    #: Whether the rows only stand for the observations, as a sketch's points do.
    summarised: bool = False
    #: Whether one-dimensional data came as (n, 1), so that points may come as (m, 1).
    is_column: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def dimensions(self) -> int:
        return 1 if self.values.ndim == 1 else self.values.shape[1]

    def shares(self) -> Floats:
        """The weights, scaled to sum to 1."""
        if self.weights is None:
            return np.full(self.size, 1 / self.size)
        return np.divide(self.weights, self.total_weight, dtype=np.float64)

    def copy(self, *, if_needed: bool = False) -> Self:
        """The same sample in read-only float64 arrays of its own, or `if_needed` in any such."""

        def private(array: Numbers) -> Floats:
            is_plain = if_needed and array.dtype == np.float64 and array.flags.c_contiguous
            if is_plain and array.flags.aligned:
                return read_only(array)
            if array.ndim == 1:
                return read_only(primitives("support").copy_floats(array))
            return read_only(np.array(array, dtype=np.float64, order="C"))

        weights = None if self.weights is None else private(self.weights)
        return replace(self, values=private(self.values), weights=weights)


def read_sample(
    data: Any,
    weights: Any = None,
    log_weights: Any = None,
    effective_size: Any = None,
    nan_policy: Any = "raise",
    known_layout: bool = False,
) -> Sample:
    """Check the data and weights in one pass each. Copies only to drop rows or rescale weights.

    A few rows of many columns are taken for a transposed array, unless the layout is known.
    """
    omit = check_choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    names = column_names(data)
    values = _rows(data, known_layout or names is not None)
    if is_column := values.shape[1:] == (1,):
        values = values[:, 0]
    weights = raw_weights(weights, log_weights, len(values))
    low, high, total = _extent(values)
    sums = weight_sums(weights, len(values))
    kept = weightless = None
    if sums is None or not math.isfinite(total):
        values, weights, kept, weightless = _usable_rows(values, weights, omit)
        low, high, _ = _extent(values)
        sums = weight_sums(weights, len(values))
        assert sums is not None
    sample = Sample(values, weights, *sums, sums[1], low, high)
    sample.names, sample.is_column = names, is_column
    sample.kept, sample.weightless = kept, weightless
    return sample if effective_size is None else _with_effective_size(sample, effective_size)


def _rows(data: Any, known_layout: bool) -> Numbers:
    values = as_numbers(data, "data")
    if values.ndim not in (1, 2):
        raise ValueError(f"data must have shape (n,) or (n, d); got shape {values.shape}")
    if values.size == 0:
        raise ValueError("data is empty")
    if values.ndim == 2:
        rows, columns = values.shape
        if columns > MAX_DIMENSIONS or (
            not known_layout and rows <= 16 and columns > max(16, 4 * rows)
        ):
            raise ValueError(
                f"data has shape {values.shape}: {rows} observations in {columns} dimensions. Rows "
                "are observations, so if it is (d, n), pass its transpose, data.T. The limit is "
                f"{MAX_DIMENSIONS} dimensions"
            )
    return values


def raw_weights(weights: Any, log_weights: Any, rows: int) -> Numbers | None:
    """The weights as given, of the right length but otherwise unchecked."""
    if weights is None and log_weights is None:
        return None
    if weights is not None and log_weights is not None:
        raise ValueError("give weights or log_weights, not both")
    name = "weights" if log_weights is None else "log_weights"
    array = one_per_row(
        as_numbers(weights if log_weights is None else log_weights, name), name, rows
    )
    if log_weights is None:
        return array
    logs = array.astype(np.float64, copy=False)
    if not (largest := logs.max()) < np.inf:
        raise ValueError("log_weights contains NaN or +inf; use -inf for a weight of zero")
    if largest == -np.inf:
        raise ValueError("log_weights are all -inf, so all weights are zero")
    return relative_weights(logs)


def one_per_row(array: Any, name: str, rows: int) -> Any:
    """The array, which may be lazy, unless it is not a vector of that length."""
    if array.shape != (rows,):
        raise ValueError(
            f"{name} must have length {rows}, one value for each row of data; got shape "
            f"{array.shape}"
        )
    return array


def _extent(values: Numbers) -> tuple[Any, Any, float]:
    """Each column's least and greatest value, and a sum that is NaN if any value is."""
    support = primitives("support")
    if values.ndim == 1:
        return support.scan(values, 1)[0][:3]
    if values.flags.c_contiguous and values.shape[1] <= support.MAX_SCAN_COLUMNS:
        extents = support.scan(values.reshape(-1), values.shape[1])
    else:
        extents = [support.scan(column, 1)[0] for column in values.T]
    low, high = np.array(extents).T[:2]
    return low, high, sum(extent[2] for extent in extents)


def weight_sums(weights: Numbers | None, rows: int) -> tuple[float, float] | None:
    """The total weight and Kish's size; None if the weights need a closer look."""
    if weights is None:
        return float(rows), float(rows)
    ((low, high, total, squares),) = primitives("support").scan(weights, 1)
    usable = low > 0 and 1e-30 < high < 1e30 and total > 0
    return (total, total * (total / squares)) if usable else None


def _usable_rows(
    values: Numbers, weights: Numbers | None, omit: bool
) -> tuple[Numbers, Numbers | None, Numbers | None, tuple[Numbers, Floats] | None]:
    """The slow path: name what is wrong, or drop the rows that do not count."""

    def in_a_row(test: np.ufunc) -> Numbers:
        return stepwise(test if values.ndim == 1 else lambda rows: test(rows).any(axis=1), values)

    missing = in_a_row(np.isnan)
    if (infinite := in_a_row(np.isinf)).any():
        raise ValueError(f"data is infinite in row {infinite.argmax()}; remove or clip such rows")
    if missing.any() and not omit:
        raise ValueError(
            f"data is NaN, masked or missing in {missing.sum()} of {len(values)} rows, first in "
            f"row {missing.argmax()}; pass nan_policy='omit' to leave them out"
        )
    if missing.all():
        raise ValueError("data is NaN, masked or missing in every row")
    keep = ~missing
    if weights is not None:
        weights = _scaled_weights(
            stepwise(lambda k, w: np.where(k, w, np.float64(0)), keep, weights)
        )
        keep = weights > 0
    if keep.all():
        return values, weights, None, None
    held = stepwise(operator.getitem, values, keep)
    if weights is None:
        return held, None, keep, None
    weightless = np.flatnonzero(~keep[~missing]), values[~keep & ~missing].astype(np.float64)
    return held, stepwise(operator.getitem, weights, keep), keep, weightless


def _scaled_weights(weights: Floats) -> Floats:
    """Checks a private array, and scales it in place."""
    least, most = weights.min(), weights.max()
    if not (math.isfinite(least) and math.isfinite(most)):
        raise ValueError(
            f"weights is NaN, missing or infinite in row {np.isfinite(weights).argmin()}"
        )
    if least < 0:
        hint = "; if they are logarithms, pass them as log_weights" if most <= 0 else ""
        raise ValueError(f"weights must not be negative, as in row {(weights < 0).argmax()}{hint}")
    if most == 0:
        raise ValueError("weights are all zero; at least one must be positive")
    weights /= most
    return weights


def _with_effective_size(sample: Sample, effective_size: Any) -> Sample:
    if not isinstance(effective_size, str):
        size = check_number(effective_size, "effective_size")
        if size < 1:
            raise ValueError(f"effective_size must be at least 1; got {size}")
        return replace(sample, effective_size=size)
    check_choice(effective_size, "effective_size, unless it is a number,", ("autocorrelation",))
    columns = sample.values.reshape(sample.size, -1).T
    shares = None if sample.weights is None else sample.shares()
    ends = zip(np.atleast_1d(sample.low), np.atleast_1d(sample.high), strict=True)
    time = 1.0
    for column, (low, high) in zip(columns, ends, strict=True):
        # The terms of the weighted mean's error; the slowest column sets the size.
        terms = np.subtract(column, low / 2 + high / 2, dtype=np.float64)
        terms /= high / 2 - low / 2 or 1
        if shares is not None:
            terms -= terms @ shares
            terms *= shares
        time = max(time, float(autocorrelation_time(terms[None])))
    return replace(sample, effective_size=max(sample.kish_size / time, 1), correlated=True)
