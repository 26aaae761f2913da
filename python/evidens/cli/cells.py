"""Numbers written as text: SQL that converts them, and checks of what the spelling leaves open."""

import re
from enum import IntEnum
from typing import Any

import numpy as np

from .._support.types import Floats
from .columns import first_row

_MISSING = "'', 'na', 'n/a', '#n/a', 'nan', 'null', 'none'"
_TOTAL = re.compile(r"(grand |sub-?)?totals?|sum|mean|average", re.IGNORECASE)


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


def number_sql(text: str, decimal: str | None) -> str:
    """SQL for a cell's value. Without `decimal`, either mark is read as the decimal one."""
    if decimal is None:
        return f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
    other = "," if decimal == "." else "."
    marks = f"[{other} \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'']"
    grouped = rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?"
    return f"""try_cast(replace(CASE
        WHEN regexp_full_match({text}, '{grouped}') THEN regexp_replace({text}, '{marks}', '', 'g')
        WHEN NOT contains({text}, '{other}') THEN {text} END, ',', '.') AS DOUBLE)"""


def spelling_sql(text: str, number: str, decimal: str | None) -> str:
    """SQL for a cell's `Spelling`."""
    unsure = rf"regexp_full_match({text}, '[-+]?[1-9]\d{{0,2}}[.,]\d{{3}}')::INTEGER"
    marks = f"""WHEN contains({text}, '.') THEN {Spelling.POINT} + {unsure}
        WHEN contains({text}, ',') THEN {Spelling.COMMA} + {unsure}"""
    return f"""(CASE
        WHEN {number} IS NULL THEN if(lower({text}) IN ({_MISSING}), 0, {Spelling.UNREADABLE})
        {marks if decimal is None else ""} ELSE 0 END)::TINYINT"""


class SpellingCheck:
    """Refuses a column unless all of it can be read in only one way."""

    def __init__(self, name: str, points_may_group: bool) -> None:
        self._name, self._points_may_group = name, points_may_group
        self._examples: dict[int, str] = {}

    def update(self, spellings: Any, texts: Any, rows_before: int) -> None:
        """Note the first cell of each spelling."""
        for spelling in set(Spelling) - {Spelling.CLEAR, *self._examples}:
            if (row := first_row(spellings == int(spelling))) is not None:
                text = texts[row].as_py()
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


class TotalCheck:
    """Refuses a last row that sums up the others, which would pass for an observation."""

    #: With fewer values than this above it, a row may well be their sum by chance.
    _FEWEST = 5

    def __init__(self) -> None:
        self._sum = self._largest = self._last = 0.0
        self._count, self._caption = 0, ""

    def update(self, values: Floats, caption: str) -> None:
        """Take more rows; `caption` is the first cell of the last one."""
        above = np.append(self._last, values[:-1])
        above = above[np.isfinite(above)]
        with np.errstate(over="ignore", invalid="ignore"):
            self._sum += float(above.sum())
        self._largest = float(np.abs(above).max(initial=self._largest))
        self._count += int(np.count_nonzero(above))
        self._last, self._caption = float(values[-1]), caption.strip(" :")

    def finish(self) -> None:
        """Judge the last row."""
        size = abs(self._last)
        # The allowance is for cells that were rounded after they were summed.
        is_sum = size > 1.5 * self._largest and abs(self._last - self._sum) < 1e-3 * size
        if is_sum and self._count >= self._FEWEST:
            cause = f"holds {self._last:g}, the sum of the rows above it"
        elif size >= 0 and _TOTAL.fullmatch(self._caption):
            cause = f"is headed {self._caption!r}"
        else:
            return
        raise ValueError(
            f"the last row {cause}, so it looks like a total; delete it, or pass --keep-last-row "
            "if it is an observation"
        )
