"""Marginal and conditional densities. For a Gaussian kernel each is again a kernel estimate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._support.checks import check_number
from ..._support.types import Floats
from ..options import Options
from ..sample import Sample, read_sample
from . import factors
from .box import Box
from .rows import Rows


def marginal(sample: Sample, options: Options, factor: Floats, axes: Any) -> tuple[Sample, Options]:
    _require_gaussian(options, "marginal")
    listed = [axes] if isinstance(axes, str) or not np.iterable(axes) else list(axes)
    kept = _read_axes(listed, sample, "axes")
    pick: Any = kept[0] if len(kept) == 1 else kept
    part = replace(
        sample,
        values=sample.values[:, pick],
        low=sample.low[pick],
        high=sample.high[pick],
        names=_names(sample, kept),
        weightless=sample.weightless and (sample.weightless[0], sample.weightless[1][:, pick]),
    )
    return part.copy(), _restricted(options, kept, factors.triangular(factor[kept]))


def conditional(
    sample: Sample, options: Options, factor: Floats, given: Any
) -> tuple[Sample, Options]:
    """Each kernel is cut at the given values: its weight changes, and its centre slides."""
    _require_gaussian(options, "conditional")
    if options.refines:
        raise ValueError(
            "conditional needs a fit without adaptive and bias_correction, whose slices are not "
            "kernel estimates; fit again without them, or evaluate pdf along the slice"
        )
    fixed, at = _read_given(given, sample, options)
    free = [axis for axis in range(sample.dimensions) if axis not in fixed]
    joint, count = factors.triangular(factor[fixed + free]), len(fixed)
    head = joint[:count, :count]
    places = _images(at, sample, _restricted(options, fixed, head), fixed, head)
    offsets = (places[:, None] - sample.values[:, fixed]) @ factors.inverse(head).T
    with np.errstate(over="ignore", divide="ignore"):
        logs = (np.log(sample.shares()) - np.square(offsets).sum(axis=2) / 2).reshape(-1)
    if logs.max() == -np.inf:
        raise ValueError(f"the density is 0 everywhere at {given!r}; give values nearer the data")
    centres = (sample.values[:, free] + offsets @ joint[count:, :count].T).reshape(len(logs), -1)
    narrowed = _restricted(options, free, joint[count:, count:])
    if box := Box.of(narrowed):
        centres = box.fold(centres)
    part = read_sample(centres, log_weights=logs)
    size = max(part.kish_size * sample.effective_size / sample.kish_size, 1)
    part = replace(part, effective_size=size, names=_names(sample, free), weightless=None)
    return part.copy(), narrowed


def _images(
    at: Floats, sample: Sample, options: Options, axes: list[int], factor: Floats
) -> Floats:
    """The given values, and the points that a reflecting or periodic bound folds onto them."""
    if options.boundary == "linear" or (box := Box.of(options)) is None:
        return at[None]
    rows = Rows.of(sample.values[:, axes])
    nearest = np.square((rows.values - at) @ factors.inverse(factor).T).sum(axis=1).min()
    batches = box.images(at[None], rows, factor, np.array([nearest + 60]))
    return np.vstack([at, *(images for images, _ in batches)])


def _restricted(options: Options, axes: list[int], factor: Floats) -> Options:
    """The options for some axes, with the bandwidth whose factor is given."""
    bounds = options.bounds and tuple(options.bounds[axis] for axis in axes)
    if bounds is None or np.isinf(bounds).all():
        options = replace(options, bounds=None, boundary="linear")
    else:
        options = replace(options, bounds=bounds)
    if len(axes) == 1:
        return replace(options, bandwidth=float(factor[0, 0]), bandwidth_matrix=None)
    if factors.is_diagonal(factor):
        return replace(options, bandwidth=factor.diagonal().copy(), bandwidth_matrix=None)
    return replace(options, bandwidth="auto", bandwidth_matrix=factors.to_matrix(factor))


def _read_given(given: Any, sample: Sample, options: Options) -> tuple[list[int], Floats]:
    if not isinstance(given, Mapping):
        raise TypeError(f"conditional takes a mapping such as {{axis: value}}; got {given!r}")
    fixed = _read_axes(list(given), sample, "conditional's axes")
    if len(fixed) == sample.dimensions:
        raise ValueError("conditional must leave an axis free; for the density at a point, use pdf")
    at = [check_number(value, f"the value for axis {key!r}") for key, value in given.items()]
    for axis, value in zip(fixed, at, strict=True):
        if options.bounds and not options.bounds[axis][0] <= value <= options.bounds[axis][1]:
            raise ValueError(f"{value} is outside the bounds {options.bounds[axis]} of axis {axis}")
    return fixed, np.array(at)


def _read_axes(keys: list[Any], sample: Sample, name: str) -> list[int]:
    d, names, axes = sample.dimensions, sample.names or (), []
    for key in keys:
        if isinstance(key, str) and key in names:
            axes.append(names.index(key))
        elif isinstance(key, int | np.integer) and not isinstance(key, bool) and -d <= key < d:
            axes.append(int(key) % d)
        else:
            by_name = f" or column names ({', '.join(names)})" if names else ""
            raise ValueError(f"{name} must be numbers from 0 to {d - 1}{by_name}; got {key!r}")
    if not axes or len(set(axes)) < len(axes):
        raise ValueError(f"{name} must name at least one axis, and none twice; got {keys!r}")
    return axes


def _names(sample: Sample, axes: list[int]) -> tuple[str, ...] | None:
    return sample.names and tuple(sample.names[axis] for axis in axes)


def _require_gaussian(options: Options, call: str) -> None:
    if options.kernel.name != "gaussian":
        raise ValueError(
            f"{call} needs kernel='gaussian', whose slices and projections are Gaussian again; "
            f"this fit has {options.kernel.name!r}"
        )
