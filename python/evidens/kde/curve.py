"""A density evaluated at points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """A density at some points.

    Attributes:
        points: The points; for d > 1, a tuple of axes.
        values: The density there; for d > 1, with one dimension per axis.
        bandwidth: The h used, in the data's units; for d > 1, one per axis.
        bandwidth_matrix: For d > 1, the full matrix.
        selection: How the bandwidth was chosen; None if it was given.
        names: The names of the data's columns, if it had any.
    """

    points: Any
    values: Floats
    bandwidth: Any
    bandwidth_matrix: Floats | None = None
    selection: Any = None
    names: tuple[str, ...] | None = None

    @property
    def mass(self) -> float:
        """The probability that the points span, by the trapezoid rule."""
        axes = self.points if isinstance(self.points, tuple) else (self.points.reshape(-1),)
        total: Any = self.values.reshape([len(axis) for axis in axes])
        for axis in axes:
            order = np.argsort(axis)
            total = np.trapezoid(total[order], axis[order], axis=0)
        return float(total)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw with `plot.density`, or for d = 2 `plot.contours`; returns the axes."""
        from .. import plot

        draw: Any = plot.contours if isinstance(self.points, tuple) else plot.density
        return draw(self, ax, **options)

    def __repr__(self) -> str:
        size = " x ".join(map(str, self.values.shape)) or "1"
        bandwidth = ", ".join(f"{h:.4g}" for h in np.atleast_1d(self.bandwidth))
        return f"Curve({size} points, bandwidth {bandwidth})"
