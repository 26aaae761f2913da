"""Leave-one-out densities and the exact cross-validation criteria."""

from typing import Any

import numpy as np

from ..._support.arrays import positive_floats
from ..._support.backend import primitives
from ..._support.large_arrays import ROWS_IN_A_STEP, slices
from ..._support.log_weights import weight_of_others
from ..._support.types import Floats
from ..kernels import Kernel
from ..options import Options
from ..sample import Sample
from ..shapes import Shape
from .model import Model
from .sums import Sums

#: Up to this many rows, leaving one out also refits the pilot and the normalising constant.
MOST_REFITS = 200


def cv_score(sample: Sample, kernel: Kernel, bandwidths: Any, criterion: str) -> Floats:
    """The criterion at each bandwidth: one sort, then O(n) for each."""
    widths = positive_floats(bandwidths, "bandwidths")
    if criterion == "likelihood":
        refuse_signed(kernel, "the likelihood criterion")
    values, weights = Sums(sample.values, sample.weights, sample.low, sample.high).sorted
    sums = Sums(values, weights, sample.low, sample.high, is_sorted=True)
    score = _least_squares if criterion == "lscv" else _negative_log_likelihood
    scores = [score(sums, sample.total_weight, kernel, h) for h in widths.ravel().tolist()]
    return np.reshape(scores, widths.shape)


def refuse_signed(kernel: Kernel, what: str) -> None:
    if kernel.signed:
        raise ValueError(
            f"{what} needs a density that is never negative, and a signed kernel of order "
            f"{kernel.order} does not give one; use order 2"
        )


def leave_one_out_logs(model: Model) -> Floats:
    """Each row's log density without itself, in order of value."""
    values, weights = model.smooth.sums.sorted
    skipped = np.empty(len(values), np.intp)
    for rows in slices(len(values), ROWS_IN_A_STEP):
        skipped[rows] = np.arange(rows.start, rows.stop)
    logs = model.logpdf(values, skipped)
    logs -= np.log(_weight_of_others(weights, len(values), model.smooth.total) / model.smooth.total)
    return logs


def refitted_logs(model: Model) -> Floats:
    """Each row's log density under a fit to the other rows: O(n^2)."""
    sums = model.smooth.sums
    logs = np.empty(len(sums.values))
    for row in range(len(logs)):
        rest, total = sums.subset(np.arange(len(logs)) != row)
        (logs[row],) = model.refitted(rest, total).logpdf(sums.values[row : row + 1])
    return logs


def _weight_of_others(weights: Floats | None, size: int, total: float) -> Any:
    if size < 2:
        raise ValueError("leaving one out needs at least two observations with positive weight")
    return total - 1 if weights is None else weight_of_others(weights, total)


def _negative_log_likelihood(sums: Sums, total: float, kernel: Kernel, h: float) -> float:
    logs = leave_one_out_logs(Model(sums, total, len(sums.values), Options(kernel), h))
    return -float(np.average(logs, weights=sums.weights))


def _least_squares(sums: Sums, total: float, kernel: Kernel, h: float) -> float:
    values, weights = sums.sorted
    others = _weight_of_others(weights, len(values), total)

    def at_rows(shape: Shape) -> Floats:
        return primitives("kde").sorted_sums(values, weights, shape.packed, h, values, False)[0]

    if weights is None:
        square = at_rows(kernel.shape.self_convolution).mean() / total
        return float(square - 2 * (at_rows(kernel.shape).mean() - kernel(0.0)) / others) / h
    # einsum needs no temporary array, and wakes no BLAS threads.
    square = np.einsum("i,i", at_rows(kernel.shape.self_convolution), weights) / total
    left_out = at_rows(kernel.shape)
    left_out -= kernel(0.0) * weights
    if weights[row := weights.argmax()] > 0.9 * total:
        # The rest is small beside this row's own term, so it is summed directly.
        left_out[row] = np.delete(weights * kernel((values[row] - values) / h), row).sum()
    left_out /= others
    return float(square - 2 * np.einsum("i,i", left_out, weights)) / total / h
