"""Draws held in xarray or ArviZ objects, as rows. Neither library is imported."""

import itertools
from typing import Any

import numpy as np

#: The dimensions that count draws, slowest first. ``arviz.extract`` stacks them as ``sample``.
_DRAW_DIMENSIONS = ("chain", "draw", "sample")


def labelled_draws(container: Any, name: str) -> list[Any]:
    """The variables of an xarray or ArviZ object, draws first; none for other containers.

    A ``DataArray`` without a draw dimension is a plain array, and also gives none.
    """
    if not type(container).__module__.startswith(("xarray.", "arviz.")):
        return []
    kind = type(container).__name__
    if kind in ("InferenceData", "DataTree") and "posterior" in container:
        container = container["posterior"]
    elif kind == "InferenceData":
        raise ValueError(f"{name} has no posterior group; pass the group or variable to use")
    is_table = hasattr(container, "data_vars")
    variables = list(container.data_vars.values()) if is_table else [container]
    if is_table and not variables:
        raise ValueError(f"{name} has no variables; pass the group or variable to use")
    shared = [dim for dim in getattr(variables[0], "dims", ()) if _in_all(dim, variables)]
    if not (rows := [dim for dim in _DRAW_DIMENSIONS if dim in shared]):
        if not is_table:
            return []
        if len(rows := shared) != 1:
            raise ValueError(
                f"the variables of {name} must share chain and draw dimensions, or just one "
                "dimension; select the variables to use"
            )
    return [(variable.transpose(*rows, ...), len(rows)) for variable in variables]


def as_rows(variables: list[Any]) -> Any:
    """A row a draw, chain after chain, and a column for each entry of each variable."""
    arrays = [
        np.asarray(variable).reshape(np.prod(variable.shape[:count]), -1)
        for variable, count in variables
    ]
    if len(arrays) > 1:
        return np.hstack(arrays)
    variable, count = variables[0]
    return arrays[0][:, 0] if variable.ndim == count else arrays[0]


def entry_names(variables: list[Any]) -> tuple[str, ...] | None:
    """The names of the columns of `as_rows`, written as ArviZ does: ``theta[a, b]``."""
    names = []
    for variable, count in variables:
        stem = "" if variable.name is None else str(variable.name)
        axes = [variable[dim].values for dim in variable.dims[count:]]
        for entry in itertools.product(*axes):
            place = ", ".join(map(str, entry))
            names.append(f"{stem}[{place}]" if stem and entry else stem or place)
    return tuple(names) if all(names) else None


def chain_count(variables: list[Any]) -> int:
    """How many chains the rows hold."""
    return variables[0][0].sizes.get("chain", 1)


def _in_all(dimension: Any, variables: list[Any]) -> bool:
    return all(dimension in variable.dims for variable in variables)
