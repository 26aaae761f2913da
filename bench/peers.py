"""The peers' one-dimensional grid estimators, each set up for the same kernel, h and points."""

from collections.abc import Callable

import jax
import numpy as np
from KDEpy import FFTKDE
from KDExpress import fft_kde1d
from statsmodels.nonparametric.kde import kdensityfft

import evidens as ev

jax.config.update("jax_enable_x64", True)


def exact_density(data, points, h: float, kernel: str, weights=None) -> np.ndarray:
    """The textbook sum, written out."""
    data = np.asarray(data, dtype=np.float64)

    def at(point):
        u = (point - data) / h
        gaussian = kernel == "gaussian"
        terms = (
            np.exp(-u * u / 2) / np.sqrt(2 * np.pi) if gaussian else np.maximum(1 - u * u, 0) * 0.75
        )
        return np.average(terms, weights=weights) / h

    return np.array([at(point) for point in points])


def grid_peers(data, points, h: float, kernel: str, weights=None) -> dict[str, Callable]:
    """Calls that return the density at even `points`, which must enclose the data."""
    gaussian = kernel == "gaussian"
    deviation = h * np.sqrt(ev.kernel(kernel).second_moment)
    on_device = [None if a is None else jax.device_put(a) for a in (points, data, weights)]

    def kdepy():
        estimator = FFTKDE(kernel="gaussian" if gaussian else "epa", bw=deviation)
        return estimator.fit(data, weights).evaluate(points)

    def kdexpress():
        grid, values, their_weights = on_device
        name = "gaussian" if gaussian else "epan"
        return np.asarray(fft_kde1d(grid, values, weights=their_weights, bw=h, kernel=name))

    def statsmodels():
        values, grid, _ = kdensityfft(np.asarray(data, np.float64), bw=h, gridsize=len(points))
        return np.interp(points, grid, values, 0, 0)

    peers = {"KDEpy": kdepy, "KDExpress": kdexpress}
    return peers | ({"statsmodels": statsmodels} if gaussian and weights is None else {})
