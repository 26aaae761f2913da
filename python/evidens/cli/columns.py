"""The columns that a user asks for, and what every reader makes of them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._support.types import Floats

#: Rows read at a time.
CHUNK_ROWS = 1 << 18


@dataclass(frozen=True)
class Request:
    """Which columns to read, and the user's word on what a text file leaves ambiguous."""

    column: str | None
    weights: str | None = None
    by: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    keep_totals: bool = False

    @property
    def names(self) -> dict[str, str]:
        """The name given for each role, which is also the option that gave it."""
        roles = {"column": self.column, "weights": self.weights, "by": self.by}
        return {role: name for role, name in roles.items() if name is not None}


class Labels(NamedTuple):
    """Each row's group, as an index into `texts`."""

    codes: Any
    texts: list[str]


class Chunk(NamedTuple):
    """Consecutive rows of a file. Missing numbers are NaN."""

    values: Floats
    weights: Floats | None = None
    labels: Labels | None = None


def folded(name: str) -> str:
    """A name without the differences that a reader does not see or mean: case, spacing, form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def locate(request: Request, names: Sequence[str]) -> dict[str, int]:
    """The position of each role's column. An exact name wins over one in another letter case."""
    listed = ", ".join(f"{name!r:.40}" for name in names[:20]) + ", ..." * (len(names) > 20)
    if request.column is None and len(names) != 1:
        raise ValueError(f"choose a column with --column; the columns are {listed}")
    positions = {"column": 0}
    for role, wanted in request.names.items():
        found = [i for i, name in enumerate(names) if name == wanted] or [
            i for i, name in enumerate(names) if folded(name) == folded(wanted)
        ]
        if not found:
            raise ValueError(f"--{role}: no column is named {wanted!r}; the columns are {listed}")
        if len(found) > 1:
            places = " and ".join(str(i + 1) for i in found)
            raise ValueError(f"--{role}: columns {places} are each named {wanted!r}; rename one")
        positions[role] = found[0]
    return positions


def first_row(mask: Any) -> int | None:
    """Where `mask` is first true."""
    return int(np.argmax(mask)) if mask.any() else None


def from_arrow(array: Any) -> Any:
    """A view of numbers without nulls. Arrow's own conversion would take time to import pandas."""
    return np.from_dlpack(array)
