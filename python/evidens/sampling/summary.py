"""Full diagnostics from arviz-stats, and the table that `Chains.summary` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.display import html_columns
from .._support.types import Floats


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
    pooled = draws.reshape(-1, draws.shape[2])
    lower, median, upper = np.quantile(pooled, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0)
    # In units of a power of two near each column's size, no square overflows.
    units = np.ldexp(0.5, np.frexp(np.abs(pooled).max(axis=0))[1])
    scaled = draws / units
    return Summary(
        names,
        units * scaled.mean(axis=(0, 1)),
        units * scaled.std(axis=(0, 1), ddof=min(1, len(pooled) - 1)),
        lower,
        median,
        upper,
        error=units * arviz_statistic("mcse", scaled, method="mean"),
        ess=arviz_statistic("ess", scaled, method="bulk"),
        ess_tail=arviz_statistic("ess", scaled, method="tail", prob=(0.05, 0.95)),
        rhat=arviz_statistic("rhat", scaled),
    )


def arviz_statistic(name: str, draws: Floats, **options: Any) -> Floats:
    """A diagnostic for each column of (chain, draw, column); NaN for very short chains."""
    from arviz_stats.base import array_stats

    if draws.shape[1] < 4:
        return np.full(draws.shape[2], np.nan)
    if name == "rhat" and len(draws) == 1:  # it declines one chain, so compare the halves
        draws = draws[:, draws.shape[1] % 2 :].reshape(2, -1, draws.shape[2])
    with np.errstate(all="ignore"):
        statistic = getattr(array_stats, name)
        return np.atleast_1d(statistic(draws, chain_axis=0, draw_axis=1, **options))
