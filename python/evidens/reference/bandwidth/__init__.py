"""Definitions of the one-dimensional selectors, from sums over all pairs."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from ..._support.types import Floats, Numbers
from . import criteria
from .nodes import BLOCKS, Nodes, deviation, quantile
from .pairs import GAUSSIAN, Kernel, normal_roughness
from .ties import explain_ties, without_plain_repeats

AUTO, SILVERMAN, SCOTT, SJ, ISJ, LSCV, LIKELIHOOD, ROUNDING, MINIMUM = range(9)
_NO_CURVE = np.empty(0), np.empty(0)


def select(
    values: Numbers,
    weights: Numbers | None,
    low: float,
    high: float,
    total_weight: float,
    kish_size: float,
    effective_size: float,
    correlated: bool,
    settings: Any,
) -> tuple[int, float, int, Floats, Floats]:
    """The reason for failure or 0, the bandwidth, the rule that set it, and the criterion curve."""
    size = max(kish_size, effective_size)
    if low == high or size <= 1.001:
        return 1 if low == high else 2, 0.0, AUTO, *_NO_CURVE
    largest = max(abs(low), abs(high))
    scale = 2.0**-8 if largest > 1e300 else 2.0**600 if largest < 1e-150 else 1.0
    x = values.astype(np.float64) * scale
    shares = (np.ones(len(x)) if weights is None else weights.astype(np.float64)) / total_weight
    kernel = Kernel(*settings[1:5])
    if settings.method in (SILVERMAN, SCOTT):
        h = (1.06 if settings.method == SCOTT else 0.9) * deviation(x, shares, size, 1.34)
        h *= effective_size**-0.2 * _from_gaussian(kernel, effective_size) / scale
        rule, curve = settings.method, _NO_CURVE
    else:
        domain = settings.low * scale, settings.high * scale
        blocks = BLOCKS if correlated and len(x) >= 4 * BLOCKS else 0
        nodes = Nodes.of(x, shares, size, blocks, domain, settings.boundary)
        spread = deviation(x, shares, size, 1.349) / nodes.unit
        if (
            settings.method == SJ
            and np.ptp([quantile(x, shares, size, p) for p in (0.25, 0.75)]) == 0
        ):
            nodes = without_plain_repeats(nodes)
            spread = deviation(nodes.x, nodes.mass, nodes.size, 1.349)
        nodes = replace(nodes, unit=nodes.unit / scale)
        h, rule, curve = _search(
            nodes, min(spread, 1e15), kish_size, effective_size, kernel, settings
        )
    if settings.minimum > 0 and h <= 1.001 * settings.minimum:
        h, rule = settings.minimum, MINIMUM
    return 0, min(max(float(h), math.ulp(0)), sys.float_info.max), rule, *curve


def _search(
    nodes: Nodes, spread: float, kish: float, stated: float, kernel: Kernel, settings: Any
) -> tuple[float, int, tuple[Floats, Floats]]:
    method, widening = settings.method, _from_gaussian(kernel, 10)
    minimum = settings.minimum / widening / nodes.unit
    if method == SJ:
        floor, clear = nodes.rounding_step() if nodes.tied else 0.0, 0.0
    else:
        nodes, floor, clear = explain_ties(nodes, minimum / 16)
    direct = method in (LSCV, LIKELIHOOD) and not nodes.tied
    stretch = widening if direct else 1
    lowest = max(floor * stretch, minimum * stretch, 2.5 * nodes.resolution, 1e-30)
    high = max(lowest, nodes.span / 2 * stretch)
    problem = criteria.Problem(nodes, kernel if direct else GAUSSIAN, stated)
    low = min(clear * stretch, high)
    while True:
        limit = lowest if low < 1.01 * lowest else low
        rule, (h, grid, scores) = _run(method, problem, (limit, high), spread)
        if limit == lowest or h > 1.001 * low:
            break
        low /= 1.26

    size = 10 if h <= 1.001 * lowest else min(stated, nodes.size)
    ratio = 1.0
    if stated > kish and not settings.minimum:
        ratio = min(max(nodes.size, kish) / stated, 1)
    elif method == LIKELIHOOD and not len(nodes.blocks):
        ratio = max(nodes.size / stated, 1)
    factor = (1 if direct else _from_gaussian(kernel, size)) * ratio ** (1 / (2 * kernel.order + 1))
    if rule not in (SJ, ISJ):
        scores = scores + math.log(nodes.unit) if rule == LIKELIHOOD else scores / nodes.unit
    if h * factor <= 1.001 * floor * widening:
        h, rule = floor * widening / factor, ROUNDING
    with np.errstate(over="ignore"):
        return h * factor * nodes.unit, rule, (grid * factor * nodes.unit, scores)


def _run(
    method: int, problem: criteria.Problem, limits: criteria.Limits, spread: float
) -> tuple[int, criteria.Found]:
    if method == LSCV:
        return LSCV, problem.least_squares(limits)
    if method == LIKELIHOOD:
        return LIKELIHOOD, problem.likelihood(limits)
    if method == SJ:
        return SJ, problem.sheather_jones(limits, spread)
    if method == ISJ and (found := problem.improved_sheather_jones(limits)):
        return ISJ, found
    return AUTO, problem.automatic(limits)


def _from_gaussian(kernel: Kernel, size: float) -> float:
    """The kernel's optimal bandwidth for a normal density, over the Gaussian's."""
    ours, gaussian = (
        each.canonical_scale
        * (size * normal_roughness(each.order, 1)) ** (-1 / (2 * each.order + 1))
        for each in (kernel, GAUSSIAN)
    )
    return ours / gaussian
