"""Opening the input, whatever its format."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

import numpy as np

from .._support.arrays import as_floats
from .._support.large_arrays import slices
from .columns import CHUNK_ROWS, Chunk, Labels, Request, locate
from .text import open_text

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_chunks(path: str, request: Request) -> Iterator[Chunk]:
    """The rows of a file, or of standard input for ``-``. Its first bytes give its format."""
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        if path == "-" or not file.seekable():  # the header and the rows are read separately
            file = stack.enter_context(open(_copy(file, stack), "rb"))
        start = file.read(6)
        if start.startswith(_WORKBOOKS):
            raise ValueError("the file is a workbook or an archive; save the table as CSV")
        is_array, is_parquet = start == b"\x93NUMPY", start.startswith(b"PAR1\x15")
        if (is_array or is_parquet) and (request.encoding or request.keep_totals):
            raise ValueError("--encoding and --keep-totals apply only to text files")
        if is_array:
            yield from _read_array(file.name, request)
            return
        from . import tables

        if is_parquet:
            yield from tables.read_parquet(file.name, request)
            return
        name, is_gzip = file.name, start.startswith(b"\x1f\x8b")
        if request.encoding and request.encoding != "utf-8":
            with open_text(name, is_gzip, request.encoding) as text:
                name, is_gzip = _copy(text, stack, mode="w", encoding="utf-8"), False
        yield from tables.read_csv(name, request, is_gzip)


def _copy(source: IO[Any], stack: ExitStack, **options: Any) -> str:
    """The name of a temporary copy that lasts as long as `stack`."""
    copy = stack.enter_context(tempfile.NamedTemporaryFile(**options))  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.flush()
    return copy.name


def _read_array(path: str, request: Request) -> Iterator[Chunk]:
    """A mapped NPY file. Its columns are its fields, or else are numbered from 0."""
    if request.decimal:
        raise ValueError("--decimal applies only to numbers written as text")
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"the NPY file is damaged or holds objects: {error}") from None
    fields = array.dtype.names
    if array.ndim != 1 and (fields or array.ndim != 2):
        raise ValueError(f"the array must be a vector or a table; its shape is {array.shape}")
    table = array[:, None] if array.ndim == 1 and not fields else array
    names = fields or [str(index) for index in range(table.shape[1])]
    columns = {
        role: table[fields[position]] if fields else table[:, position]
        for role, position in locate(request, names).items()
    }
    if any(column.ndim != 1 for column in columns.values()):
        raise ValueError("a field holds an array in each row; choose one that holds a number")
    for rows in slices(len(array), CHUNK_ROWS):
        part = {role: column[rows] for role, column in columns.items()}
        weights = as_floats(part["weights"], "--weights") if "weights" in part else None
        labels = None
        if "by" in part:
            distinct, codes = np.unique(part["by"], return_inverse=True)
            labels = Labels(codes, distinct.astype(str).tolist())
        yield Chunk(as_floats(part["column"], "--column"), weights, labels)
