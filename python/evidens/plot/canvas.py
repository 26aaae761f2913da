"""Axes, labels and limits, as every plot needs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kde.curve import Curve

#: A view leaves out the far tails if they would make it this many times wider than the bulk.
_WIDEST_VIEW = 6
#: The share of the mass that any view may leave out, without a note.
_UNSEEN = 2e-4
_NOTE = "mass-out-of-view"


def given_or_new(ax: Any, **figure: Any) -> Any:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        ax = new_figure(**figure)[1]
        ax.locator_params(nbins=5)  # ticks take most of the time to draw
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
    """Margins are fixed by default, as an automatic layout takes longer than all the rest."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install 'evidens[plot]'") from error

    if "gridspec_kw" not in options:
        width, height = options.get("figsize", pyplot.rcParams["figure.figsize"])
        em = pyplot.rcParams["font.size"] / 72
        options["gridspec_kw"] = {
            "left": min(7.5 * em / width, 0.45),
            "right": 1 - min(2 * em / width, 0.1),
            "bottom": min(6.5 * em / height, 0.45),
            "top": 1 - min(2 * em / height, 0.1),
            "wspace": 0.12,
            "hspace": 0.16,
        }
    return pyplot.subplots(*shape, **options)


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
    order = order[np.isfinite(curve.points[order])]
    x, y = curve.points[order], np.abs(curve.values[order])
    below = np.r_[0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]))]
    if not below[-1] > 0:
        return x[0], x[-1], 0.0
    below /= below[-1]
    first, low, high, last = np.interp([_UNSEEN / 2, 0.025, 0.975, 1 - _UNSEEN / 2], below, x)
    margin = (high - low) / 2
    if last - first < _WIDEST_VIEW * (high - low):
        low, high, margin = first, last, margin / 4
    low, high = np.clip([low - margin, high + margin], x[0], x[-1])
    return low, high, 1 - np.ptp(np.interp([low, high], x, below))


def frame(ax: Any, curves: Sequence[Curve], before: tuple[float, ...]) -> None:
    """Fit the view to the curves' bulk and to what was in view `before` they were drawn."""
    lows, highs, hidden = zip(*map(bulk, curves), strict=True)
    low, high = min(lows + before), max(highs + before)
    if not ax.get_autoscalex_on() or ax.get_xscale() != "linear" or low == high:
        return
    ax.set_xlim(low, high, auto=None)
    if max(hidden) > _UNSEEN:
        share = f"{100 * max(hidden):.2g}%" if len(curves) == 1 and not before else "some"
        place = {"transform": ax.transAxes, "ha": "right", "va": "bottom"}
        note = next((text for text in ax.texts if text.get_gid() == _NOTE), None)
        note = note or ax.text(1, 1.01, "", fontsize="x-small", color="0.4", gid=_NOTE, **place)
        note.set_text(f"{share} of the mass is out of view")


def view(ax: Any) -> tuple[float, ...]:
    """The horizontal limits, or nothing if the axes are empty."""
    return ax.get_xlim() if ax.has_data() else ()
