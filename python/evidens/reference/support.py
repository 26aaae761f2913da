"""Definitions of the core's general-purpose passes."""

import numpy as np

from .._support.types import Floats, Numbers

MAX_SCAN_COLUMNS = 64


def scan(table: Numbers, columns: int) -> list[tuple[float, float, float, float]]:
    """Minimum, maximum, sum and sum of squares of each column of a flattened table."""
    with np.errstate(over="ignore", invalid="ignore"):
        return [
            (float(x.min()), float(x.max()), float(x.sum()), float((x * x).sum()))
            for x in table.astype(np.float64).reshape(-1, columns).T
        ]


def sort(values: Numbers, companions: Numbers | None) -> tuple[Floats, Floats | None]:
    """The values in increasing order, and their companions in the same order."""
    ordered, order = sort_with_order(values)
    return ordered, None if companions is None else companions[order].astype(np.float64)


def sort_with_order(values: Numbers) -> tuple[Floats, Numbers]:
    """The values in increasing order, and the rows they came from. Ties keep their order."""
    floats = values.astype(np.float64)
    order = np.argsort(floats, kind="stable")
    return floats[order], order


def unsort(results: Floats, order: Numbers) -> Floats:
    """Results for sorted values, in the order of the rows that those came from."""
    return results[np.argsort(order)]


def copy_floats(values: Numbers) -> Floats:
    """A float64 copy of a vector."""
    return values.astype(np.float64)
