"""Limits, and how much work the automatic choices take on."""

import math

from .._support.backend import backend_name
from .likelihood import Likelihood
from .prior import GraphPrior
from .table import Table

#: Exact search takes 4 (columns + 2) 2^columns bytes: 92 MB at 20, 3.6 GB at 25.
MAX_EXACT_SEARCH = 25
#: Exact edge probabilities take time in proportion to 3^columns: some minutes at 22.
MAX_EXACT_EDGES = 22
#: The sampler keeps a few numbers for each chain and pair of columns.
MAX_SAMPLED_EDGES = 500

#: The most columns for which "auto" is exact, in search and in edge probabilities.
_AUTO_SEARCH, _AUTO_EDGES, _AUTO_REFERENCE = 20, 20, 9
#: The most rows times contingency tables that "auto" counts: a few seconds.
_AUTO_SEARCH_COUNTS, _AUTO_EDGES_COUNTS = 1e9, 1e10


def is_reference() -> bool:
    """Whether the backend is the one that takes a thousand times longer."""
    return backend_name.get() == "reference"


def exact_is_quick(table: Table, likelihood: Likelihood, prior: GraphPrior, edges: bool) -> bool:
    count = len(table.names)
    if count > (_AUTO_REFERENCE if is_reference() else _AUTO_EDGES if edges else _AUTO_SEARCH):
        return False
    if likelihood.name != "bdeu" or count <= _AUTO_REFERENCE:
        return True
    tables = sum(math.comb(count, size) for size in range(prior.max_parents + 2))
    return tables * table.rows <= (_AUTO_EDGES_COUNTS if edges else _AUTO_SEARCH_COUNTS)


def default_restarts(columns: int) -> int:
    """A restart costs about columns^2, so wide tables get fewer."""
    return 4 if is_reference() or columns > 150 else 8 if columns > 50 else 24


def default_steps() -> int:
    """A minute or two of one core."""
    return 400_000 if is_reference() else 100_000_000


def refuse_past(limit: int, table: Table, method: str, way_out: str) -> None:
    if len(table.names) > limit:
        raise ValueError(
            f"table has {len(table.names):,} columns, past the limit of {limit} for "
            f"method={method!r}; {way_out}"
        )
