"""Reading a saved file's header and arrays, trusting none of the sizes that it states."""

import json
import math
import os
import tokenize
import zipfile
from collections.abc import Collection
from typing import IO, Any

import numpy as np

from .large_arrays import slices
from .saving import FORMAT_VERSION, HEADER_NAME, MAX_HEADER_BYTES, MAX_SAVED_BYTES

_HEADER_FILE = f"{HEADER_NAME}.npy"
#: Bytes read at a time, which stay in the cache for their checksum.
_PIECE = 1 << 18
_AGAIN = "restore it or save it again"
#: What the zip, NPY and JSON readers raise on bad bytes. RuntimeError covers deep nesting.
_BAD_BYTES = (
    zipfile.BadZipFile,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    Warning,
)


class _RefusedError(Exception):
    """Why a file cannot be loaded."""


def read_saved(path: str | os.PathLike[str], kinds: Collection[str]) -> tuple[str, dict[str, Any]]:
    """The file's kind, and its fields and arrays by name, in no more memory than its size."""
    name = os.fspath(path)
    with open(name, "rb") as file:
        try:
            return _read(file, kinds)
        except _RefusedError as reason:
            raise ValueError(f"cannot load {name!r}: {reason}") from None
        except _BAD_BYTES as error:
            raise ValueError(
                f"cannot load {name!r}: it is truncated or damaged ({error}); {_AGAIN}"
            ) from error


def _read(file: IO[bytes], kinds: Collection[str]) -> tuple[str, dict[str, Any]]:
    foreign = _RefusedError("it was not written by evidens; load reads the files made by save")
    if not b"PK\x03\x04".startswith(file.read(4)):
        raise foreign
    with zipfile.ZipFile(file) as archive:
        if _HEADER_FILE not in archive.namelist():
            raise foreign
        header = _read_header(archive, kinds)
        members = [member for member in archive.infolist() if member.filename != _HEADER_FILE]
        _check_sizes(members, os.fstat(file.fileno()).st_size)
        arrays = {m.filename.removesuffix(".npy"): _read_array(archive, m) for m in members}
    return header["kind"], header["fields"] | arrays


def _read_header(archive: zipfile.ZipFile, kinds: Collection[str]) -> dict[str, Any]:
    """Read before all else, so that a newer file says so whatever it holds."""
    member = archive.getinfo(_HEADER_FILE)
    if member.file_size > MAX_HEADER_BYTES:
        raise _RefusedError(f"its header is past the limit of {MAX_HEADER_BYTES:,} bytes; {_AGAIN}")
    header = json.loads(_read_array(archive, member).item())
    version = header.get("version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("its header has no format version")
    if version > FORMAT_VERSION:
        raise _RefusedError(
            f"it has format version {version}, from a newer release, and this one reads up to "
            f"{FORMAT_VERSION}; upgrade evidens"
        )
    if not isinstance(header.get("kind"), str) or not isinstance(header.get("fields"), dict):
        raise ValueError("its header is incomplete")
    if header["kind"] not in kinds:
        raise _RefusedError(
            f"it holds a {header['kind']!r:.60}, which may be from a newer release; upgrade evidens"
        )
    return header


def _check_sizes(members: list[zipfile.ZipInfo], file_size: int) -> None:
    stated = sum(member.file_size for member in members)
    if stated > MAX_SAVED_BYTES + MAX_HEADER_BYTES:
        raise _RefusedError(f"it holds {stated:,} bytes, past the limit of {MAX_SAVED_BYTES:,}")
    for member in members:
        _refuse_compressed(member)
    if stated > file_size:
        raise ValueError(f"it states {stated:,} bytes of arrays and has {file_size:,}")


def _refuse_compressed(member: zipfile.ZipInfo) -> None:
    if member.compress_type != zipfile.ZIP_STORED:
        raise _RefusedError(
            "its arrays are compressed, and could expand to any size; load reads files as save "
            "wrote them"
        )


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Reading a member to its end also verifies its checksum."""
    _refuse_compressed(member)
    with archive.open(member) as stream:
        if np.lib.format.read_magic(stream) != (1, 0):
            raise ValueError(f"{member.filename} is not in version 1.0 of the NPY format")
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biufcU" or dtype.itemsize == 0:
            raise _RefusedError(
                f"{member.filename} holds {dtype} entries, which save never writes and load never "
                "unpickles"
            )
        sides_fit = all(0 <= side <= MAX_SAVED_BYTES for side in shape)
        if not sides_fit or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(f"{member.filename} does not hold an array of shape {shape}")
        raw = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
        for piece in slices(len(raw), _PIECE):
            raw[piece] = np.frombuffer(stream.read(_PIECE), np.uint8)
    array = raw.view(dtype).reshape(shape, order="F" if is_fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)
