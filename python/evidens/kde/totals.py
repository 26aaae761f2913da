"""One piece of a longer sample, and the totals that add up over such pieces."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support.arrays import as_numbers
from .._support.checks import check_choice
from .._support.types import Numbers
from .sample import Sample, read_sample


@dataclass(slots=True)
class Totals:
    """What is known of a sample without its rows."""

    rows: int = 0
    #: The sum of the weights and of their squares, in units of exp(log_unit).
    weight: float = 0.0
    squares: float = 0.0
    log_unit: float = -math.inf
    low: Any = math.inf
    high: Any = -math.inf

    @property
    def kish_size(self) -> float:
        return self.weight * (self.weight / self.squares) if self.rows else 0.0

    def ratio_to(self, other: "Totals") -> float:
        """What turns weights in this unit into weights in the other's, which is no smaller."""
        return math.exp(self.log_unit - other.log_unit) if self.rows else 1.0

    def share_of(self, whole: "Totals") -> float:
        """The share of the whole's weight that is in this part of it."""
        return self.weight * self.ratio_to(whole) / whole.weight

    def __add__(self, other: "Totals") -> "Totals":
        larger = self if self.log_unit >= other.log_unit else other
        first, second = self.ratio_to(larger), other.ratio_to(larger)
        one_axis = isinstance(self.low, float) and isinstance(other.low, float)
        return Totals(
            self.rows + other.rows,
            first * self.weight + second * other.weight,
            first * first * self.squares + second * second * other.squares,
            larger.log_unit,
            min(self.low, other.low) if one_axis else np.minimum(self.low, other.low),
            max(self.high, other.high) if one_axis else np.maximum(self.high, other.high),
        )


def read_chunk(
    data: Any, weights: Any, log_weights: Any, nan_policy: Any
) -> tuple[Sample | None, Totals]:
    """The rows that count, checked, with their totals; None if there are none.

    Unlike a whole sample, a chunk may be empty, all missing or all weightless. Its weights must
    keep their scale relative to other chunks', which `Totals.log_unit` records.
    """
    values = _rows(data, "data")
    if weights is not None:
        weights = _rows(weights, "weights")
    if log_weights is not None:
        log_weights = _rows(log_weights, "log_weights")
    try:
        sample = read_sample(values, weights, log_weights, nan_policy=nan_policy)
    except ValueError:
        if _counts_for_nothing(values, weights, log_weights, nan_policy):
            return None, Totals()
        raise
    log_unit = 0.0
    if sample.weights is not None and sample.weights is not weights:
        heaviest = sample.weights.argmax()
        row = heaviest if sample.kept is None else np.flatnonzero(sample.kept)[heaviest]
        given = float(log_weights[row]) if weights is None else math.log(weights[row])
        log_unit = given - math.log(sample.weights[heaviest])
        if abs(log_unit) < 60:  # ordinary weights keep the unit 1, as unweighted chunks have
            unit, log_unit = math.exp(log_unit), 0.0
            sample = replace(
                sample, weights=sample.weights * unit, total_weight=sample.total_weight * unit
            )
    total = sample.total_weight
    squares = total * (total / sample.kish_size)
    return sample, Totals(sample.size, total, squares, log_unit, sample.low, sample.high)


def _rows(given: Any, name: str) -> Numbers:
    """One number counts as one row."""
    array = as_numbers(given, name)
    return array if array.ndim else array[None]


def _counts_for_nothing(values: Any, weights: Any, log_weights: Any, nan_policy: str) -> bool:
    """Whether the chunk is valid but for having no row that is present and has weight."""
    check_choice(nan_policy, "nan_policy", ("raise", "omit"))
    given = [array for array in (weights, log_weights) if array is not None]
    if values.ndim not in (1, 2) or len(given) > 1 or np.isinf(values).any():
        return False
    if given and given[0].shape != (len(values),):
        return False
    missing = np.isnan(values) if values.ndim == 1 else np.isnan(values).any(axis=1)
    if missing.any() and nan_policy != "omit":
        return False
    weightless = given[0] == (0 if log_weights is None else -np.inf) if given else False
    return bool((missing | weightless).all())
