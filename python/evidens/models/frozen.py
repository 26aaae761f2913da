"""Frozen SciPy distributions in microseconds."""

from functools import cache
from typing import Any


def frozen(name: str, *shapes: Any, **keywords: Any) -> Any:
    """What ``scipy.stats.<name>(*shapes, **keywords)`` returns, for a family of fixed support.

    SciPy builds the family anew for each frozen distribution, docstring and all, which takes a
    hundred times as long as a conjugate update. This copies one that it has built.
    """
    result = _shallow_copy(_template(name))
    result.dist = _shallow_copy(result.dist)  # it holds the random state
    result.args, result.kwds = shapes, keywords
    return result


@cache
def _template(name: str) -> Any:
    from scipy import stats

    from .flat_pareto import flat_pareto

    family = flat_pareto if name == "flat_pareto" else getattr(stats, name)
    return family(*[1] * family.numargs)


def _shallow_copy(value: Any) -> Any:
    """`copy.copy` would run SciPy's slow unpickling."""
    twin = object.__new__(type(value))
    twin.__dict__.update(value.__dict__)
    return twin
