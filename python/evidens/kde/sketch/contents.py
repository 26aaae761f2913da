"""A summary with its totals: the value behind a sketch, which adds like a number."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .. import univariate
from ..options import Options
from ..sample import Sample, read_sample
from ..totals import Totals
from .accuracy import least_bandwidth
from .summary import Summary


@dataclass(frozen=True, eq=False)
class Contents:
    """Some rows in bounded space. Adding to them makes new contents."""

    summary: Summary = field(default_factory=Summary)
    totals: Totals = field(default_factory=Totals)

    def with_chunk(self, sample: Sample | None, more: Totals) -> "Contents":
        if sample is None:
            return self
        both = self.totals + more
        summary = self.summary.scaled(self.totals.ratio_to(both))
        return Contents(summary.with_rows(sample.values, sample.weights, more.ratio_to(both)), both)

    def __add__(self, other: "Contents") -> "Contents":
        if not (self.totals.rows and other.totals.rows):
            return self if self.totals.rows else other
        both = self.totals + other.totals
        first, second = (part.summary.scaled(part.totals.ratio_to(both)) for part in (self, other))
        return Contents(first.with_summary(second), both)

    @cached_property
    def resolution(self) -> float:
        return 0.0 if self.summary.is_raw else least_bandwidth(*self.summary.points())

    def sample(self, effective_size: Any) -> Sample:
        """The rows, or the points that stand for them, in arrays of their own."""
        if self.summary.is_raw:
            return read_sample(*self.summary.rows(), effective_size=effective_size).copy()
        values, weights, merged = self.summary.points()
        if "resolution" not in vars(self):  # while the points are at hand
            vars(self)["resolution"] = least_bandwidth(values, weights, merged)
        low, high = float(self.totals.low), float(self.totals.high)
        size = max(self.totals.kish_size, 1) if effective_size is None else effective_size
        sample = read_sample(values.clip(low, high), weights, effective_size=size).copy()
        return replace(sample, low=low, high=high, summarised=True)

    def select(self, sample: Sample, options: Options) -> univariate.Selection:
        """The bandwidth for what `sample` gave, which is at least the resolution."""
        behind = replace(sample, kish_size=self.totals.kish_size)
        return univariate.select(behind, options, minimum=self.resolution)
