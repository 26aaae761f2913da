"""Running the command, and turning whatever stops it into one line and an exit status."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from .._support.errors import EvidensWarning
from .arguments import parser

_EXTRAS = {"duckdb": "cli", "pyarrow": "cli", "matplotlib": "plot"}
#: The library's advice, as it is typed here.
_OPTIONS = {"bandwidth=h": "--bandwidth H", "bounds=(low, high)": "--bounds LOW HIGH"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", EvidensWarning)
            warnings.showwarning = lambda message, *_, **__: _say("note", message)
            _density(options)
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        _say("error", f"this needs {package}: pip install 'evidens[{_EXTRAS[package]}]'")
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        _say("error", "out of memory; lower --max-rows or --points")
    except (ValueError, TypeError) as error:
        _say("error", error)
    else:
        return 0
    return 1


def _density(options: argparse.Namespace) -> None:
    from .columns import Request
    from .estimate import estimate
    from .files import read_chunks
    from .output import check_destinations, write_picture, write_table

    check_destinations(options.file, options.output, options.plot)
    request = Request(**{name: getattr(options, name) for name in Request.__annotations__})
    names = ("bandwidth", "kernel", "bounds", "boundary", "adaptive", "bias_correction")
    settings = {name: getattr(options, name) for name in names}
    chunks = read_chunks(options.file, request)
    curves = estimate(chunks, options.points, settings, options.max_rows)
    if options.plot:
        write_picture(curves, options.plot, options.column, options.by)
    write_table(curves, options.output)


def _say(kind: str, message: object) -> None:
    text = str(message)
    for keyword, option in _OPTIONS.items():
        text = text.replace(keyword, option)
    print(f"evidens: {kind}:", *text.splitlines(), file=sys.stderr)
