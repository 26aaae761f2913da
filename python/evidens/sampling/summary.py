"""The table that `Chains.summary` returns."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._support.display import html_columns
from .._support.types import Floats
from .ranked import Halves, by_blocks


@dataclass(frozen=True, repr=False)
class Summary:
    """Posterior summaries, with an entry for each stored parameter. Prints as a table.

    `lower` and `upper` end the equal-tailed interval, and `error` is the Monte Carlo standard
    error of `mean`.
    """

    names: tuple[str, ...]
    mean: Floats
    std: Floats
    lower: Floats
    median: Floats
    upper: Floats
    error: Floats
    ess: Floats
    ess_tail: Floats
    rhat: Floats

    def to_dict(self) -> dict[str, Any]:
        """The columns, in the form that a data frame's constructor takes."""
        return dict(vars(self))

    def _repr_html_(self) -> str:
        return html_columns("Posterior summary", self.to_dict())

    def __repr__(self) -> str:
        formats = {"names": "", "ess": ".0f", "ess_tail": ".0f", "rhat": ".3f", "error": ".2g"}
        count = len(self.names)
        shown = range(count) if count <= 40 else [*range(15), None, *range(count - 15, count)]
        columns = [
            ["" if name == "names" else name]
            + ["..." if i is None else format(values[i], formats.get(name, ".4g")) for i in shown]
            for name, values in vars(self).items()
        ]
        aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def summarise(draws: Floats, names: tuple[str, ...], level: float) -> Summary:
    """The summary of (chain, draw, column)."""
    return Summary(names, *by_blocks(partial(_entries, level), draws))


def _entries(level: float, halves: Halves) -> list[Floats]:
    ordered = np.sort(halves.pooled)
    levels = [(1 - level) / 2, 0.5, (1 + level) / 2, 0.05, 0.95]
    lower, median, upper, *tails = np.quantile(ordered, levels, axis=1)
    units = np.ldexp(0.5, np.frexp(np.maximum(-ordered[:, 0], ordered[:, -1]))[1])
    scaled = ordered / units[:, None]
    mean, std = scaled.mean(axis=1), scaled.std(axis=1, ddof=min(1, scaled.shape[1] - 1))
    error = std / np.sqrt(halves.mean_size(units))
    sizes = halves.bulk_size(), np.minimum(*map(halves.size_below, tails))
    return [units * mean, units * std, lower, median, upper, units * error, *sizes, halves.rhat()]
