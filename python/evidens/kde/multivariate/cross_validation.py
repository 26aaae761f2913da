"""Leave-one-out criteria, and the bandwidths that minimise them."""

import math
from typing import Any

import numpy as np

from ..._support.arrays import finite_floats
from ..._support.types import Floats
from ..kernels import Kernel
from ..sample import Sample
from . import factors
from .box import Box
from .folding import Folded
from .radial import Profile, Radial, radial
from .rows import Rows
from .sums import KernelSum

#: Up to these dimensions the search varies the whole matrix, and each axis's scale.
_MAX_FULL, _MAX_PER_AXIS = 3, 10
_MAX_EVALUATIONS = 400


def cv_score(sample: Sample, kernel: Kernel, bandwidths: Any, criterion: str) -> Floats:
    """The textbook criterion for numbers, (k, d) scales of the axes, or (k, d, d) matrices.

    A lone (d, d) array is a matrix if it is symmetric.
    """
    d, given = sample.dimensions, finite_floats(bandwidths, "bandwidths")
    if sample.size < 2:
        raise ValueError("cross-validation needs at least two observations with weight")
    matrices = given.ndim > 2 or (given.shape == (d, d) and np.allclose(given, given.T, atol=0))
    inner = 2 if matrices else int(given.ndim == 2)
    read = factors.from_matrix if matrices else factors.from_scales
    shape = given.shape[: given.ndim - inner]
    candidates = [read(given[index], d, "each of bandwidths") for index in np.ndindex(shape)]
    scores = Scores(Rows.of_sample(sample), radial(kernel, d), None)
    score = scores.least_squares if criterion == "lscv" else scores.likelihood
    return np.array([score(factor) for factor in candidates]).reshape(shape)


def row_limit(kernel: Radial) -> int:
    """The most rows on which to search."""
    return 50_000 if kernel.gaussian and kernel.dimensions == 2 else 3000


class Scores:
    """The criteria as functions of the factor. Kernels are folded at the bounds, if any."""

    def __init__(self, rows: Rows, kernel: Radial, box: Box | None) -> None:
        self._rows, self._kernel, self._box = rows, kernel, box
        self._shares, self._log_rest = rows.shares(), rows.log_rest()

    def least_squares(self, factor: Floats, tolerance: float = 1e-14) -> float:
        squared = self._at_rows(factor, self._kernel.self_convolution(tolerance), None)
        with np.errstate(over="ignore"):
            return float(self._shares @ (np.exp(squared) - 2 * np.exp(self._left_out(factor))))

    def likelihood(self, factor: Floats, log_floor: Any = -np.inf) -> float:
        return -float(self._shares @ np.logaddexp(self._left_out(factor), log_floor))

    def _left_out(self, factor: Floats) -> Floats:
        skip = np.arange(len(self._rows))
        return self._at_rows(factor, self._kernel.profile, skip) - self._log_rest

    def _at_rows(self, factor: Floats, profile: Profile, skip: Any) -> Floats:
        plain = KernelSum(self._rows, factor, profile)
        estimator = plain if self._box is None else Folded(plain, self._box)
        return estimator.log_density(self._rows.values, skip=skip)


def minimise(
    rows: Rows, kernel: Radial, box: Box | None, start: Floats, criterion: str, spread: Floats
) -> Floats:
    """Scans multiples of `start`, then lets the best one change shape."""
    from scipy.optimize import minimize

    d, (middle,) = rows.dimensions, rows.quantiles([0.5])
    # In units where the kernel has volume 1, the criteria can neither overflow nor vanish.
    units = start.diagonal() * math.exp(-kernel.profile.log_height / d)
    rows, start = Rows.of((rows.values - middle) / units, rows.weights), start / units[:, None]
    if box is not None:
        box = Box((box.low - middle) / units, (box.high - middle) / units, box.periodic)
    scores = Scores(rows, kernel, box if box and len(box.axes) <= _MAX_FULL else None)
    log_floor = _log_cauchy(rows, spread / units[:, None]) - math.log(rows.kish_size())

    # A kernel wider than a third of its box gains little, and has very many images.
    widest = np.inf if box is None else (box.high - box.low) / (3 * kernel.deviation)
    start = start / max((factors.axis_scales(start) / widest).max() * 1.01, 1)

    def score(factor: Floats) -> float:
        if (factors.axis_scales(factor) > widest).any():
            return 1e300
        if criterion == "lscv":
            return scores.least_squares(factor, 3e-5)
        return scores.likelihood(factor, log_floor)

    multiples = 2 ** (np.arange(-12, 9) / 4)
    scanned = [score(start * multiple) for multiple in multiples]
    start, size = start * multiples[np.argmin(scanned)], abs(min(scanned)) or 1.0
    count = d * (d + 1) // 2 if d <= _MAX_FULL else d if d <= _MAX_PER_AXIS else 1
    found = minimize(
        lambda changes: score(_changed(start, changes)) / (size if criterion == "lscv" else 1),
        np.zeros(count),
        method="Nelder-Mead",
        bounds=[(-2, 2)] * count,
        options={
            "initial_simplex": 0.2 * np.eye(count + 1, count, -1),
            "xatol": 3e-3,
            "fatol": 1e-5,
            "maxfev": _MAX_EVALUATIONS,
        },
    )
    return _changed(start, found.x) * units[:, None]


def _changed(factor: Floats, changes: Floats) -> Floats:
    """The first d changes stretch the whitened axes (one stretches all); any more shear them."""
    d = len(factor)
    change = np.eye(d) * np.exp(changes[:d])
    if len(changes) > d:
        change[np.tril_indices(d, -1)] = changes[d:]
    return factor @ change


def _log_cauchy(rows: Rows, spread: Floats) -> Floats:
    """At the rows, which are centred: a Cauchy density fitted to their whitened quartiles."""
    d, places = rows.dimensions, rows.values @ factors.inverse(spread).T
    low, high = Rows.of(places, rows.weights).quantiles([0.25, 0.75])
    scales = np.where(high > low, (high - low) / 2, 1)
    constant = math.lgamma((d + 1) / 2) - (d + 1) / 2 * math.log(math.pi)
    distances = np.hypot(1, np.hypot.reduce(places / scales, axis=1))
    return constant - factors.log_volume(spread * scales) - (d + 1) * np.log(distances)
