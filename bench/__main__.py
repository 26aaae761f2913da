"""Run the suites and print their rows, worst first."""

import argparse
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from . import page, suites
from .harness import run_suite


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("suites", nargs="*", default=names, help=f"any of {', '.join(names)}")
    choice.add_argument("--page", type=Path, help="run them all, and rewrite this page's tables")
    arguments = parser.parse_args()
    # A new process for each suite keeps one peer's thread pool from slowing the next.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        found = dict(zip(arguments.suites, pool.map(run_suite, arguments.suites), strict=True))
    print(page.table([row for rows in found.values() for row in rows]))
    if arguments.page:
        page.write_page(arguments.page, found)


if __name__ == "__main__":
    main()
