"""Writing the curves as CSV and as a picture."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from .._support.saving import atomic_write
from ..kde.curve import Curve

#: The curve of each group; without groups, the one label is None.
Curves = dict[str | None, Curve]

_PICTURE_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d+\Z)")


def check_destinations(source: str, output: str | None, plot: str | None) -> None:
    """Refuse, before any work, what cannot be written or would destroy the input."""
    for option, path in (("--output", output), ("--plot", plot)):
        if path is None:
            continue
        if os.path.isdir(path) or not os.path.basename(path):
            raise ValueError(f"{option} needs the name of a file; got {path!r}")
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"{option}: the folder of {path!r} does not exist")
        read = sys.stdin.fileno() if source == "-" else source
        if os.path.isfile(path) and os.path.samestat(os.stat(path), os.stat(read)):
            raise ValueError(f"{option} would overwrite the input; choose another name")
    if output is not None and _suffix(output) in (*_PICTURE_FORMATS, "parquet", "npy", "xlsx"):
        raise ValueError("--output writes CSV, so name it .csv; for a picture use --plot")
    if plot is not None:
        if _suffix(plot) not in _PICTURE_FORMATS:
            raise ValueError(f"--plot must end in .png, .svg, .pdf or .jpg; got {plot!r}")
        import matplotlib  # noqa: F401  (its absence should not cost a long read)


def write_table(curves: Curves, path: str | None) -> None:
    """One row a point, in UTF-8, with every digit."""
    with _destination(path) as file:
        file.write(b"x,density\n" if None in curves else b"group,x,density\n")
        for label, curve in curves.items():
            start = "" if label is None else _text_cell(label)
            pairs = zip(curve.points.tolist(), curve.values.tolist(), strict=True)
            file.write("".join(f"{start}{x!r},{y!r}\n" for x, y in pairs).encode())
        file.flush()


def write_picture(curves: Curves, path: str, column: str | None, by: str | None) -> None:
    """Draw on a figure of its own, which needs no display."""
    from matplotlib.figure import Figure

    from .. import plot
    from ..plot.canvas import literal

    figure = Figure(layout="constrained")
    ax: Any = figure.subplots()
    if None in curves:
        plot.density(curves[None], ax)
    else:
        plot.groups(curves, ax, title=by)
    ax.set_xlabel(literal(column or "x"))
    with _destination(path) as file:
        figure.savefig(file, format=_suffix(path), dpi=150)


@contextmanager
def _destination(path: str | None) -> Iterator[IO[bytes]]:
    if path is None or path == "-":
        yield sys.stdout.buffer
        return
    try:
        with atomic_write(path) as file:
            yield file
    except OSError as error:
        error.filename = path  # and not the temporary file's
        raise


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _text_cell(label: str) -> str:
    """A cell and its comma, which a spreadsheet neither runs nor splits, whatever its separator."""
    line = io.StringIO()
    writer = csv.writer(
        line, quoting=csv.QUOTE_ALL if {";", "\t"} & {*label} else csv.QUOTE_MINIMAL
    )
    writer.writerow([f"'{label}" if _FORMULA.match(label) else label] if label else [])
    return line.getvalue().removesuffix("\r\n") + ","
