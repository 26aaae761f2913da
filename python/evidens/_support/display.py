"""Results as HTML tables, for notebooks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

#: Longer tables show only their first rows.
MOST_ROWS = 40


def html_columns(title: str, columns: Mapping[str, Sequence[Any] | Any]) -> str:
    """A table with a heading over each column."""
    count = len(next(iter(columns.values())))
    shown = zip(*(column[:MOST_ROWS] for column in columns.values()), strict=True)
    rest = f" (first {MOST_ROWS} of {count:,})" if count > MOST_ROWS else ""
    head = f"<thead>{_row(columns, 'th')}</thead>"
    return _table(title + rest, head, (_row(cells, "td") for cells in shown))


def html_facts(title: str, facts: Mapping[str, Any]) -> str:
    """A table with a row for each fact that is not None."""
    known = ((name, value) for name, value in facts.items() if value is not None)
    return _table(title, "", (_row(pair, "td") for pair in known))


def _table(title: str, head: str, rows: Iterable[str]) -> str:
    # The classes keep MathJax from reading a name with dollar signs as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side: top; text-align: left"><b>{_text(title)}</b></caption>'
        f"{head}<tbody>{''.join(rows)}</tbody></table>"
    )


def _row(cells: Iterable[Any], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"


def _text(value: Any) -> str:
    import html

    if isinstance(value, tuple | list | np.ndarray):
        return ", ".join(map(_text, value[:MOST_ROWS])) + ", ..." * (len(value) > MOST_ROWS)
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return html.escape(str(value))
