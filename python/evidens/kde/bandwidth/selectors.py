"""The one entry to every one-dimensional selector."""

import math
from typing import NamedTuple

from ..._support.backend import primitives
from ..._support.checks import check_choice
from ..options import BOUNDARIES, Options
from ..sample import Sample
from ..shapes import Packed
from .selection import Selection

METHODS = ("auto", "silverman", "scott", "sj", "isj", "lscv", "likelihood")
#: What the backends mean by each rule and each failure that they return.
RULES = (*METHODS, "rounding", "minimum")
FAILURES = (
    "",
    "data has no spread: every row that has any weight holds the same value",
    "one row holds nearly all of the weights, so the data has no spread",
)


class Settings(NamedTuple):
    """A selector as the backends take it."""

    method: int
    shape: Packed
    self_convolution: Packed
    order: int
    canonical_scale: float
    low: float
    high: float
    boundary: int
    minimum: float


def settings_for(options: Options, minimum: float = 0.0) -> Settings:
    """The selector that `options.bandwidth` names."""
    method = check_choice(options.bandwidth, "bandwidth, unless it is a number,", METHODS)
    kernel = options.kernel
    return Settings(
        METHODS.index(method),
        kernel.shape.packed,
        kernel.shape.self_convolution.packed,
        kernel.order,
        kernel.canonical_scale,
        *(options.bounds[0] if options.bounds else (-math.inf, math.inf)),
        BOUNDARIES.index(options.boundary),
        minimum,
    )


def select(sample: Sample, options: Options, *, minimum: float = 0.0) -> Selection:
    """Run the selector that `options.bandwidth` names.

    A positive `minimum` is a floor on the result, and says that the rows stand for narrower cells
    of a stream whose size is `sample.effective_size`.
    """
    failure, h, rule, bandwidths, scores = primitives("bandwidth").select(
        sample.values,
        sample.weights,
        sample.low,
        sample.high,
        sample.total_weight,
        sample.kish_size,
        sample.effective_size,
        sample.correlated,
        settings_for(options, minimum),
    )
    if failure:
        raise ValueError(f"{FAILURES[failure]}. No bandwidth can be chosen; pass bandwidth=h")
    return Selection(h, options.bandwidth, RULES[rule], bandwidths, scores)
