"""Plots of one-dimensional estimates."""

from typing import Any

import numpy as np

from .._support.checks import check_flag
from ..kde.curve import Curve
from ..kde.fitted import KDE
from ..kde.univariate.uncertainty import Band
from .canvas import frame, given_or_new, label_axes, literal, view

#: A rug of more rows than this shows evenly spaced quantiles.
_MOST_TICKS = 500
#: More groups than this are drawn in one colour, without a legend.
_MOST_NAMED = 20
_CRITERIA = {
    "lscv": "least-squares criterion",
    "likelihood": "likelihood criterion",
    "sj": "log(h / plug-in answer)",
    "isj": "log(h / plug-in answer)",
}


def density(
    estimate: KDE | Curve,
    ax: Any = None,
    *,
    band: bool | float | None = None,
    rug: bool | None = None,
    **style: Any,
) -> Any:
    """Draw a one-dimensional density. A fit also gets its pointwise band and a rug.

    Args:
        estimate: A `KDE`, or the result of `density`, `KDE.grid` or `KDE.band`.
        ax: The axes to draw on; by default those of a new figure.
        band: The band's level, or False for none. Default 0.95.
        rug: Whether to mark the observations. Weighted or many rows show as their quantiles.
        **style: For the line, as in ``Axes.plot``: ``color``, ``label`` and so on.
    """
    curve = _curve(estimate, band, rug)
    ax, order = given_or_new(ax), np.argsort(curve.points)
    x, before = curve.points[order], view(ax)
    (line,) = ax.plot(x, curve.values[order], **style)
    line.sticky_edges.y.append(0)
    ax.update_datalim([(x[0], 0)])
    if isinstance(curve, Band):
        ends = curve.lower[order], curve.upper[order]
        ax.fill_between(x, *ends, color=line.get_color(), alpha=0.22, linewidth=0)
    if isinstance(estimate, KDE) and (rug is None or check_flag(rug, "rug")):
        sample, count = estimate._sample, min(estimate._sample.size, _MOST_TICKS)
        levels = (np.arange(count) + 0.5) / count
        ticks = np.quantile(sample.values, levels, weights=sample.weights, method="inverted_cdf")
        marks = {"color": line.get_color(), "alpha": 0.45, "linewidth": 0.7}
        ax.vlines(ticks, 0, 0.025, transform=ax.get_xaxis_transform(), **marks)
    ax.autoscale_view()
    frame(ax, [curve], before)
    label_axes(ax, _name(curve), "density")
    return ax


def groups(table: Any, ax: Any = None, *, title: str | None = None, **style: Any) -> Any:
    """Draw one density for each group that has one.

    Args:
        table: The result of `density_by_group`, or a dict of fits or curves by label.
        ax: The axes to draw on; by default those of a new figure.
        title: Of the legend, which is left out past 20 groups.
        **style: For the lines, as in ``Axes.plot``.
    """
    curves = {label: _curve(table[label], band=False) for label in table}
    curves = {label: curve for label, curve in curves.items() if not np.isnan(curve.values).any()}
    if not curves:
        raise ValueError("no group in table has an estimate; its status says why")
    ax, lines, is_crowded = given_or_new(ax), [], len(curves) > _MOST_NAMED
    before = view(ax)
    for index, curve in enumerate(curves.values()):
        crowd = {"color": "C0", "alpha": max(0.03, len(curves) ** -0.5)}
        own = crowd if is_crowded else {"linestyle": "--"} if index >= 10 else {}
        order = np.argsort(curve.points)
        lines += ax.plot(curve.points[order], curve.values[order], **_over(own, style))
        lines[-1].sticky_edges.y.append(0)
    if not is_crowded:
        labels = [f"{literal(label):.60}" or "(empty)" for label in curves]
        ax.legend(lines, labels, title=title and literal(title), frameon=False)
    frame(ax, list(curves.values()), before)
    label_axes(ax, _name(curve), "density")
    return ax


def cross_validation(estimate: Any, ax: Any = None, **style: Any) -> Any:
    """Draw the criterion that a selector scanned, and mark the bandwidth it chose.

    Args:
        estimate: A fit or a curve whose bandwidth was selected, or its ``selection``.
        ax: The axes to draw on; by default those of a new figure.
        **style: For the line, as in ``Axes.plot``.
    """
    selection = getattr(estimate, "selection", estimate)
    if not len(getattr(selection, "scores", ())):
        raise ValueError(
            "estimate has no curve to draw, as its bandwidth was not found by a scan; fit "
            "one-dimensional data with bandwidth='lscv' or 'likelihood'"
        )
    ax = given_or_new(ax)
    (line,) = ax.plot(selection.bandwidths, selection.scores, **_over({"marker": "."}, style))
    chosen = selection.bandwidth
    label = f"h = {chosen:.3g}, by {selection.rule}"
    ax.axvline(chosen, color=line.get_color(), linestyle=":", label=label)
    ax.set_xscale("log")
    scores = selection.scores[np.isfinite(selection.scores)]
    if len(ax.lines) == 2 and len(scores) and "sj" not in selection.method:
        # The steep ends would flatten the minimum.
        least, rise = scores.min(), min(4 * (np.median(scores) - scores.min()), np.ptp(scores))
        if rise > 0:
            ax.set_ylim(least - 0.05 * rise, least + 1.05 * rise)
    ax.legend()
    criterion = _CRITERIA.get(selection.method) or _CRITERIA.get(selection.rule, "criterion")
    label_axes(ax, "bandwidth", criterion)
    return ax


def _name(curve: Curve) -> str:
    return literal(curve.names[0]) if curve.names else ""


def _over(defaults: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """The caller's line style over ours, even where it uses short names such as ``ls``."""
    from matplotlib import cbook, lines

    return defaults | cbook.normalize_kwargs(style, lines.Line2D)


def _curve(estimate: Any, band: bool | float | None = None, rug: bool | None = None) -> Curve:
    if not isinstance(estimate, KDE | Curve):
        raise TypeError(
            f"estimate must be a curve or a fit, as ev.KDE(data); got {type(estimate).__name__}"
        )
    if np.size(estimate.bandwidth) > 1:
        raise ValueError("estimate has several dimensions; use plot.contours or plot.corner")
    if isinstance(estimate, Curve):
        if band or rug:
            raise ValueError("a curve does not keep the data; for a band or a rug, plot a KDE")
        if band is False:  # a `Band` without its intervals
            return Curve(**{k: getattr(estimate, k) for k in Curve.__annotations__})
        return estimate
    if band is False or (band is None and estimate.effective_size < 2):
        return estimate.grid()
    return estimate.band(level=0.95 if band is None or band is True else band)
