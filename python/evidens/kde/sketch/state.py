"""A sketch's summary as plain arrays and values, for saving and pickling."""

from typing import Any

import numpy as np

from ..._support.arrays import finite_floats
from ..._support.checks import check_count, check_number
from ..._support.types import Floats
from .accuracy import EXPONENTS, LIMIT
from .rows import Rows, appended, length, taken
from .summary import Summary
from .window import CELLS, Window


def summary_state(summary: Summary) -> dict[str, Any]:
    """Empty cells and levels are left out."""
    row_values, row_weights = summary.rows()
    (levels,) = np.nonzero(summary.merged)
    state = {
        "row_values": row_values,
        "row_weights": row_weights,
        "offered_rows": length(summary.waiting),
        "point_values": summary.values,
        "point_weights": summary.weights,
        "merged_exponents": EXPONENTS[levels],
        "merged_weights": summary.merged[levels],
        "exponent": summary.exponent,
        "peak": float(summary.peak),
        "window_exponent": None,
    }
    if window := summary.window:
        (cells,) = np.nonzero(window.powers[:, 0])
        state |= {
            "window_origin": window.origin,
            "window_exponent": window.exponent,
            "window_cells": cells.astype(np.int32),
            "window_powers": window.powers[cells],
        }
    return state


def summary_from_state(state: dict[str, Any]) -> Summary:
    """The inverse, with checks."""
    summary = Summary(*_weighted(state, "point"), peak=check_number(state["peak"], "peak"))
    if (summary.values[1:] <= summary.values[:-1]).any():
        raise ValueError("point_values is not increasing")
    rows: Rows = finite_floats(state["row_values"], "row_values", ndim=1), None
    if state["row_weights"] is not None:
        rows = _weighted(state, "row")
    offered = check_count(state["offered_rows"], "offered_rows", minimum=0)
    summary.waiting = appended((), taken(rows, slice(offered)))
    summary.inbox = appended((), taken(rows, slice(offered, None)))
    levels = _indices(state["merged_exponents"] - EXPONENTS[0], len(EXPONENTS))
    summary.merged[levels] = finite_floats(state["merged_weights"], "merged_weights")
    if state["exponent"] is not None or state["window_exponent"] is not None:
        summary.exponent = _exponent(state["exponent"])
    if state["window_exponent"] is not None:
        origin = check_number(state["window_origin"], "window_origin")
        summary.window = Window(origin, _exponent(state["window_exponent"]))
        powers = finite_floats(state["window_powers"], "window_powers", ndim=2)
        summary.window.powers[_indices(state["window_cells"], CELLS)] = powers
    return summary


def _weighted(state: dict[str, Any], prefix: str) -> tuple[Floats, Floats]:
    names = f"{prefix}_values", f"{prefix}_weights"
    values, weights = (finite_floats(state[name], name, ndim=1) for name in names)
    if len(values) != len(weights) or (weights <= 0).any():
        raise ValueError(f"{prefix}_weights must have a positive weight for each value")
    return values, weights


def _indices(indices: Any, count: int) -> Any:
    if indices.dtype.kind != "i" or ((indices < 0) | (indices >= count)).any():
        raise ValueError("a cell or level is out of range")
    return indices


def _exponent(value: Any) -> int:
    return check_count(value, "exponent", minimum=-LIMIT - 16, maximum=LIMIT)
