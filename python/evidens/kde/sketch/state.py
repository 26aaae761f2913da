"""A sketch's summary as plain arrays and values, for saving and pickling."""

from typing import Any

import numpy as np

from ..._support.arrays import finite_floats
from ..._support.checks import check_count, check_number
from ..._support.types import Floats
from .accuracy import EXPONENTS, LIMIT
from .rows import Rows, appended, length, taken
from .summary import Summary
from .window import ANNEX_CELLS, CELLS, Window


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
    }
    return state | _table_state(summary.window, "window") | _table_state(summary.annex, "annex")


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
    summary.window = _table_from_state(state, "window", CELLS)
    summary.annex = summary.window and _table_from_state(state, "annex", ANNEX_CELLS)
    return summary


def _table_state(table: Window | None, name: str) -> dict[str, Any]:
    if table is None:
        return {f"{name}_exponent": None}
    (cells,) = np.nonzero(table.powers[:, 0])
    return {
        f"{name}_origin": table.origin,
        f"{name}_exponent": table.exponent,
        f"{name}_cells": cells.astype(np.int32),
        f"{name}_powers": table.powers.take(cells, axis=0),
    }


def _table_from_state(state: dict[str, Any], name: str, cells: int) -> Window | None:
    if (exponent := state.get(f"{name}_exponent")) is None:
        return None
    origin = check_number(state[f"{name}_origin"], f"{name}_origin")
    table = Window(origin, _exponent(exponent), cells)
    powers = finite_floats(state[f"{name}_powers"], f"{name}_powers", ndim=2)
    table.powers[_indices(state[f"{name}_cells"], cells)] = powers
    return table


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
