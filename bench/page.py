"""The tables of one run, as Markdown."""

import importlib
from pathlib import Path

from .harness import Row

#: The benchmark page is written by hand down to this heading.
FIRST_GENERATED = "## Targets missed"
HEADER = "| Work | evidens | Against | Theirs | Ratio | Target | Note |\n" + "|---" * 7 + "|"


def table(rows: list[Row]) -> str:
    """The rows, furthest from their targets first."""
    return "\n".join([HEADER, *(row.line() for row in sorted(rows, key=lambda row: row.margin))])


def write_page(path: Path, suites: dict[str, list[Row]]) -> None:
    """Replace the page's tables: every miss, then the other rows of each suite."""
    rows = [row for found in suites.values() for row in found]
    missed = [row for row in rows if row.margin < 1]
    parts = [FIRST_GENERATED, f"{len(missed)} of {len(rows)} rows, worst first.", table(missed)]
    parts += ["## The other rows", "By suite, nearest to its target first."]
    for name, found in suites.items():
        summary = importlib.import_module(f"bench.suites.{name}").__doc__.splitlines()[0]
        parts += [f"### {name}", summary, table([row for row in found if row.margin >= 1])]
    prose = path.read_text().partition(FIRST_GENERATED)[0]
    path.write_text(prose + "\n\n".join(parts) + "\n")
