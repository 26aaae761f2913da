"""CSV and Parquet files, streamed through DuckDB.

No text of the user's goes into a query. Columns are taken by position, and the file by its open
descriptor, so that its name is never read as a pattern or an address.
"""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unicodedata import normalize

import duckdb

from .cells import TextNumbers, trimmed_sql
from .columns import CHUNK_ROWS, Chunk, Labels, Request, first_row, folded, from_arrow, locate
from .header import HEAD_LINES, SPARE_COLUMNS, Header, check_quotes, find_header
from .text import WRONG_ENCODING, open_text
from .totals import CAPTION_COLUMNS, SEARCHED_ROWS, SUSPECT_WORDS, TotalCheck

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}


def read_csv(path: str, request: Request, is_gzip: bool) -> Iterator[Chunk]:
    """The rows of a UTF-8 table. What only the whole file can show is checked at its end."""
    with open_text(path, is_gzip) as text:
        header = find_header(list(itertools.islice(text, HEAD_LINES)), request)
    positions = locate(request, header.names)
    numbers = {
        role: TextNumbers(role, header.names[position], request.decimal, header.points_may_group)
        for role, position in positions.items()
        if role != "by"
    }
    selected = [
        numbers[role].sql(f"c{position}") if role in numbers else _label_sql(f"c{position}")
        for role, position in positions.items()
    ]
    totals, spans_lines, rows_before = TotalCheck(), False, 0
    with _connection(path) as (connection, address):
        # Left alone, DuckDB keeps the text that it has read until memory is nearly full.
        connection.execute(f"SET memory_limit = '{160 + len(header.names) // 2}MB'")
        rows = connection.sql(_csv_sql(selected, _source_sql(address, header, is_gzip), header))
        for column in numbers.values():
            rows = column.with_spelling(rows)
        for batch in _below_header(rows, header, header.names[positions["column"]]):
            spans_lines |= _flags(batch, "spans_lines").any()
            _check_widths(batch, header, rows_before)
            chunk = _chunk(batch, numbers.values(), rows_before)
            if not request.keep_totals:
                totals.update(chunk, batch["caption"], _flags(batch, "is_suspect"), rows_before)
            yield chunk
            rows_before += batch.num_rows
    if spans_lines:  # DuckDB lets a stray quote swallow the rows after it
        with open_text(path, is_gzip) as text:
            check_quotes(text, header.separator)
    for column in numbers.values():
        column.finish()
    totals.finish()


def read_parquet(path: str, request: Request) -> Iterator[Chunk]:
    """The rows of a Parquet file. Numbers stored as text are read as in a text table."""
    selected, numbers, rows_before = [], [], 0
    with _connection(path) as (connection, address):
        source = f"read_parquet({address})"
        types = connection.sql(f"FROM {source}").types
        schema = connection.sql(f"SELECT name, num_children FROM parquet_schema({address})")
        names = _top_names(schema.fetchall())
        for role, position in locate(request, names).items():
            cell, kind = f"#{position + 1}", types[position].id
            if role == "by":
                selected.append(_label_sql(cell))
            elif kind == "varchar":
                numbers.append(TextNumbers(role, names[position], request.decimal, False))
                selected.append(numbers[-1].sql(cell))
            elif kind.endswith(("int", "integer", "float", "double", "decimal")):
                selected.append(f"coalesce({cell}::DOUBLE, 'nan') AS {role}_number")
            else:
                raise ValueError(f"column {names[position]!r} holds a {kind}, not a number")
        rows = connection.sql(f"SELECT {', '.join(selected)} FROM {source}")
        for column in numbers:
            rows = column.with_spelling(rows)
        for batch in rows.to_arrow_reader(CHUNK_ROWS):
            yield _chunk(batch, numbers, rows_before)
            rows_before += batch.num_rows
    for column in numbers:
        column.finish()


@contextmanager
def _connection(path: str) -> Iterator[tuple[Any, str]]:
    """A database that fetches and writes nothing, with SQL for the file. Errors are one line."""
    try:
        with open(path, "rb") as file, duckdb.connect(config=_SETTINGS) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection, f"'/dev/fd/{file.fileno()}'"
    except (duckdb.Error, OSError) as error:  # a batch reader raises OSError
        lines = str(error).split("Possible")[0].splitlines()
        cause = " ".join(line for line in lines if not line.startswith("Original Line"))
        if "Invalid unicode" in cause:
            raise ValueError(WRONG_ENCODING) from None
        raise ValueError(f"the file is damaged or cannot be read: {cause:.300}") from None


def _label_sql(cell: str) -> str:
    return f"coalesce({cell}::VARCHAR, '') AS by_label"


def _cells(header: Header) -> list[str]:
    return [f"c{i}" for i in range(len(header.names) + SPARE_COLUMNS)]


def _source_sql(address: str, header: Header, is_gzip: bool) -> str:
    """Every cell as text. Nothing is guessed. Short rows are padded with NULL, which no cell is.

    The parallel reader fails on some sound files, by where their lines meet its buffers' ends.
    """
    return f"""read_csv({address}, columns={dict.fromkeys(_cells(header), "VARCHAR")},
        delim='{header.separator}', quote='"', escape='"',
        compression='{"gzip" if is_gzip else "none"}', auto_detect=false, header=false,
        strict_mode=false, null_padding=true, nullstr=chr(30), parallel=false)"""


def _csv_sql(selected: list[str], source: str, header: Header) -> str:
    """Every row that is not blank, titles included. Each CASE spares most rows a slow test."""
    cells, width = _cells(header), len(header.names)
    joined, spare = f"concat({', '.join(cells)})", f"concat({', '.join(cells[width:])})"
    leading = f"concat_ws(' ', {', '.join(cells[:CAPTION_COLUMNS])})"
    flags = {
        "is_short": f"{cells[width - 1]} IS NULL",
        "is_long": f"CASE WHEN {cells[width]} IS NULL THEN 0 ELSE {trimmed_sql(spare)} <> '' END",
        "spans_lines": "contains(joined, chr(10)) OR contains(joined, chr(13))",
        "is_suspect": f"""CASE WHEN row_number() OVER () > {header.rows + SEARCHED_ROWS} THEN 0
            ELSE regexp_matches({leading}, '{SUSPECT_WORDS}') END""",
    }
    flagged = [f"({test})::TINYINT AS {name}" for name, test in flags.items()]
    return f"""SELECT {", ".join(selected + flagged)}, coalesce(c0, '') AS caption
        FROM (SELECT *, {joined} AS joined FROM {source})
        WHERE CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE {trimmed_sql(joined)} <> '' END"""


def _below_header(rows: Any, header: Header, name: str) -> Iterator[Any]:
    """The batches of data, once DuckDB is seen to put the column's `name` where the header is."""
    above = header.rows
    for batch in rows.to_arrow_reader(CHUNK_ROWS):
        holds_header = 0 < above <= batch.num_rows
        if holds_header and folded(batch["column_text"][above - 1].as_py() or "") != folded(name):
            raise ValueError("a stray quote hides the column names; delete or close it")
        if above < batch.num_rows:
            yield batch.slice(above)
        above = max(above - batch.num_rows, 0)


def _flags(batch: Any, name: str) -> Any:
    return from_arrow(batch[name]).view(bool)


def _chunk(batch: Any, numbers: Iterable[TextNumbers], rows_before: int) -> Chunk:
    for column in numbers:
        column.update(batch, rows_before)
    weights = labels = None
    if "weights_number" in batch.schema.names:
        weights = from_arrow(batch["weights_number"])
    if "by_label" in batch.schema.names:
        encoded = batch["by_label"].dictionary_encode()
        texts = list(map(_plain, encoded.dictionary.to_pylist()))
        labels = Labels(from_arrow(encoded.indices), texts)
    return Chunk(from_arrow(batch["column_number"]), weights, labels)


def _plain(label: str) -> str:
    """A label without the differences that nobody sees."""
    return normalize("NFC", label).replace("\N{NO-BREAK SPACE}", " ").replace("\0", "").strip()


def _check_widths(batch: Any, header: Header, rows_before: int) -> None:
    causes = {
        "is_long": ("more", "quote cells that hold the separator, such as decimal commas"),
        "is_short": ("fewer", "complete it, close its quotes, or delete it if it is a note"),
    }
    for flag, (comparison, advice) in causes.items():
        if (row := first_row(_flags(batch, flag))) is not None:
            start = batch["caption"][row].as_py()
            raise ValueError(
                f"data row {rows_before + row + 1}, which starts {start!r:.40}, has {comparison} "
                f"cells than the header's {len(header.names)}; {advice}"
            )


def _top_names(schema: list[tuple[str, int | None]]) -> list[str]:
    """The columns as the file spells them; a query renames those that differ only in case."""
    names, nested = [], 0
    for name, children in schema[1:]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
