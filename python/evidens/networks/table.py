"""Data frames and dicts of columns as complete columns of numbers or of categories."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._support.arrays import as_numbers
from .._support.types import Numbers

MAX_COLUMNS = 2_000
MAX_LEVELS = 65_536
#: Numbers with at most this many distinct values may stand for categories.
FEW_LEVELS = 20

#: A column's name: usually a string, but whatever the table uses.
Name: TypeAlias = Any


@dataclass(frozen=True)
class Categories:
    """A column as positions in its list of labels. Declared labels count even if unused."""

    codes: NDArray[Any]
    labels: Sequence[Any]

    def __len__(self) -> int:
        return len(self.codes)


Column: TypeAlias = Numbers | Categories


class Table:
    """Named columns of one length."""

    def __init__(self, table: Any):
        series = _split(table)
        if not 0 < len(series) <= MAX_COLUMNS:
            raise ValueError(
                f"table has {len(series):,} columns; it needs 1 to {MAX_COLUMNS:,}: select those "
                "that the network should hold"
            )
        self.names = tuple(series)
        self.columns = [_read(values, name) for name, values in series.items()]
        self.rows = len(self.columns[0])
        self._positions = {name: position for position, name in enumerate(self.names)}
        for name, column in zip(self.names, self.columns, strict=True):
            if len(column) != self.rows:
                raise ValueError(
                    f"table's columns must have one length, but {self.names[0]!r} has "
                    f"{self.rows:,} rows and {name!r} has {len(column):,}"
                )
        _refuse_misaligned(table)
        if self.rows == 0:
            raise ValueError("table has no rows; a score needs at least one")

    def position(self, name: Name, argument: str) -> int:
        """Where a column that `argument` mentions is."""
        try:
            return self._positions[name]
        except (KeyError, TypeError):
            shown = ", ".join(map(repr, self.names[:20])) + ", ..." * (len(self.names) > 20)
            message = f"{argument} names an unknown column {name!r}; table has {shown}"
            raise ValueError(message) from None


def categories(column: Column, name: Name) -> Categories:
    """A column with each distinct value as a category."""
    if isinstance(column, Categories):
        return column
    low, high = column.min(), column.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        refuse_missing(name)
    if column.dtype.kind == "i" and int(high) - int(low) < MAX_LEVELS:
        offsets = column - low
        present = np.bincount(offsets) > 0
        codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
        return Categories(codes, (np.flatnonzero(present) + low).tolist())
    labels, codes = np.unique(column, return_inverse=True)
    return Categories(codes, labels.tolist())


def few_whole_numbers(column: Numbers, name: Name) -> Categories | None:
    """The column as categories if it looks like their codes: a few whole numbers, repeated."""
    head = column[:256]
    if len(set(head.tolist())) > FEW_LEVELS or (head != np.round(head)).any():
        return None
    found = categories(column, name)
    few = len(found.labels) <= max(2, min(FEW_LEVELS, len(column) // 2))
    return found if few and all(label == round(label) for label in found.labels) else None


def is_constant(column: Column) -> bool:
    values = column.codes if isinstance(column, Categories) else column
    return bool(values[0] == values[-1] and (values == values[0]).all())


def is_identifier(column: Column) -> bool:
    """Whether a column of many rows gives each its own label, or counts them one by one."""
    rows = len(column)
    if rows <= FEW_LEVELS:
        return False
    if isinstance(column, Categories):
        return len(column.labels) >= rows and len(np.unique(column.codes)) == rows
    ordered = np.sort(column)
    return bool(ordered[0] < ordered[-1] and (ordered[1:] == ordered[:-1] + 1).all())


def refuse_missing(name: Name) -> NoReturn:
    raise ValueError(
        f"table's column {name!r} has missing, NaN or infinite values. The score factorises only "
        "over complete data: drop those rows or fill them"
    )


def _refuse_misaligned(table: Any) -> None:
    """pandas would pair the rows of series by their index, where a dict pairs them by position."""
    if not isinstance(table, Mapping):
        return
    indexes = [(name, values.index) for name, values in table.items() if hasattr(values, "iloc")]
    for (name, index), (other, other_index) in pairwise(indexes):
        if not index.equals(other_index):
            raise ValueError(
                f"table's series {name!r} and {other!r} have different indexes. Pass "
                "pandas.DataFrame(table) to pair rows by index, or arrays to pair them by position"
            )


def _split(table: Any) -> Mapping[Name, Any]:
    if isinstance(table, Mapping):
        return table
    if hasattr(table, "iloc") and getattr(table, "ndim", 0) == 2:
        return _split_pandas(table)
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        hint = "; collect it first" if hasattr(table, "collect") else ""
        if isinstance(table, np.ndarray) and table.ndim == 2:
            hint = "; for a column to each variable, pass dict(enumerate(table.T))"
        raise TypeError(
            f"table must be a data frame or a dict of columns, not {type(table).__name__}{hint}"
        )
    return frame.to_dict()


def _split_pandas(frame: Any) -> Mapping[Name, Any]:
    """Wrapping each column, even as a pandas series, costs more than a small search does."""
    names = frame.columns.tolist()
    if len(set(names)) < len(names):
        raise ValueError("table has two columns of one name; rename or drop one")
    if frame.size <= 1_000_000 and all(dtype == np.float64 for dtype in set(frame.dtypes)):
        return dict(zip(names, frame.to_numpy().T, strict=True))
    return dict(frame.items())


def _read(values: Any, name: Name) -> Column:
    if type(values) is np.ndarray:
        return _read_array(values, name)
    if hasattr(values, "factorize"):
        return _read_pandas(getattr(values, "array", values), name)
    if not isinstance(values, np.ndarray | list | tuple | range):
        import narwhals as nw

        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _read_series(series, name)
    if isinstance(values, list | tuple) and _holds_text(values):
        return _read_objects(values, name)  # NumPy would turn a NaN among them into "nan"
    if hasattr(values, "mask") and np.ma.is_masked(values):
        refuse_missing(name)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"table's column {name!r} must hold one value in each row") from None
    return _read_array(array, name)


def _holds_text(values: Iterable[Any]) -> bool:
    return any(issubclass(kind, str | bytes) for kind in set(map(type, values)))


def _read_array(array: NDArray[Any], name: Name) -> Column:
    if array.ndim != 1:
        raise ValueError(f"table's column {name!r} must be one-dimensional; got {array.shape}")
    kind = array.dtype.kind
    if kind == "T" or (
        kind == "O"
        and (_holds_text(array) or not all(hasattr(item, "__float__") for item in array))
    ):
        return _read_objects(array.tolist(), name)
    if kind in "US":
        labels, codes = np.unique(array, return_inverse=True)
        return Categories(codes, labels.tolist())
    if kind in "biu" and array.itemsize < 4:
        return array.astype(np.int32)
    if kind == "u" and array.max(initial=0) < 2**63:
        return array.astype(np.int64)
    return as_numbers(array, f"table's column {name!r}")


def _read_pandas(array: Any, name: Name) -> Column:
    if hasattr(array, "categories"):
        return _complete(array.codes, array.categories, name)
    if array.dtype.kind in "OUS" and array.dtype.type in (str, bytes):
        codes, labels = array.factorize()
        return _complete(codes, labels, name)
    return _read_array(np.asarray(array), name)


def _read_series(series: Any, name: Name) -> Column:
    import narwhals as nw

    if series.null_count():
        refuse_missing(name)
    if (dtype := series.dtype) not in (nw.Categorical, nw.Enum, nw.String):
        return _read_array(series.to_numpy(), name)
    text = series.cast(nw.String)
    labels = list(dtype.categories) if dtype == nw.Enum else sorted(text.unique().to_list())
    codes = text.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int32)
    return Categories(codes.to_numpy(), labels)


def _complete(codes: NDArray[Any], labels: Any, name: Name) -> Categories:
    """pandas codes a missing label as -1."""
    if codes.min(initial=0) < 0:
        refuse_missing(name)
    return Categories(codes, labels)


def _read_objects(values: Collection[Any], name: Name) -> Categories:
    positions: dict[Any, int] = {}
    try:
        codes = np.array([positions.setdefault(item, len(positions)) for item in values])
    except TypeError as error:
        raise TypeError(f"table's column {name!r} must hold numbers or labels: {error}") from None
    if any(x is None or type(x).__name__ == "NAType" or x != x for x in positions):
        refuse_missing(name)
    return Categories(codes, list(positions))
