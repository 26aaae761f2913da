"""CSV and Parquet files, streamed through DuckDB.

No text of the user's goes into a query. Columns are taken by position, and the file by its open
descriptor, so that its name is never read as a pattern or an address.
"""

import gzip
import itertools
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import duckdb
import numpy as np

from .cells import SpellingCheck, TotalCheck, number_sql, spelling_sql, trimmed_sql
from .columns import CHUNK_ROWS, Chunk, Labels, Request, first_row, folded, locate
from .header import HEAD_LINES, SPARE_COLUMNS, Header, check_quotes, find_header

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}
_WRONG_ENCODING = "the file is not text in the expected encoding; save as UTF-8, or pass --encoding"


def read_csv(path: str, request: Request, is_gzip: bool) -> Iterator[Chunk]:
    """The rows of a text table. What only the whole file can show is checked at its end."""
    with _text(path, request, is_gzip) as text:
        header = find_header(list(itertools.islice(text, HEAD_LINES)), request)
    positions = locate(request, header.names)
    checks = {
        role: SpellingCheck(header.names[position], header.points_may_group)
        for role, position in positions.items()
        if role != "by"
    }
    total, spans_lines, rows_before = TotalCheck(), False, -header.rows
    with _connection(path) as (connection, address):
        # Left alone, DuckDB keeps the text that it has read until memory is nearly full.
        connection.execute(f"SET memory_limit = '{160 + len(header.names) // 2}MB'")
        rows = connection.sql(_csv_sql(address, header, positions, request, is_gzip))
        for whole in rows.to_arrow_reader(CHUNK_ROWS):
            spans_lines |= bool(np.asarray(whole["spans_lines"]).any())
            if 0 < -rows_before <= whole.num_rows:
                name = whole["column_text"][-rows_before - 1].as_py()
                if folded(name) != folded(header.names[positions["column"]]):
                    raise ValueError("a stray quote hides the column names; delete or close it")
            if (batch := whole.slice(max(-rows_before, 0))).num_rows:
                _check_widths(batch, header, max(rows_before, 0))
                yield (chunk := _chunk(batch, checks, max(rows_before, 0)))
                total.update(chunk.values, batch["caption"][-1].as_py())
            rows_before += whole.num_rows
    if spans_lines:  # DuckDB lets a stray quote swallow the rows after it
        with _text(path, request, is_gzip) as text:
            check_quotes(text, header.separator)
    for check in checks.values():
        check.finish()
    if not request.keep_last_row:
        total.finish()


def read_parquet(path: str, request: Request) -> Iterator[Chunk]:
    """The rows of a Parquet file. Numbers stored as text are read as in a text table."""
    checks: dict[str, SpellingCheck] = {}
    selected, rows_before = [], 0
    with _connection(path) as (connection, address):
        source = f"read_parquet({address})"
        types = connection.sql(f"FROM {source}").types
        schema = connection.sql(f"SELECT name, num_children FROM parquet_schema({address})")
        names = _top_names(schema.fetchall())
        for role, position in locate(request, names).items():
            cell, kind = f"#{position + 1}", types[position].id
            if role == "by" or kind == "varchar":
                selected.append(_text_sql(role, f"{cell}::VARCHAR", request.decimal))
                checks |= {} if role == "by" else {role: SpellingCheck(names[position], False)}
            elif kind.endswith(("int", "integer", "float", "double", "decimal")):
                selected.append(f"{cell}::DOUBLE AS {role}_number")
            else:
                raise ValueError(f"column {names[position]!r} holds a {kind}, not a number")
        rows = connection.sql(f"SELECT {', '.join(selected)} FROM {source}")
        for batch in rows.to_arrow_reader(CHUNK_ROWS):
            yield _chunk(batch, checks, rows_before)
            rows_before += batch.num_rows
    for check in checks.values():
        check.finish()


@contextmanager
def _text(path: str, request: Request, is_gzip: bool) -> Iterator[IO[str]]:
    encoding = "utf-8-sig" if request.encoding in (None, "utf-8") else request.encoding
    opener: Any = gzip.open if is_gzip else open
    try:
        with opener(path, "rt", encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise ValueError(_WRONG_ENCODING) from None
    except (EOFError, zlib.error) as error:
        raise ValueError(f"the compressed file is damaged: {error}") from None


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
        if "Invalid unicode" in cause or "encoded" in cause:
            raise ValueError(_WRONG_ENCODING) from None
        raise ValueError(f"the file is damaged or cannot be read: {cause:.300}") from None


def _text_sql(role: str, cell: str, decimal: str | None) -> str:
    if role == "by":
        return f"nfc_normalize(trim(coalesce({cell}, ''))) AS label"
    text, number = f"{role}_text", f"{role}_number"
    return f"""{trimmed_sql(cell)} AS {text}, {number_sql(text, decimal)} AS {number},
        {spelling_sql(text, number, decimal)} AS {role}_spelling"""


def _csv_sql(
    address: str, header: Header, positions: dict[str, int], request: Request, is_gzip: bool
) -> str:
    """Every row that is not blank, the header and what is above it included."""
    width = len(header.names)
    cells = [f"c{i}" for i in range(width + SPARE_COLUMNS)]
    selected = [_text_sql(role, cells[i], request.decimal) for role, i in positions.items()]
    # Nothing is guessed. Short rows are padded with NULL, which no cell equals.
    return f"""SELECT {", ".join(selected)}, coalesce(c0, '') AS caption,
            {cells[width - 1]} IS NULL AS is_short,
            {trimmed_sql(f"concat({', '.join(cells[width:])})")} <> '' AS is_long,
            contains(joined, chr(10)) OR contains(joined, chr(13)) AS spans_lines
        FROM (SELECT *, concat({", ".join(cells)}) AS joined FROM read_csv({address},
            columns={dict.fromkeys(cells, "VARCHAR")}, delim='{header.separator}', quote='"',
            escape='"', encoding='{request.encoding or "utf-8"}', auto_detect=false, header=false,
            compression='{"gzip" if is_gzip else "none"}', strict_mode=false, null_padding=true,
            nullstr=chr(30), parallel=false))
        WHERE {trimmed_sql("joined")} <> ''"""


def _chunk(batch: Any, checks: dict[str, SpellingCheck], rows_before: int) -> Chunk:
    for role, check in checks.items():
        check.update(np.asarray(batch[f"{role}_spelling"]), batch[f"{role}_text"], rows_before)
    weights = labels = None
    if "weights_number" in batch.schema.names:
        weights = np.asarray(batch["weights_number"])
    if "label" in batch.schema.names:
        encoded = batch["label"].dictionary_encode()
        labels = Labels(np.asarray(encoded.indices), encoded.dictionary.to_pylist())
    return Chunk(np.asarray(batch["column_number"]), weights, labels)


def _check_widths(batch: Any, header: Header, rows_before: int) -> None:
    causes = {
        "is_long": ("more", "quote cells that hold the separator, such as decimal commas"),
        "is_short": ("fewer", "complete it, close its quotes, or delete it if it is a note"),
    }
    for flag, (comparison, advice) in causes.items():
        if (row := first_row(np.asarray(batch[flag]))) is not None:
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
