"""Axes, labels and limits, as every plot needs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kde.curve import Curve

#: A view leaves out the far tails if they would make it this many times wider than the bulk.
_WIDEST_VIEW = 6
_NOTE = "mass-out-of-view"


def given_or_new(ax: Any, **figure: Any) -> Any:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        return new_figure(**figure)[1]
    if not hasattr(ax, "plot") or not hasattr(ax, "figure"):
        raise TypeError(f"ax must be Matplotlib axes or None; got {type(ax).__name__}")
    return ax


def grid_of(axes: Any, shape: tuple[int, ...], **figure: Any) -> Any:
    """The caller's array of axes, or a new figure's."""
    if axes is None:
        return new_figure(*shape, squeeze=False, **figure)[1].reshape(shape)
    grid = np.asarray(axes, dtype=object)
    if grid.size != np.prod(shape):
        raise ValueError(f"axes must have shape {shape}, one for each panel; got {grid.shape}")
    return grid.reshape(shape)


def new_figure(*shape: int, **options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots(*shape, layout="constrained", **options)


def literal(text: object) -> str:
    """A name from the data, written so that Matplotlib does not read it as a formula."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")


def label_axes(ax: Any, x: str, y: str) -> None:
    """Label the axes that have no label yet."""
    ax.set_xlabel(ax.get_xlabel() or x)
    ax.set_ylabel(ax.get_ylabel() or y)


def bulk(curve: Curve) -> tuple[float, float, float]:
    """The stretch of a curve that is worth showing, and the share of its mass outside."""
    order = np.argsort(curve.points)
    x, y = curve.points[order], np.abs(curve.values[order])
    below = np.r_[0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]))]
    if below[-1] > 0:
        low, high = np.interp([0.025, 0.975], below / below[-1], x)
        if x[-1] - x[0] > _WIDEST_VIEW * (high - low):
            low, high = np.clip([low - (high - low) / 2, high + (high - low) / 2], x[0], x[-1])
            return low, high, 1 - np.ptp(np.interp([low, high], x, below)) / below[-1]
    return x[0], x[-1], 0.0


def frame(ax: Any, curves: Sequence[Curve], before: tuple[float, ...]) -> None:
    """Fit the view to the curves' bulk and to what was in view `before` they were drawn."""
    lows, highs, hidden = zip(*map(bulk, curves), strict=True)
    note = next((text for text in ax.texts if text.get_gid() == _NOTE), None)
    if not ax.get_autoscalex_on() or not (note or max(hidden)):
        return
    low, high = min(*lows, *before, np.inf), max(*highs, *before, -np.inf)
    ax.set_xlim(low, high, auto=None)
    share = f"{100 * max(hidden):.2g}%" if len(curves) == 1 and not before else "some"
    place = {"transform": ax.transAxes, "ha": "right", "va": "bottom"}
    note = note or ax.text(1, 1.01, "", fontsize="x-small", color="0.4", gid=_NOTE, **place)
    note.set_text(f"{share} of the mass is out of view")


def view(ax: Any) -> tuple[float, ...]:
    """The horizontal limits, or nothing if the axes are empty."""
    return ax.get_xlim() if ax.has_data() else ()
