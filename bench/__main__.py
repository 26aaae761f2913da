"""Run the suites and print their rows, worst first."""

import argparse
import importlib
import pkgutil
import sys

from . import suites
from .harness import Row


def quantity(value: float, unit: str) -> str:
    if unit == "s":
        for scale, name in ((1e-6, "µs"), (1e-3, "ms")):
            if value < 999.5 * scale:
                return f"{value / scale:.3g} {name}"
    return f"{value:,.0f} {unit}" if value >= 999.5 else f"{value:.3g} {unit}".rstrip()


def line(row: Row) -> str:
    verdict = "" if row.target is None else f"{row.target:.3g}{' missed' * (row.margin < 1)}"
    ours, theirs = quantity(row.ours, row.unit), quantity(row.theirs, row.unit)
    cells = (row.work, ours, row.peer, theirs, quantity(row.ratio, ""), verdict, row.note)
    return f"| {' | '.join(cells)} |"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(names)}; default: all")
    rows = []
    for name in parser.parse_args().suites or names:
        for row in importlib.import_module(f"{suites.__name__}.{name}").rows():
            print(line(row), file=sys.stderr, flush=True)
            rows.append(row)
    print("| Work | evidens | Against | Theirs | Ratio | Target | Note |\n" + "|---" * 7 + "|")
    print("\n".join(map(line, sorted(rows, key=lambda row: row.margin))))


main()
