"""Plots of draws: traces and the corner plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support.arrays import finite_floats
from ..kde.curve import Curve
from .canvas import bulk, grid_of, view
from .draws import Draws, read_draws
from .surfaces import contours

#: Most parameters in one figure.
MAX_PARAMETERS = 32
_TRUTH = {"color": "0.25", "linewidth": 0.8, "linestyle": "--"}


def traces(
    chains: Any, axes: Any = None, *, parameters: Any = None, labels: Sequence[str] | None = None
) -> Any:
    """Draw each parameter against the draw's number, with a line for each chain.

    Args:
        chains: The result of `sample_pcn`, ArviZ or xarray draws, or a ``(chain, draw, d)`` array.
        axes: One for each parameter; by default those of a new figure.
        parameters: The positions or names to draw. Needed if there are more than 8.
        labels: Their labels, which may hold Matplotlib's ``$formulas$``.

    Returns:
        The array of axes.
    """
    draws = read_draws(chains, {})
    if draws.chains is None:
        raise TypeError("chains must be draws in chain order; for weighted ones use plot.corner")
    chosen = _within_limit(draws.choose(parameters))
    texts, columns = draws.labels(chosen, labels), list(draws.names)
    axes = grid_of(axes, (len(chosen),), sharex=True, figsize=(7, 1.1 + 1.3 * len(chosen)))
    for ax, position, text in zip(axes, chosen, texts, strict=True):
        ax.plot(draws.chains[..., columns.index(position)].T, linewidth=0.5, alpha=0.6)
        ax.margins(x=0)
        ax.set_ylabel(text)
    axes[-1].set_xlabel("draw")
    axes[-1].figure.align_ylabels(axes)
    return axes


def corner(
    draws: Any,
    axes: Any = None,
    *,
    parameters: Any = None,
    labels: Sequence[str] | None = None,
    truths: ArrayLike | None = None,
    masses: ArrayLike | None = None,
    color: Any = None,
    label: str | None = None,
    **options: Any,
) -> Any:
    """Draw each parameter's density, and below them the mass contours of each pair.

    Args:
        draws: The result of `sample_pcn` or `estimate_evidence`, a `KDE`, ArviZ or xarray draws,
            a data frame, or an ``(n, d)`` or ``(chain, draw, d)`` array.
        axes: A square array; by default that of a new figure. Pass an earlier result to overlay.
        parameters: The positions or names to draw. Needed if there are more than 8.
        labels: Their labels, which may hold Matplotlib's ``$formulas$``.
        truths: A value to mark for each parameter drawn.
        masses: The probability inside each contour. Default 0.68 and 0.95.
        color: By default the next colour.
        label: Names these draws in a legend.
        **options: As for `KDE`, such as ``weights``, ``log_weights`` or ``bounds``.

    Returns:
        The square array of axes.
    """
    source = read_draws(draws, options)
    chosen = _within_limit(source.choose(parameters))
    texts, count = source.labels(chosen, labels), len(chosen)
    marks = () if truths is None else finite_floats(truths, "truths").reshape(-1)
    if truths is not None and len(marks) != count:
        raise ValueError(f"truths must hold {count} values, one for each parameter drawn")
    curves = [_marginal_curve(source, position) for position in chosen]
    axes = grid_of(axes, (count, count), figsize=(1.2 + 1.7 * count,) * 2)
    limits = []
    for ax, curve in zip(axes.diagonal(), curves, strict=True):
        ends = [*bulk(curve)[:2], *view(ax)]
        limits.append((min(ends), max(ends)))
        (line,) = ax.plot(curve.points, curve.values, color=color, label=label)
        color = line.get_color()
        ax.set_ylim(0, 1.06 * ax.dataLim.y1)
    for row, column in zip(*np.tril_indices(count, -1), strict=True):
        pair = source.marginal([chosen[column], chosen[row]])
        contours(pair, axes[row, column], masses=masses, color=color)
    for index, value in enumerate(marks):
        limits[index] = (min(limits[index][0], value), max(limits[index][1], value))
        for ax in axes[index:, index]:
            ax.axvline(value, **_TRUTH)
        for ax in axes[index, :index]:
            ax.axhline(value, **_TRUTH)
    _dress(axes, limits, texts)
    if label is not None:
        legend = axes[0, -1].legend(*axes[0, 0].get_legend_handles_labels(), frameon=False)
        legend.set_in_layout(False)
    return axes


def _marginal_curve(source: Draws, position: int) -> Curve:
    try:
        return source.marginal(position).grid()
    except ValueError as error:
        raise ValueError(f"cannot draw {source.names[position]}: {error}") from None


def _dress(axes: Any, limits: list[tuple[float, float]], texts: list[str]) -> None:
    """Line the panels up, and label the outer ones."""
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
            continue
        is_bottom, is_left = row == len(axes) - 1, column == 0 and row > 0
        ax.set(xlim=limits[column], xlabel=texts[column] * is_bottom, ylabel=texts[row] * is_left)
        ax.locator_params(axis="x", nbins=4)
        if row == column:
            ax.set_yticks([])
        else:
            ax.set_ylim(limits[row])
            ax.locator_params(axis="y", nbins=4)
        ax.tick_params(labelbottom=is_bottom, labelleft=is_left, labelsize="small")
        ax.tick_params(axis="x", labelrotation=45)
        ax.xaxis.offsetText.set_visible(is_bottom)
        ax.yaxis.offsetText.set_visible(is_left)
    axes[0, 0].figure.align_labels(axes.ravel())


def _within_limit(chosen: list[int]) -> list[int]:
    if len(chosen) > MAX_PARAMETERS or len(set(chosen)) < len(chosen):
        raise ValueError(f"parameters must list at most {MAX_PARAMETERS}, each once")
    return chosen
