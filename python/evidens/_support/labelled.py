"""Draws held in xarray or ArviZ objects, as rows. Neither library is imported."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

#: The dimensions that count draws, slowest first. ``arviz.extract`` stacks them as ``sample``.
_DRAW_DIMENSIONS = ("chain", "draw", "sample")


class Variable(NamedTuple):
    """A ``DataArray``, with its dimensions split into those of the draws and of the entries."""

    array: Any
    draws: list[Any]
    entries: list[Any]

    def rows(self) -> Any:
        """A row a draw, chain after chain, and a column for each entry."""
        order = [self.array.dims.index(dimension) for dimension in self.draws + self.entries]
        values = np.asarray(self.array.data).transpose(order)
        return values.reshape(math.prod(values.shape[: len(self.draws)]), -1)


def labelled_draws(container: Any, name: str) -> list[Variable]:
    """The variables of an xarray or ArviZ object; none for other containers.

    A ``DataArray`` without a draw dimension is a plain array, and also gives none.
    """
    if not type(container).__module__.startswith(("xarray.", "arviz.")):
        return []
    kind = type(container).__name__
    if kind in ("InferenceData", "DataTree") and "posterior" in container:
        container = container["posterior"]
    elif kind == "InferenceData":
        raise ValueError(f"{name} has no posterior group; pass the group or variable to use")
    is_table = hasattr(type(container), "data_vars")
    arrays = list(container.data_vars.values()) if is_table else [container]
    if not arrays:
        raise ValueError(f"{name} has no variables; pass the group or variable to use")
    shared = [dim for dim in getattr(arrays[0], "dims", ()) if all(dim in a.dims for a in arrays)]
    if not (draws := [dim for dim in _DRAW_DIMENSIONS if dim in shared]):
        if not is_table:
            return []
        if len(draws := shared) != 1:
            raise ValueError(
                f"the variables of {name} must share chain and draw dimensions, or just one "
                "dimension; select the variables to use"
            )
    return [Variable(a, draws, [dim for dim in a.dims if dim not in draws]) for a in arrays]


def as_rows(variables: list[Variable]) -> Any:
    """The variables side by side; a vector for a single one without entries."""
    if len(variables) > 1:
        return np.hstack([variable.rows() for variable in variables])
    return variables[0].rows() if variables[0].entries else variables[0].rows()[:, 0]


def entry_names(variables: list[Variable]) -> tuple[str, ...] | None:
    """The names of the columns of `as_rows`, written as ArviZ does: ``theta[a, b]``."""
    names = []
    for array, _, entries in variables:
        stem = "" if getattr(array, "name", None) is None else str(array.name)
        for entry in itertools.product(*(array[dimension].values for dimension in entries)):
            place = ", ".join(map(str, entry))
            names.append(f"{stem}[{place}]" if stem and entry else stem or place)
    return tuple(names) if all(names) else None


def chain_count(variables: list[Variable]) -> int:
    """How many chains the rows hold."""
    return variables[0].array.sizes.get("chain", 1)
