"""The BGe and normal-inverse-gamma scores, as terms of one formula.

For a node v with k parents P, and M the scatter matrix plus a ridge, both scores are
``constant[k] - log det(M_PP) / 2 - exponent[k] log(M_vv + shift - M_vP inverse(M_PP) M_Pv)``.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.arrays import finite_floats
from .._support.backend import primitives
from .._support.checks import check_choice
from .._support.types import Floats, Numbers
from .table import Categories, Table, refuse_missing

#: The smallest eigenvalue of M, scaled to a unit diagonal, that rounding leaves three digits of.
_SINGULAR = 1e-13


@dataclass(frozen=True)
class Moments:
    """Means and the scatter matrix about them, in units that keep squares from overflowing."""

    rows: int
    unit: Floats
    mean: Floats
    scatter: Floats

    @property
    def std(self) -> Floats:
        return self.unit * np.sqrt(self.scatter.diagonal() / max(self.rows - 1, 1))


@dataclass(frozen=True)
class Terms:
    """The formula's inputs, and what a change of units adds to each node's score."""

    matrix: Floats
    shift: float
    constant: Floats
    exponent: Floats
    log_jacobian: Floats


def moments(table: Table) -> Moments:
    """One pass, unless some column's squares may have overflowed or underflowed."""
    columns: list[Numbers] = []
    for name, column in zip(table.names, table.columns, strict=True):
        if isinstance(column, Categories):
            raise TypeError(
                f"table's column {name!r} holds categories, but a Gaussian score needs numbers. "
                "Convert or drop it, or cut the numeric columns into bins and use score='bdeu'"
            )
        columns.append(column)
    unit, found = np.ones(len(columns)), primitives("networks").means_and_scatter(columns)
    for position, squares in enumerate(found[1:].diagonal().tolist()):
        if not 1e-200 < squares < 1e200:
            column = columns[position]
            if not math.isfinite(largest := max(-float(column.min()), float(column.max()))):
                refuse_missing(table.names[position])
            if largest and not 1e-50 < largest < 1e50:
                unit[position] = math.ldexp(1.0, math.frexp(largest)[1] - 1)
                columns[position] = column / unit[position]
    if (unit != 1).any():
        found = primitives("networks").means_and_scatter(columns)
    return Moments(table.rows, unit, found[0], found[1:])


def suits_unit_prior(data: Moments) -> bool:
    """Whether a prior with variances near 1 leaves the choice of graph to the data.

    It does not if it outweighs a narrow column's scatter, or is absurdly tight for a wide one.
    """
    std = data.std
    narrow = (std > 0) & (std < min(0.1, math.sqrt(5 / data.rows)))
    return not (narrow.any() or (std > min(1e5, 1e6 / math.sqrt(data.rows))).any())


def bge_terms(
    table: Table,
    data: Moments,
    *,
    iss_mu: float = 1.0,
    iss_w: float | None = None,
    nu: Any = None,
    scale: Any = 1.0,
) -> Terms:
    """The normal-Wishart marginal likelihood, with the prior scale matrix that bnlearn uses."""
    rows, count = data.rows, len(table.names)
    iss_w = count + 2.0 if iss_w is None else iss_w
    if iss_w <= count + 1:
        raise ValueError(
            f"iss_w must exceed the number of columns plus 1, {count + 1}; got {iss_w}"
        )
    ridge = iss_mu * (iss_w - count - 1) / (iss_mu + 1)
    parents = np.arange(count)
    freedom = iss_w - count + parents + 1
    constant = (
        np.array([math.lgamma((rows + f) / 2) - math.lgamma(f / 2) for f in freedom.tolist()])
        + (freedom + parents) / 2 * math.log(ridge)
        - (rows * math.log(math.pi) + math.log1p(rows / iss_mu)) / 2
    )
    matrix, log_jacobian = _posterior_matrix(table, data, iss_mu, nu, scale, ridge, ridge)
    return Terms(matrix, 0.0, constant, (rows + freedom) / 2, log_jacobian)


def nig_terms(
    table: Table,
    data: Moments,
    *,
    iss_mu: float = 1.0,
    nu: Any = None,
    scale: Any = "std",
    shape: float = 1.0,
    rate: float = 0.5,
    coefficient_variance: float = 1.0,
) -> Terms:
    """A conjugate regression of each node on its parents, with the intercept integrated out."""
    rows, count = data.rows, len(table.names)
    ridge = 1 / coefficient_variance
    constant = (
        math.lgamma(shape + rows / 2)
        - math.lgamma(shape)
        + shape * math.log(2 * rate)
        - (rows * math.log(math.pi) + math.log1p(rows / iss_mu)) / 2
        + np.arange(count) / 2 * math.log(ridge)
    )
    floor = min(ridge, 2 * rate)
    matrix, log_jacobian = _posterior_matrix(table, data, iss_mu, nu, scale, ridge, floor)
    return Terms(matrix, 2 * rate - ridge, constant, np.full(count, shape + rows / 2), log_jacobian)


def _posterior_matrix(
    table: Table, data: Moments, iss_mu: float, nu: Any, scale: Any, ridge: float, floor: float
) -> tuple[Floats, Floats]:
    """M for the columns divided by `scale`, and the log Jacobians of that division.

    `floor` is the least that the prior adds to any diagonal entry that the score uses.
    """
    scale = _check_scale(scale, table, data)
    with np.errstate(all="ignore"):
        factor = np.where(data.scatter.diagonal() > 0, data.unit / scale, 0.0)
        matrix = data.scatter * factor * factor[:, None]
        if nu is not None:
            gap = (data.mean * data.unit - _per_column(nu, "nu", table)) / scale
            matrix += np.outer(gap, gap * (data.rows * iss_mu / (data.rows + iss_mu)))
    squares = matrix.diagonal().copy()
    np.fill_diagonal(matrix, squares + floor)
    if not (squares < 1e290).all() or _singular(matrix, floor):
        raise ValueError(
            "table is too far from the prior's units to score in float64: its values overflow, or "
            "some columns are linear in others to within rounding. Pass scale='std', keep nu near "
            "the means, or drop the redundant columns"
        )
    np.fill_diagonal(matrix, squares + ridge)
    return matrix, -data.rows * np.log(scale)


def _singular(matrix: Floats, floor: float) -> bool:
    if floor > _SINGULAR * matrix.diagonal().max():
        return False
    root = np.sqrt(matrix.diagonal())
    return bool(np.linalg.eigvalsh(matrix / root / root[:, None])[0] < _SINGULAR)


def _check_scale(scale: Any, table: Table, data: Moments) -> Floats:
    if isinstance(scale, str):
        check_choice(scale, "scale", ["std"])
        return np.where(data.std > 0, data.std, 1.0)
    scale = _per_column(scale, "scale", table)
    if (scale <= 0).any():
        raise ValueError(f"scale must be positive, or 'std'; got {scale.min()}")
    return scale


def _per_column(values: Any, name: str, table: Table) -> Floats:
    """One number, one for each column in order, or a mapping from every column's name."""
    count = len(table.names)
    if type(values) is float and math.isfinite(values):
        return np.full(count, values)
    if isinstance(values, Mapping) or hasattr(values, "keys"):
        by_position = {table.position(key, name): value for key, value in values.items()}
        values = [by_position[position] for position in sorted(by_position)]
    array = finite_floats(values, name)
    if array.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number, or one for each of the {count} columns")
    return np.broadcast_to(array, count)
