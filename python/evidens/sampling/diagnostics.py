"""Whether chains have converged: a quick check for every run, and arviz-stats on request."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.backend import primitives
from .._support.display import html_columns
from .._support.types import Floats

#: Above this the stretches disagree. With 8 chains it asks for about 250 effective draws.
MAX_RHAT = 1.03
MIN_DRAWS = 100
#: The check cuts the chains into at least this many stretches.
STRETCHES = 16
#: A chain sticks where the proposal is too thin. A stay past both of these limits is the edge of
#: a region that no chain entered, and which comparing the chains therefore cannot show.
MAX_STAY, MAX_STAY_SHARE = 40, 0.005


@np.errstate(all="ignore")
def quick_rhat(draws: Floats) -> Floats:
    """Split R-hat of each column of (chain, draw, column), in one pass.

    The larger of the values for the draws and for their absolute deviations, which shows chains
    that agree in location but not in spread. NaN for a column that never changes.
    """
    chains, count, columns = draws.shape
    pieces = max(2, -(-STRETCHES // chains))
    length = count // pieces
    pilot = draws[:: -(-chains // 8), :: -(-count // (4 * pieces))].reshape(-1, columns)
    offsets = pilot - pilot[0]
    centre, width = pilot[0] + offsets.mean(axis=0), np.ptp(offsets, axis=0)
    scale = 1 / np.where(width > 1e-307, width, 1.0)
    means = primitives("sampling").stretch_sums(draws, pieces, centre, scale) / length
    firsts, squares = means[:, :2], means[:, 2:]
    within = np.maximum(squares - firsts**2, 0).mean(axis=0) * length / (length - 1)
    return np.sqrt((length - 1) / length + np.fmax(*(firsts.var(axis=0, ddof=1) / within)))


def longest_stay(draws: Floats, log_likelihood: Floats) -> int:
    """The most consecutive draws of (chain, draw, column) that a chain spent at one point."""
    arrivals = np.ones(draws.shape[:2], bool)
    arrivals[:, 1:] = log_likelihood[:, 1:] != log_likelihood[:, :-1]
    arrivals[:, 1:] |= draws[:, 1:, 0] != draws[:, :-1, 0]
    return int(np.diff(np.flatnonzero(arrivals), append=arrivals.size).max())


def disagreement(draws: Floats, log_likelihood: Floats, keep: tuple[int, ...]) -> str | None:
    """Why the chains cannot be trusted, or None if the quick check passes."""
    chains, count, _ = draws.shape
    if chains * count < MIN_DRAWS or count < 16:
        return f"chains of length {count} are too short to tell"
    values = quick_rhat(draws)
    if np.isnan(values).any():
        return f"parameter {keep[np.isnan(values).argmax()]} never moved"
    # A likelihood may well be constant.
    values = np.append(values, np.nan_to_num(quick_rhat(log_likelihood[..., None]), nan=1.0))
    worst = values.argmax()
    if values[worst] > MAX_RHAT:
        name = f"parameter {keep[worst]}" if worst < len(keep) else "the log likelihood"
        return f"split R-hat is {values[worst]:.3f} for {name}"
    limit = max(MAX_STAY, int(MAX_STAY_SHARE * chains * count))
    every = limit // MAX_STAY  # long runs need not be read in full
    if (stay := every * longest_stay(draws[:, ::every], log_likelihood[:, ::every])) > limit:
        return f"a chain was stuck at one point for {stay:,} draws, as in the neck of a funnel"
    return None


def arviz_statistic(name: str, draws: Floats, **options: Any) -> Floats:
    """A diagnostic of arviz-stats for each column of (chain, draw, column)."""
    from arviz_stats.base import array_stats

    if name == "rhat" and len(draws) == 1:  # it declines one chain, so compare the halves
        draws = draws[:, draws.shape[1] % 2 :].reshape(2, -1, draws.shape[2])
    with np.errstate(all="ignore"):
        return np.atleast_1d(
            getattr(array_stats, name)(draws, chain_axis=0, draw_axis=1, **options)
        )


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
    return Summary(
        names,
        pooled.mean(axis=0),
        pooled.std(axis=0, ddof=min(1, len(pooled) - 1)),
        lower,
        median,
        upper,
        error=arviz_statistic("mcse", draws, method="mean"),
        ess=arviz_statistic("ess", draws, method="bulk"),
        ess_tail=arviz_statistic("ess", draws, method="tail", prob=(0.05, 0.95)),
        rhat=arviz_statistic("rhat", draws),
    )
