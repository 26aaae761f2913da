"""The command's options and help."""

import argparse
import re
from typing import Any, NoReturn

from .. import __version__

#: Rows kept in memory before the command turns to a sketch.
MAX_ROWS = 20_000_000

_DESCRIPTION = """\
Estimate the density of one column of a table, and print it as CSV with the
columns x and density (with --by: group, x and density)."""
_EXAMPLES = """\
examples:
  evidens density faithful.csv --column eruptions
  evidens density prices.parquet --column price --bounds 0 none --plot price.png
  evidens density survey.csv --column age --weights weight --by region -o age.csv

exit status: 0 on success, 1 if the data or a file is at fault, 2 for bad usage"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)
        # By default -1e3 and -inf would be taken for options.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"evidens: error: {message} (see {self.prog} --help)\n")


def parser() -> argparse.ArgumentParser:
    """The parser of the whole command line."""
    top = _Parser(prog="evidens", description="Exact, fast kernel density estimates.")
    top.add_argument("--version", action="version", version=f"evidens {__version__}")
    density = top.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "density",
        help="estimate the density of a column of a table",
        usage="%(prog)s FILE --column NAME [options]",
        prog="evidens density",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_input(density.add_argument_group("input").add_argument)
    _add_estimate(density.add_argument_group("estimate").add_argument)
    add = density.add_argument_group("output").add_argument
    add("-o", "--output", metavar="FILE", help="write the CSV here instead of printing it")
    add("--plot", metavar="FILE", help="also draw the curve, as .png, .svg or .pdf")
    return top


def _add_input(add: Any) -> None:
    add("file", metavar="FILE", help="a CSV, Parquet or NPY file, or - for standard input")
    add("-c", "--column", metavar="NAME", help="the values; optional if there is one column")
    add("--weights", metavar="NAME", help="a column of nonnegative weights")
    add("--by", metavar="NAME", help="a column of labels: one density for each")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', if the file is unclear")
    add(
        "--encoding", type=encoding, metavar="NAME", help="utf-8 (the default), cp1252, utf-16, ..."
    )
    add(
        "--keep-totals",
        "--keep-last-row",
        action="store_true",
        help="use rows that look like totals or subtotals",
    )
    add(
        "--max-rows",
        type=count,
        default=MAX_ROWS,
        metavar="N",
        help=f"stream files longer than this through a sketch (default: {MAX_ROWS:,})",
    )


def _add_estimate(add: Any) -> None:
    add(
        "--bandwidth",
        type=_number_or_name,
        default="auto",
        metavar="H",
        help="a number in the data's units, or auto (the default), silverman, scott, sj, isj, "
        "lscv or likelihood",
    )
    add(
        "--kernel",
        default="gaussian",
        metavar="NAME",
        help="gaussian (the default), epanechnikov, uniform, box, triangular, biweight "
        "or triweight",
    )
    add(
        "--bounds",
        nargs=2,
        type=bound,
        metavar=("LOW", "HIGH"),
        help="limits that the values cannot pass; none for an open end",
    )
    add(
        "--boundary",
        choices=["linear", "reflect", "periodic"],
        default="linear",
        help="what happens at the bounds (default: linear)",
    )
    add("--adaptive", action="store_true", help="widen the kernels where the data is sparse")
    add("--bias-correction", action="store_true", help="apply the multiplicative correction")
    add("--points", type=count, metavar="N", help="N even points (default: enough for the curve)")


# argparse names these three in its message: "invalid count value".
def count(text: str) -> int:
    """A whole number above zero."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def bound(text: str) -> float | None:
    """A number, or None for an open end."""
    return None if text.lower() == "none" else float(text)


def encoding(text: str) -> str:
    """A text encoding that Python knows."""
    try:
        "text".encode(text)
    except LookupError:
        raise ValueError(text) from None
    return text


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()
