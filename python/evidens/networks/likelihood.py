"""The choice of score, and the backend's object for it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.checks import check_choice, check_count, check_positive
from .._support.types import Floats
from . import gaussian
from .graphs import Graph
from .table import (
    FEW_LEVELS,
    MAX_COLUMNS,
    MAX_LEVELS,
    Categories,
    Name,
    Table,
    categories,
    few_whole_numbers,
    is_constant,
    is_identifier,
)

MAX_DISCRETE_ROWS = 2_000_000_000
_OPTIONS = {
    "bdeu": ("iss", "levels"),
    "bge": ("iss_mu", "iss_w", "nu", "scale"),
    "nig": ("iss_mu", "nu", "scale", "shape", "rate", "coefficient_variance"),
}


@dataclass(frozen=True)
class Likelihood:
    """A table under one score."""

    name: str
    #: The backend's object.
    columns: Any
    #: What the backend's score of each node lacks.
    offsets: Floats
    #: Columns that take only required edges.
    isolated: Sequence[int] = ()
    #: The default for ``max_parents``.
    most_parents: int = MAX_COLUMNS
    #: With more parents than this, the score may overfit.
    supported_parents: int = MAX_COLUMNS

    def by_node(self, graph: Graph) -> Floats:
        return np.array(primitives("networks").family_scores(self.columns, graph)) + self.offsets


def likelihood(table: Table, score: Any, options: dict[str, Any]) -> Likelihood:
    """Checks `score` and its hyperparameters, and reduces the table to what the score needs."""
    name = check_choice(score, "score", ["auto", *_OPTIONS])
    coded = None
    if name == "auto":
        coded = _all_categories(table)
        name = "bdeu" if coded else "bge"
    chosen = " chosen for this table" if score == "auto" else ""
    for key in options:
        if key not in _OPTIONS[name]:
            raise TypeError(
                f"{key} is not an option of the {name!r} score{chosen}, which takes "
                f"{', '.join(_OPTIONS[name])}; remove it or choose another score="
            )
    options = {key: value for key, value in options.items() if value is not None}
    for key in options.keys() - {"levels", "nu", "scale"}:
        options[key] = _check_hyperparameter(options[key], key)
    if name == "bdeu":
        coded = coded or [*map(_categories, table.columns, table.names)]
        return _bdeu(table, coded, score == "auto", **options)
    data = gaussian.moments(table)
    if score == "auto" and not gaussian.suits_unit_prior(data):
        options.setdefault("scale", "std")
    terms = (gaussian.bge_terms if name == "bge" else gaussian.nig_terms)(table, data, **options)
    columns = primitives("networks").gaussian(
        terms.matrix, terms.shift, terms.constant, terms.exponent
    )
    # A Gaussian score rewards joining a constant to any narrow column, which means nothing.
    constant = np.flatnonzero(data.scatter.diagonal() == 0).tolist() if score == "auto" else []
    return Likelihood(name, columns, terms.log_jacobian, constant)


def _check_hyperparameter(value: Any, name: str) -> float:
    number = check_positive(value, name)
    if not 1e-100 <= number <= 1e9:
        raise ValueError(f"{name} must lie between 1e-100 and 1e9; got {value}")
    return number


def _all_categories(table: Table) -> list[Categories] | None:
    """The columns as categories, or None if they are measurements."""
    coded, others = [], []
    for name, column in zip(table.names, table.columns, strict=True):
        found = column if isinstance(column, Categories) else few_whole_numbers(column, name)
        if found is None and is_constant(column):
            found = categories(column, name)
        if found is None:
            others.append((name, column))
        else:
            coded.append(found)
        if len(others) > 1:
            break
    labelled = [
        (name, column)
        for name, column in zip(table.names, table.columns, strict=True)
        if isinstance(column, Categories)
    ]
    # A lone row number would turn a table of codes into one of measurements.
    lone = others if len(others) == 1 and not all(map(is_constant, coded)) else []
    for name, column in labelled + lone:
        if is_identifier(column):
            raise ValueError(
                f"table's column {name!r} looks like an identifier, with a value for each row, and "
                "would distort the graph. Drop it, or choose score= yourself to keep it"
            )
    if others and labelled:
        raise TypeError(
            f"table mixes types: column {labelled[0][0]!r} holds categories and {others[0][0]!r} "
            "measurements. Cut the measurements into bins, or turn the categories into numbers"
        )
    return None if others else coded


def _categories(column: Any, name: Name) -> Categories:
    found = categories(column, name)
    if found is not column and len(found.labels) > FEW_LEVELS and (column % 1).any():
        raise ValueError(
            f"table's column {name!r} looks continuous, but score='bdeu' needs categories. "
            "Cut it into bins, or use score='bge'"
        )
    return found


def _bdeu(
    table: Table, coded: list[Categories], automatic: bool, iss: float = 1.0, levels: Any = None
) -> Likelihood:
    if table.rows > MAX_DISCRETE_ROWS:
        raise ValueError(f"table is past the limit of {MAX_DISCRETE_ROWS:,} rows for score='bdeu'")
    counts = [len(column.labels) for column in coded]
    if not isinstance(levels, Mapping | None):
        raise TypeError("levels must map columns to their lists, or numbers, of categories")
    for name, declared in (levels or {}).items():
        position = table.position(name, "levels")
        coded[position], counts[position] = _declare(coded[position], declared, name)
    for name, count in zip(table.names, counts, strict=True):
        if count > MAX_LEVELS:
            raise ValueError(
                f"table's column {name!r} has {count:,} categories, past the limit of "
                f"{MAX_LEVELS:,}; merge some or drop the column"
            )
    codes = [np.ascontiguousarray(column.codes) for column in coded]
    columns = primitives("networks").discrete(codes, counts, iss)
    supported = _supported_parents(table.rows, counts)
    most = supported if automatic else MAX_COLUMNS
    return Likelihood("bdeu", columns, np.zeros(len(coded)), (), most, supported)


def _supported_parents(rows: int, levels: list[int]) -> int:
    """How many typical columns have no more combinations than there are rows; at least four.

    Once most rows have a combination to themselves, BDeu stops charging for parents, and some
    lucky set of a dozen unrelated columns outscores the true parents.
    """
    logs = [math.log(count) for count in levels if count > 1]
    return max(4, int(math.log(rows) * len(logs) / sum(logs))) if logs else MAX_COLUMNS


def _declare(column: Categories, declared: Any, name: Name) -> tuple[Categories, int]:
    """The column coded by the labels that occur, and the number of categories declared for it."""
    used = categories(column.codes.astype(np.int64), name)
    labels = [column.labels[code] for code in used.labels]
    if isinstance(declared, str) or not isinstance(declared, Collection):
        count = check_count(declared, f"levels[{name!r}]", minimum=len(labels))
    elif unknown := set(labels) - set(declared):
        raise ValueError(f"levels[{name!r}] lacks {unknown.pop()!r}, which the column holds")
    else:
        count = len(set(declared))
    return Categories(used.codes, labels), count
