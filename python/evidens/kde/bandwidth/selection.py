"""The record of how a bandwidth was chosen."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from ..._support.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """How a bandwidth was chosen.

    Attributes:
        bandwidth: The h chosen, for the kernel asked for.
        method: The selector asked for.
        rule: What decided h: a selector's name, ``"rounding"`` if the data's rounding step did, or
            ``"minimum"`` if the resolution of a sketch did.
        bandwidths: The bandwidths that were scanned, ascending; empty for a formula.
        scores: The criterion at each of them. Cross-validation seeks its minimum; for ``sj`` and
            ``isj`` it is the log of h over the plug-in's answer at h, and they seek its zero.
    """

    bandwidth: float
    method: str
    rule: str
    bandwidths: Floats = field(default_factory=lambda: np.empty(0))
    scores: Floats = field(default_factory=lambda: np.empty(0))

    def __repr__(self) -> str:
        rule = f" by {self.rule}" if self.rule != self.method else ""
        return f"Selection(bandwidth {self.bandwidth:.4g}, {self.method}{rule})"

    def _state(self) -> dict[str, Any]:
        """Arrays and JSON values, under names that can sit beside those of a fit."""
        return {f"selection_{item.name}": getattr(self, item.name) for item in fields(self)}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        h, method, rule, *curve = (state[f"selection_{item.name}"] for item in fields(cls))
        return cls(float(h), str(method), str(rule), *(np.asarray(a, np.float64) for a in curve))
