"""A file's bytes as text."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

WRONG_ENCODING = (
    "the file is not text in the expected encoding; save as UTF-8, or pass --encoding, such as "
    "cp1252 or utf-16"
)


@contextmanager
def open_text(path: str, is_gzip: bool, encoding: str = "utf-8-sig") -> Iterator[IO[str]]:
    """Opens the file, and gives what goes wrong in reading it a message for users."""
    opener: Any = gzip.open if is_gzip else open
    try:
        with opener(path, "rt", encoding=encoding) as text:
            yield text
    except UnicodeError:
        raise ValueError(WRONG_ENCODING) from None
    except (EOFError, zlib.error) as error:
        raise ValueError(f"the compressed file is damaged: {error}") from None
