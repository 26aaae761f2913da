"""The layout of a text table: its separator, and which row holds the column names."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from .columns import Request, folded

#: How far down the header may be.
HEAD_LINES = 1000
#: Columns read past the header's last, to notice rows that are too long.
SPARE_COLUMNS = 3
#: A tab comes first, so that a table of one column keeps its decimal commas.
_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
#: DuckDB's limit.
_LONGEST_ROW = 2_000_000


class Header(NamedTuple):
    """A table's layout."""

    separator: str
    names: list[str]
    #: How many rows that are not blank lie above the data.
    rows: int
    #: Whether the file looks saved in a locale where 1.234 is a whole number.
    points_may_group: bool = False


class _Row(NamedTuple):
    separator: str
    line: int
    cells: list[str]


def find_header(lines: list[str], request: Request) -> Header:
    """The first row that holds the names asked for; what is above it is taken for a title.

    If no row holds them, the likeliest header is returned, so that the error can list its names.
    """
    csv.field_size_limit(_LONGEST_ROW)
    readings = {separator: list(_rows(lines, separator)) for separator in _SEPARATORS}
    if not any(readings.values()):
        raise ValueError("the file is empty")
    if not (wanted := {folded(name) for name in request.names.values()}):
        return _top_row([rows[0] for rows in readings.values() if rows])

    def merit(row: _Row) -> tuple[int, bool, int, int]:
        found, filled = len(wanted & set(map(folded, row.cells))), sum(map(bool, row.cells))
        return found, filled > 1, -row.line if found else filled, filled

    best = max(
        (row for rows in readings.values() for row in _titles(rows)), key=merit, default=None
    )
    if best is None:
        raise ValueError(
            "the file has no row of column names; add one, or for a single column of numbers "
            "leave out --column"
        )
    rows, width = readings[best.separator], len(best.cells) + SPARE_COLUMNS
    above = sum(any(row.cells[:width]) for row in rows if row.line <= best.line)
    has_commas = any("," in cell and _is_number(cell) for row in rows for cell in row.cells)
    return Header(best.separator, best.cells, above, best.separator == ";" or has_commas)


def check_quotes(lines: Iterable[str], separator: str) -> None:
    """Refuse a quote that opens a cell and does not close it."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        raise ValueError(
            f'line {line + 1} has a stray quote; close it, or write it as "" inside a quoted cell'
        ) from None


def _rows(lines: list[str], separator: str) -> Iterator[_Row]:
    """Each row that is not blank, without the empty cells at its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # under the wrong separator, a quote may never end
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Row(separator, reader.line_num, cells)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _titles(rows: list[_Row]) -> Iterator[_Row]:
    """The rows that may be names. Numbers are names, such as years, only above all others."""
    is_first = True
    for row in rows:
        numbers = list(filter(_is_number, row.cells))
        is_whole = all(map(str.isdigit, numbers))
        if not numbers or (is_first and (is_whole or not _is_number(row.cells[0]))):
            yield row
        is_first &= not numbers


def _top_row(readings: list[_Row]) -> Header:
    """With no name to look for, a lone column starts at the top, with or without a name."""
    top = max(readings, key=lambda row: (-row.line, len(row.cells)))
    if len(top.cells) == 1 and _is_number(top.cells[0]):
        return Header(top.separator, [""], 0)
    if all(map(_is_number, top.cells)):
        raise ValueError("the file has no row of column names; add one, and pass --column")
    if len(top.cells) == 1 and re.match(r"[-+]?[.]?\d|(nan?|n/a|-?inf)$", top.cells[0], re.I):
        raise ValueError(f"{top.cells[0]!r:.40} may be a name or data; if a name, pass --column")
    return Header(top.separator, top.cells, 1)
