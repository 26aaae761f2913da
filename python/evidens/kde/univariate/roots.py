"""Bracketed roots of rising functions."""

from collections.abc import Callable

import numpy as np

from ..._support.types import Floats, Numbers

#: Newton's method crawls in a far tail. After this many steps, one that is not half as long as the
#: last gives way to halving the bracket.
FREE_STEPS = 4


def solve_rising(
    excess: Callable[[Floats, Numbers], tuple[Floats, Floats]],
    start: Floats,
    low: Floats,
    high: Floats,
    tolerance: float,
    last_step: float = 0.0,
) -> Floats:
    """The least root of each of some rising functions: Newton's method, kept inside a bracket.

    `excess(x, rows)` gives the values and slopes of the functions `rows` that are still unsolved.
    For smooth functions a Newton step squares the error, so one below `last_step` ends the search.
    """
    roots, x, rows, moved = start.copy(), start, np.arange(len(start)), high - low
    for iteration in range(200):
        if not len(rows):
            break
        value, slope = excess(x, rows)
        short = value < 0
        low, high = np.where(short, x, low), np.where(short, high, x)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            newton = x - value / slope
        trusted = (low <= newton) & (newton <= high)
        if iteration >= FREE_STEPS:
            trusted &= 2 * abs(newton - x) <= moved
        roots[rows] = step = np.where(trusted, newton, low / 2 + high / 2)
        moved = abs(step - x)
        left = moved > np.where(trusted, max(tolerance, last_step), tolerance)
        x, low, high, rows, moved = step[left], low[left], high[left], rows[left], moved[left]
    return roots


def solve_one(
    excess: Callable[[float], tuple[float, float]],
    x: float,
    low: float,
    high: float,
    tolerance: float,
) -> float:
    """`solve_rising` for one function, on Python floats."""
    moved = high - low
    for iteration in range(200):
        value, slope = excess(x)
        low, high = (x, high) if value < 0 else (low, x)
        step = x - value / slope if slope else np.nan
        if not (low <= step <= high and (iteration < FREE_STEPS or 2 * abs(step - x) <= moved)):
            step = low / 2 + high / 2
        if (moved := abs(step - x)) <= tolerance:
            break
        x = step
    return step
