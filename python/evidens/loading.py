"""Reading what ``save`` wrote."""

import os
from typing import Any

import evidens

from ._support.saved_files import read_saved

#: The public class of each kind. Only the one that a file needs is imported.
_CLASSES = {"kde": "KDE", "sketch": "DensitySketch", "chains": "Chains", "evidence": "Evidence"}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a saved `KDE`, `DensitySketch`, set of chains or evidence fit. Nothing is unpickled.

    Args:
        path: A file written by ``save``.

    Returns:
        The object, of the class that was saved.

    Raises:
        ValueError: If the file is truncated, damaged, too large, from a newer release, or was not
            written by evidens.
    """
    kind, state = read_saved(path, _CLASSES)
    rebuild = getattr(evidens, _CLASSES[kind])._from_state
    try:
        return rebuild(state)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"cannot load {os.fspath(path)!r}: it is a damaged {kind} file ({cause}); restore it "
            "or save it again"
        ) from error
