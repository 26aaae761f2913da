"""Noticing rows that sum up others, which would pass for observations."""

import re
from typing import Any, NoReturn

import numpy as np

from .._support.types import Floats, Numbers
from .columns import Chunk, first_row

#: Subtotals recur, so only this many rows are searched for them.
SEARCHED_ROWS = 100_000
#: A row is suspect if one of its first cells has such a word. DuckDB applies this pattern.
CAPTION_COLUMNS = 12
SUSPECT_WORDS = r"(?i)\b((sub)?totals?|sum|mean|average)\b"

_TOTAL = re.compile(r"\s*(grand total|total|sub[- ]?total\b.*|.*\bsubtotal)s?[\s:]*", re.IGNORECASE)
#: Higher up, these are also the names of categories.
_LAST_TOTAL = re.compile(r"\s*(sum|mean|average)[\s:]*", re.IGNORECASE)
#: Allows for cells that were rounded after they were summed.
_TOLERANCE = 1e-3
#: A sum stands out only if it is this many times the largest of its terms.
_PROMINENCE = 1.5
#: With fewer nonzero terms, one sum or several may well be chance.
_FEWEST_TERMS, _FEWEST_IN_SEVERAL = 5, 10


class TotalCheck:
    """Refuses subtotals among the first rows, and a total in the last one."""

    def __init__(self) -> None:
        self._sum = self._largest = self._last = 0.0
        self._terms, self._caption, self._is_apart = 0, "", False

    @np.errstate(all="ignore")
    def update(self, chunk: Chunk, captions: Any, suspects: Numbers, rows_before: int) -> None:
        """Take more rows, with each one's first cell and whether it has a suspect word."""
        if rows_before == 0:
            self._is_apart = _refuse_subtotals(chunk, captions, suspects[:SEARCHED_ROWS])
        above = np.append(self._last, chunk.values[:-1])
        above[~np.isfinite(above)] = 0
        self._sum += float(above.sum())
        self._terms += int(np.count_nonzero(above))
        self._largest = max(self._largest, above.max(), -above.min())
        self._last, self._caption = float(chunk.values[-1]), captions[-1].as_py()

    @np.errstate(all="ignore")
    def finish(self) -> None:
        """Judge the last row."""
        stands_out = abs(self._last) > _PROMINENCE * self._largest and self._terms >= _FEWEST_TERMS
        if stands_out and _agree(self._last, self._sum):
            _refuse("the last row", f"holds {self._last:g}, the sum of the rows above it")
        is_headed = _TOTAL.fullmatch(self._caption) or _LAST_TOTAL.fullmatch(self._caption)
        if is_headed and not np.isnan(self._last) and not self._is_apart:
            _refuse("the last row", f"is headed {self._caption.strip()!r:.40}")


def _refuse_subtotals(chunk: Chunk, captions: Any, suspects: Numbers) -> bool:
    """Returns whether there are some, harmless as groups of their own."""
    present = np.isfinite(values := chunk.values[: len(suspects)])
    values, marked = np.where(present, values, 0), np.flatnonzero(suspects & present)
    if 2 * len(marked) > present.sum():  # the word describes the observations
        marked = marked[:0]
    headed = [row for row in marked.tolist() if _TOTAL.fullmatch(captions[row].as_py())]
    findings = (
        (headed, "is headed {caption!r:.40}"),
        (_marked_summaries(values, present, marked), "holds {value:g}, which sums up its section"),
        (_running_sums(values), "holds {value:g}, the sum of the rows above it"),
        (_lone_sum(values), "holds {value:g}, the sum of the rows beside it"),
    )
    for rows, cause in findings:
        if len(rows) and not _are_groups_apart(chunk, rows):
            facts = {"caption": captions[rows[0]].as_py().strip(), "value": values[rows[0]]}
            others = f", like row {rows[1] + 1}," if len(rows) > 1 else ""
            _refuse(f"data row {rows[0] + 1}{others}", cause.format(**facts))
    return any(len(rows) for rows, _ in findings)


def _marked_summaries(values: Floats, present: Numbers, marked: Numbers) -> Numbers:
    """The marked rows, if most are the sum or the mean of the rows up to the next or last one."""
    starts, stops = np.append(0, marked + 1), np.append(marked, len(values))
    totals, seen = np.append(0, np.cumsum(values)), np.append(0, np.cumsum(present))
    sums, counts = totals[stops] - totals[starts], seen[stops] - seen[starts]
    for side in (slice(-1), slice(1, None)):
        is_section = counts[side] > 1
        for summaries in (sums, sums / np.maximum(counts, 1)):
            matches = is_section & _agree(values[marked], summaries[side])
            if 2 * matches.sum() > is_section.sum():
                return marked[matches]
    return marked[:0]


def _running_sums(values: Floats) -> list[int]:
    """Rows from the top on that each hold the sum since the one before, whatever their captions."""
    rows: list[int] = []
    terms = start = 0
    while terms < 10 * _FEWEST_IN_SEVERAL or len(rows) < 2:
        rest = values[start:]
        is_sum = _agree(rest[1:], np.cumsum(rest)[:-1])
        is_sum &= np.abs(rest[1:]) > _PROMINENCE * np.maximum.accumulate(np.abs(rest))[:-1]
        if (last_term := first_row(is_sum)) is None:
            break
        terms += len({*rest[: last_term + 1].tolist()} - {0})  # runs of ones often add up
        rows.append(start + last_term + 1)
        start = rows[-1] + 1
    return rows if len(rows) > 1 and terms >= _FEWEST_IN_SEVERAL else []


def _lone_sum(values: Floats) -> list[int]:
    """The largest row, if the rows just above or below it add up to it too closely for luck.

    Luck grows with the cells' common step and the miss, and falls with the spacing of the sums on
    offer. A run that reaches the file's edge has no rivals, so counts as widely spaced.
    """
    total = values[row := int(np.argmax(np.abs(values)))]
    for side in (values[:row][::-1], values[row + 1 :]):
        misses = np.abs(np.cumsum(side) - total)
        run = side[: np.argmin(np.append(misses, np.inf)) + 1]
        if len(np.unique(run)) >= _FEWEST_TERMS and abs(total) > _PROMINENCE * np.abs(run).max():
            unit = 10 ** (np.ceil(np.log10(abs(total))) - 12)
            step = unit * np.gcd.reduce(np.rint(run / unit).astype(np.int64))
            spacing = abs(total) / (len(run) if len(run) < len(side) else 0.2)
            if 50 * misses.min() + step < _TOLERANCE * spacing:
                return [row]
    return []


def _are_groups_apart(chunk: Chunk, rows: Any) -> bool:
    """Whether ``--by`` keeps these rows from the first others, as it does men, women and total."""
    if chunk.labels is None:
        return False
    codes = chunk.labels.codes[: rows[-1] + 2]
    return not np.isin(np.delete(codes, rows), codes[rows]).any()


def _agree(values: Any, summaries: Any) -> Any:
    return np.abs(values - summaries) < _TOLERANCE * np.abs(values)


def _refuse(row: str, cause: str) -> NoReturn:
    raise ValueError(
        f"{row} {cause}, so it looks like a total; delete such rows, or pass --keep-totals if they "
        "are observations"
    )
