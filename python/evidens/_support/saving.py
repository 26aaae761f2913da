"""Writing results to versioned ``.npz`` files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, ClassVar, Self

import numpy as np

FORMAT_VERSION = 1
HEADER_NAME = "evidens"
#: Most bytes of arrays in one file, when writing and when reading.
MAX_SAVED_BYTES = 64 << 30
#: Most bytes of the header, which has four for each character of its JSON.
MAX_HEADER_BYTES = 64 << 20


class Saveable:
    """A result that ``save`` writes and ``evidens.load`` reads back."""

    #: Names the class in the file; never changes once released.
    _kind: ClassVar[str]

    def _state(self) -> dict[str, Any]:
        """Everything needed to rebuild the object: NumPy arrays and values that JSON can hold."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `_state`. The file may be damaged, so check what reaches the core."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this object to `path`, replacing any file there only once the new one is whole."""
        state = self._state()
        arrays: dict[str, Any] = {k: v for k, v in state.items() if isinstance(v, np.ndarray)}
        if (size := sum(array.nbytes for array in arrays.values())) > MAX_SAVED_BYTES:
            raise ValueError(f"cannot save {size:,} bytes: the limit is {MAX_SAVED_BYTES:,}")
        fields = {name: value for name, value in state.items() if name not in arrays}
        header = {"version": FORMAT_VERSION, "kind": self._kind, "fields": fields}
        arrays[HEADER_NAME] = np.array(json.dumps(header))
        if arrays[HEADER_NAME].nbytes > MAX_HEADER_BYTES - 1024:
            raise ValueError(f"cannot save names and options past {MAX_HEADER_BYTES:,} bytes")
        with atomic_write(path) as file:
            np.savez(file, **arrays)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only if the block completes."""
    if os.path.exists(os.fspath(path)) and not os.path.isfile(path):
        with open(path, "wb") as stream:  # a pipe or a device must be written to, not replaced
            yield stream
        return
    target = os.path.realpath(path)
    if not os.path.isdir(folder := os.path.dirname(target)):
        raise FileNotFoundError(f"cannot write {os.fspath(path)!r}: there is no folder {folder!r}")
    temporary = os.path.join(folder, f".evidens-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(target).st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)
