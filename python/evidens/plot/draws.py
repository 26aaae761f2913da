"""One view of the many things that hold draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.arrays import as_floats, column_names
from .._support.labelled import chain_count, labelled_draws
from .._support.types import Floats
from ..kde.fitted import KDE
from ..kde.options import read_options
from .canvas import literal

#: Parameters shown when the caller does not choose.
MOST_BY_DEFAULT = 8


@dataclass(frozen=True)
class Draws:
    """Draws of some parameters, each known by its position in the whole vector."""

    #: The name of each parameter that is here.
    names: dict[int, str]
    #: The density of one position, or of a list of them.
    marginal: Callable[[Any], KDE]
    #: (chain, draw, column), if the draws have an order.
    chains: Floats | None = None

    def choose(self, parameters: Any) -> list[int]:
        """The positions that a caller's positions or names stand for."""
        if parameters is None:
            if len(self.names) > MOST_BY_DEFAULT:
                raise ValueError(
                    f"there are {len(self.names):,} parameters; list those to draw in parameters="
                )
            return list(self.names)
        known: dict[Any, int] = {name: position for position, name in self.names.items()}
        known |= {key: p for p in self.names for key in (p, p - max(self.names) - 1)}
        wanted = (
            [parameters] if isinstance(parameters, str | int | np.integer) else list(parameters)
        )
        if not wanted or any(each not in known for each in wanted):
            raise ValueError(
                f"parameters must be positions or names among {self.names!s:.200}; "
                f"got {wanted!r:.80}"
            )
        return [known[each] for each in wanted]

    def labels(self, chosen: list[int], labels: Sequence[str] | None) -> list[str]:
        """The caller's labels, which may hold formulas, or else the data's names."""
        if labels is None:
            return [literal(self.names[position]) for position in chosen]
        if isinstance(labels, str) or len(labels) != len(chosen):
            raise ValueError(f"labels must list {len(chosen)} texts, one for each parameter drawn")
        return list(labels)


def read_draws(source: Any, options: dict[str, Any]) -> Draws:
    """Chains, an evidence fit, a `KDE`, or anything that a `KDE` takes, with `options`."""
    if isinstance(source, KDE):
        if options:
            raise ValueError(f"{min(options)} cannot be applied to a fitted KDE; refit it instead")
        names = dict(enumerate(source.names or _numbered(source.dimensions)))
        return Draws(names, lambda at: source if len(names) == 1 else source.marginal(at))
    if hasattr(type(source), "marginal"):
        positions = source.keep if hasattr(source, "keep") else range(source.samples.shape[1])
        names = {position: f"theta[{position}]" for position in positions}
        return Draws(
            names,
            lambda at: source.marginal(at, **_for_columns(options, at, max(names) + 1)),
            getattr(source, "draws", None),
        )
    values, variables = as_floats(source, "draws"), labelled_draws(source, "draws")
    if not 1 <= values.ndim <= 3 or not values.size:
        raise ValueError(
            f"draws must be (n,), (n, d) or (chain, draw, d); got shape {values.shape}"
        )
    width = values.shape[-1] if values.ndim > 1 else 1
    chains = values.reshape(chain_count(variables) if variables else 1, -1, width)
    if values.ndim == 3:
        chains = values
        weights = {k: v for k, v in options.items() if k.endswith("weights") and v is not None}
        options = options | {k: as_floats(v, k).reshape(-1) for k, v in weights.items()}
    if values.ndim == 3 or variables:
        options = {"effective_size": "autocorrelation"} | options
    table = values.reshape(-1, width)
    return Draws(
        dict(enumerate(column_names(source) or _numbered(width))),
        lambda at: KDE(table[:, at], **_for_columns(options, at, width)),
        chains,
    )


def _numbered(count: int) -> list[str]:
    return [f"x[{index}]" for index in range(count)]


def _for_columns(options: dict[str, Any], at: Any, width: int) -> dict[str, Any]:
    """The options, with those that hold an entry for each parameter cut to the ones `at`."""
    cut = dict(options)
    for name in ("bounds", "bandwidth"):
        if width > 1 and isinstance(entries := options.get(name), list | tuple | np.ndarray):
            if len(entries) != width:
                raise ValueError(f"{name} must have an entry for each of the {width} parameters")
            cut[name] = [entries[i] for i in at] if isinstance(at, list) else entries[at]
    if options.get("bounds") is not None:
        pairs = cut["bounds"] if isinstance(at, list) else [cut["bounds"]]
        if read_options({"bounds": pairs}, len(pairs)).bounds is None:
            cut.pop("boundary", None)  # it was meant for the other parameters
    return cut
