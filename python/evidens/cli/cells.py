"""Numbers written as text: SQL that converts them, and checks of what the spelling leaves open."""

import re
from enum import IntEnum
from typing import Any

from .columns import first_row, from_arrow

_MISSING = "'', 'na', 'n/a', '#n/a', 'nan', '-nan', '+nan', 'null', 'none'"
_UNSURE = r"[\pZ\s]*[-+]?[1-9]\d{0,2}[.,]\d{3}[\pZ\s]*"


class Spelling(IntEnum):
    """How a cell writes its number. In 1.234 and 1,234 the mark may be either kind."""

    CLEAR = 0
    POINT = 1
    POINT_OR_THOUSANDS = 2
    COMMA = 3
    COMMA_OR_THOUSANDS = 4
    UNREADABLE = 5


def trimmed_sql(cell: str) -> str:
    """SQL for a cell without the spaces around it."""
    return f"trim(replace(coalesce({cell}, ''), chr(9), ' '))"


def _number_sql(cell: str, decimal: str | None) -> str:
    """SQL for a cell's value. Without `decimal`, either mark is read as the decimal one."""
    text = trimmed_sql(cell)
    if decimal is None:  # trimming is slow, and the cast skips plain spaces by itself
        casts = [f"try_cast(replace({each}, ',', '.') AS DOUBLE)" for each in (cell, text)]
        return f"coalesce({', '.join(casts)})"
    other = "," if decimal == "." else "."
    marks = f"[{other} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'']"
    grouped = rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?"
    return f"""try_cast(replace(CASE
        WHEN regexp_full_match({text}, '{grouped}') THEN regexp_replace({text}, '{marks}', '', 'g')
        WHEN NOT contains({text}, '{other}') THEN {text} END, ',', '.') AS DOUBLE)"""


class TextNumbers:
    """Reads a column of numbers, and refuses it unless all of it can be read in only one way."""

    def __init__(self, role: str, name: str, decimal: str | None, points_may_group: bool) -> None:
        self._role, self._name = role, name
        self._decimal, self._points_may_group = decimal, points_may_group
        self._examples: dict[int, str] = {}

    def sql(self, cell: str) -> str:
        """Selects the cell's text and its value, which is NaN if it has none."""
        value = f"coalesce({_number_sql(cell, self._decimal)}, 'nan')"
        return f"{cell} AS {self._role}_text, {value} AS {self._role}_number"

    def with_spelling(self, rows: Any) -> Any:
        """Adds each `Spelling` to what `sql` selected. In one step, DuckDB would cast twice."""
        role, text = self._role, f"{self._role}_text"
        unsure = f"regexp_full_match({text}, '{_UNSURE}')::INTEGER"
        marks = f"""WHEN contains({text}, ',') THEN {Spelling.COMMA} + {unsure}
            WHEN contains({text}, '.')
            THEN {Spelling.POINT} + {unsure if self._points_may_group else 0}"""
        return rows.select(f"""*, (CASE WHEN isnan({role}_number)
            THEN if(lower({trimmed_sql(text)}) IN ({_MISSING}), 0, {Spelling.UNREADABLE})
            {marks if self._decimal is None else ""} ELSE 0 END)::TINYINT AS {role}_spelling""")

    def update(self, batch: Any, rows_before: int) -> None:
        """Note the first cell of each spelling in a batch."""
        spellings = from_arrow(batch[f"{self._role}_spelling"])
        for spelling in set(Spelling) - {Spelling.CLEAR, *self._examples}:
            if (row := first_row(spellings == int(spelling))) is not None:
                text = batch[f"{self._role}_text"][row].as_py().strip()
                self._examples[spelling] = f"{text!r:.40} in data row {rows_before + row + 1}"
                if spelling is Spelling.UNREADABLE:
                    self._refuse_unreadable(text, rows_before + row)

    def finish(self) -> None:
        """Judge the column as a whole."""
        seen = self._examples.get
        point = seen(Spelling.POINT) or seen(Spelling.POINT_OR_THOUSANDS)
        comma = seen(Spelling.COMMA) or seen(Spelling.COMMA_OR_THOUSANDS)
        if point and comma:
            cause = f"has both points ({point}) and commas ({comma})"
        elif comma and not seen(Spelling.COMMA):
            cause = f"has {comma}, whose comma may mark decimals or thousands"
        elif point and not seen(Spelling.POINT) and self._points_may_group:
            cause = f"has {point}, whose point may mark decimals or thousands"
        else:
            return
        raise ValueError(
            f"column {self._name!r} {cause}; name the decimal mark with --decimal . or --decimal ,"
        )

    def _refuse_unreadable(self, text: str, row: int) -> None:
        advice = "correct or empty that cell"
        if re.fullmatch(r"[-+]?\d[\d.,'\s]+", text):
            advice += ", or if thousands are marked, name the decimal mark with --decimal"
        elif row == 0:
            advice += ", or delete the row if it holds units or more names"
        raise ValueError(
            f"column {self._name!r} has {self._examples[Spelling.UNREADABLE]}, which is not a "
            f"number; {advice}"
        )
