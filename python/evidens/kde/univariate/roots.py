"""Bracketed roots of rising functions."""

from collections.abc import Callable

import numpy as np

from ..._support.types import Floats, Numbers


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
    roots, x, rows = start.copy(), start, np.arange(len(start))
    for iteration in range(200):
        if not len(rows):
            break
        value, slope = excess(x, rows)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            newton = x - value / slope
        # Newton crawls in a far tail, so every other late step halves the bracket.
        trusted = (low <= newton) & (newton <= high) & (iteration < 6 or iteration % 2 == 1)
        roots[rows] = step = np.where(trusted, newton, low / 2 + high / 2)
        unsolved = np.abs(step - x) > np.where(trusted, max(tolerance, last_step), tolerance)
        x, low, high, rows = step[unsolved], low[unsolved], high[unsolved], rows[unsolved]
    return roots


def solve_one(
    excess: Callable[[float], tuple[float, float]],
    x: float,
    low: float,
    high: float,
    tolerance: float,
) -> float:
    """`solve_rising` for one function, on Python floats."""
    for iteration in range(200):
        value, slope = excess(x)
        low, high = (x, high) if value < 0 else (low, x)
        step = x - value / slope if slope else np.nan
        if not (low <= step <= high and (iteration < 6 or iteration % 2 or not value)):
            step = low / 2 + high / 2
        if abs(step - x) <= tolerance:
            break
        x = step
    return step
