"""Group labels of any type as small integer codes."""

import datetime
import itertools
import numbers
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._support.backend import primitives
from ..._support.large_arrays import distinct_rows, slices
from ..._support.types import Numbers

MAX_GROUPS = 1 << 24
#: Labels hashed between checks for Ctrl-C.
_OBJECTS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Grouping:
    """Which rows go together."""

    #: Sorted, with the missing label last if there is one.
    labels: Numbers
    #: A number for each row.
    codes: Numbers
    #: For each label, its code and its number of rows.
    order: Numbers
    sizes: Numbers

    def arranged(self, column: Numbers) -> Any:
        """A column in float64 with each group's rows together, still in their order."""
        offsets = np.empty_like(self.sizes)
        offsets[self.order] = np.cumsum(self.sizes) - self.sizes
        return primitives("scale").scatter(self.codes, offsets, column)


def read_groups(groups: Any, rows: int) -> Grouping:
    """Equal labels form a group, and so do all the missing ones. Several columns give tuples."""
    columns = [_Column(column, rows) for column in _columns(groups, rows)]
    if len(columns) == 1:
        (column,) = columns
        order = column.order
        return Grouping(column.labels[order], column.codes, order, column.counts[order])
    codes, firsts, counts = _encode(np.stack([column.codes for column in columns], axis=1))
    own = [column.codes[firsts] for column in columns]
    order = np.lexsort([column.ranks()[at] for column, at in zip(columns, own, strict=True)][::-1])
    parts = (_as_list(column.labels[at[order]]) for column, at in zip(columns, own, strict=True))
    return Grouping(_objects(list(zip(*parts, strict=True))), codes, order, counts[order])


class _Column:
    """One column of labels: a code for each row, and for each code its label and count."""

    def __init__(self, column: Any, rows: int) -> None:
        keys, labels = _keys(column)
        if keys.shape != (rows,):
            raise ValueError(
                f"groups must have length {rows}, one label for each row of data; got shape "
                f"{keys.shape}"
            )
        self.codes, firsts, self.counts = _encode(keys)
        self.labels = keys[firsts] if labels is None else labels[keys[firsts]]
        self.order = _sorting_order(self.labels)

    def ranks(self) -> Numbers:
        """Each code's place among the sorted labels."""
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks))
        return ranks


def _columns(groups: Any, rows: int) -> list[Any]:
    if hasattr(groups, "columns"):
        import narwhals

        frame = narwhals.from_native(groups, eager_only=True)
        columns = [column.to_native() for column in frame.iter_columns()]
    elif isinstance(groups, np.ndarray) and groups.dtype.names:
        columns = [groups[name] for name in groups.dtype.names]
    elif isinstance(groups, np.ndarray) and groups.ndim == 2:
        columns = list(groups.T)
    elif isinstance(groups, list | tuple) and groups and getattr(groups[0], "shape", 0) == (rows,):
        columns = list(groups)
    else:
        columns = [groups]
    if not columns:
        raise ValueError("groups has no columns; give one label for each row of data")
    return columns


def _keys(column: Any) -> tuple[Numbers, Numbers | None]:
    """Keys whose bytes are equal where the labels are, and None or the labels that they index."""
    library = type(column).__module__.partition(".")[0]
    if library in ("polars", "pyarrow"):
        return _arrow_keys(column)
    if library == "pandas" and not isinstance(column.dtype, np.dtype):
        keys, labels = column.factorize()  # -1 where missing
        return keys, _with_missing(np.asarray(labels), keys.min(initial=0) < 0)
    if isinstance(column, str | bytes | dict | set) or not hasattr(column, "__len__"):
        raise TypeError(f"groups must have one label for each row of data; got {column!r:.60}")
    if not hasattr(column, "dtype"):
        return _object_keys(column if isinstance(column, list) else list(column))
    array = np.asarray(column)
    if array.ndim == 1 and (array.dtype.kind in "OT" or array.dtype == np.longdouble):
        masked = np.ma.isMaskedArray(column)
        return _object_keys(column if masked else array)
    if array.dtype.kind in "fc":
        array = np.where(np.isnan(array), array.dtype.type("nan"), array + 0)  # -0.0 + 0 is 0.0
    if type(column) is not np.ndarray and np.ma.is_masked(column) and array.ndim == 1:
        codes, firsts, _ = _encode(array)
        return np.where(column.mask, -1, codes), _with_missing(array[firsts], True)
    return array, None


def _arrow_keys(column: Any) -> tuple[Numbers, Numbers | None]:
    import narwhals

    if hasattr(column, "dictionary_encode"):
        import pyarrow

        if not hasattr(column, "chunks"):
            column = pyarrow.chunked_array([column])
        if pyarrow.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
    series = narwhals.from_native(column, series_only=True)
    dtype = series.dtype
    if dtype.is_nested() or dtype in (narwhals.Time, narwhals.Object, narwhals.Unknown):
        return _object_keys(series.to_list())
    if dtype.is_float() or dtype.is_temporal() or (dtype.is_integer() and not series.null_count()):
        return _keys(series.to_numpy())
    labels = series.unique().drop_nulls()
    keys = series.replace_strict(
        labels.to_list(), list(range(len(labels))), default=-1, return_dtype=narwhals.Int32
    )
    return keys.fill_null(-1).to_numpy(), _with_missing(labels.to_numpy(), series.null_count() > 0)


def _object_keys(items: list[Any] | Numbers) -> tuple[Numbers, Numbers]:
    index: dict[Any, int] = defaultdict(itertools.count().__next__)
    keys = np.empty(len(items), np.int32)
    try:
        for rows in slices(len(items), _OBJECTS_AT_ONCE):
            part = items[rows]
            part = part if isinstance(part, list) else part.tolist()
            keys[rows] = np.fromiter(map(index.__getitem__, part), np.int32)
    except TypeError as error:
        raise TypeError(
            f"groups must hold hashable labels, such as numbers, strings or tuples ({error})"
        ) from None
    labels: dict[Any, int] = {}
    codes = [labels.setdefault(_canonical(item), len(labels)) for item in index]
    if len(labels) < len(index):
        keys = np.array(codes, np.int32)[keys]
    kinds = set(map(type, labels))
    uniform = len(kinds) == 1 and issubclass(kinds.pop(), int | float | np.number | np.datetime64)
    array = _objects(list(labels))
    if uniform and (natural := np.array(list(labels))).dtype.kind == np.array(array[0]).dtype.kind:
        array = natural
    return keys, array


def lookup_key(label: Any) -> Any:
    """The same for all the ways of writing a label, such as a day in NumPy, pandas or Python."""
    if isinstance(label := _canonical(label), tuple):
        return tuple(map(lookup_key, label))
    if hasattr(label, "asm8"):  # pandas, to the nanosecond
        label = label.asm8
    elif isinstance(label, datetime.datetime) and label.tzinfo:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(label, datetime.date):
        return np.datetime64(label)
    return np.timedelta64(label) if isinstance(label, datetime.timedelta) else label


def _canonical(item: Any) -> Any:
    """The label, with None for every way of being missing."""
    if isinstance(item, tuple):
        return tuple(map(_canonical, item))
    return None if type(item).__name__ == "NAType" or item != item else item


def _with_missing(labels: Numbers, needed: bool) -> Numbers:
    """The labels, and at index -1 a missing one of the same kind if there is such a thing."""
    if not needed:
        return labels
    if labels.dtype.kind in "fmM":
        return np.append(
            labels, np.array("nan" if labels.dtype.kind == "f" else "nat", labels.dtype)
        )
    return _objects([*labels.tolist(), None])


def _encode(keys: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    try:
        return distinct_rows(keys, MAX_GROUPS)
    except ValueError:
        raise ValueError(
            f"groups has more than {MAX_GROUPS:,} different labels; pass some groups at a time"
        ) from None


def _sorting_order(labels: Numbers) -> Numbers:
    if labels.dtype != object:
        return np.argsort(labels)
    # Labels that have no order among themselves are sorted by how they print.
    try:
        order = sorted(range(len(labels)), key=[_rank(x, False) for x in labels].__getitem__)
    except TypeError:
        order = sorted(range(len(labels)), key=[_rank(x, True) for x in labels].__getitem__)
    return np.array(order)


def _rank(label: Any, by_text: bool) -> tuple[Any, ...]:
    """Numbers first, then strings, then each other type, then the missing label."""
    if label is None:
        return (4,)
    if isinstance(label, numbers.Real | np.bool_ | str):
        return (1 if isinstance(label, str) else 0, label)
    if isinstance(label, tuple):
        return (2, [_rank(item, by_text) for item in label])
    return (3, type(label).__name__, repr(label) if by_text else label)


def _as_list(labels: Numbers) -> list[Any]:
    """As Python objects; tolist would turn nanosecond times into integers."""
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def _objects(items: list[Any]) -> Numbers:
    return np.fromiter(items, object, len(items))
