"""Run the suites and print their rows, worst first."""

import argparse
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor

from . import suites
from .harness import run_suite

HEADER = "| Work | evidens | Against | Theirs | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(names)}; default: all")
    # A new process for each suite keeps one peer's thread pool from slowing the next.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        rows = [
            row
            for found in pool.map(run_suite, parser.parse_args().suites or names)
            for row in found
        ]
    print(HEADER, *(row.line() for row in sorted(rows, key=lambda row: row.margin)), sep="\n")


if __name__ == "__main__":
    main()
