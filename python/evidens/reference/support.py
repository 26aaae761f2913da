"""Definitions of the core's general-purpose passes."""

import numpy as np

from .._support.types import Numbers

MAX_SCAN_COLUMNS = 64


def scan(table: Numbers, columns: int) -> list[tuple[float, float, float, float]]:
    """Minimum, maximum, sum and sum of squares of each column of a flattened table."""
    with np.errstate(over="ignore", invalid="ignore"):
        return [
            (float(x.min()), float(x.max()), float(x.sum()), float((x * x).sum()))
            for x in table.astype(np.float64).reshape(-1, columns).T
        ]
