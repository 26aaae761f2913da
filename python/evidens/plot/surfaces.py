"""Plots of two-dimensional estimates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import as_floats
from .._support.checks import check_flag
from ..kde.curve import Curve
from ..kde.fitted import KDE
from .canvas import given_or_new, label_axes, literal

_MASSES = (0.68, 0.95)


def contours(
    estimate: KDE | Curve,
    ax: Any = None,
    *,
    masses: ArrayLike | None = None,
    filled: bool = True,
    color: Any = None,
    label: str | None = None,
) -> Any:
    """Draw the smallest regions that hold given shares of a two-dimensional density.

    Args:
        estimate: A `KDE` of two columns. A grid from `density` is drawn at even heights instead.
        ax: The axes to draw on; by default those of a new figure.
        masses: The probability inside each contour. Default 0.68 and 0.95.
        filled: Whether to shade the regions.
        color: By default the axes' next colour.
        label: For a legend.
    """
    if not isinstance(estimate, KDE | Curve) or np.size(estimate.bandwidth) != 2:
        raise ValueError(
            "estimate must be a KDE or a grid in two dimensions; for more, plot "
            "kde.marginal([i, j]) or use plot.corner"
        )
    check_flag(filled, "filled")
    if isinstance(estimate, KDE):
        grid = estimate.grid()
        heights = np.unique(
            estimate.levels(as_floats(_MASSES if masses is None else masses, "masses"))
        )
    elif masses is None:
        grid, heights = estimate, np.linspace(0, estimate.values.max(), 8)[1:-1]
    else:
        raise ValueError("a grid need not hold all the mass; to choose masses, plot a KDE")
    ax = given_or_new(ax)
    # An empty line takes the next colour, and stands for the contours in a legend.
    (key,) = ax.plot([], [], color=color, label=label)
    surface, color = _around(grid, heights[0]), key.get_color()
    if filled:
        from matplotlib.colors import to_rgba

        shades = [to_rgba(color, alpha) for alpha in np.linspace(0.2, 0.55, len(heights))]
        ax.contourf(*surface, levels=[*heights, np.inf], colors=shades)
    ax.contour(*surface, levels=heights, colors=[color], linewidths=1)
    label_axes(ax, *map(literal, grid.names or ("", "")))
    return ax


def _around(grid: Curve, height: float) -> tuple[Any, Any, Any]:
    """The part of a grid near the region above `height`, in the order that Matplotlib takes."""
    kept = []
    for axis, points in enumerate(grid.points):
        inside = points[(grid.values >= min(height, grid.values.max())).any(axis=1 - axis)]
        margin, order = 0.1 * np.ptp(inside), np.argsort(points)
        start, stop = np.searchsorted(points[order], [inside.min() - margin, inside.max() + margin])
        kept.append(order[max(start - 1, 0) : stop + 2])
    return grid.points[0][kept[0]], grid.points[1][kept[1]], grid.values[np.ix_(*kept)].T
