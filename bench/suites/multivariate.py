"""Densities in two or more dimensions against their peers: grids, points and the defaults."""

import logging

import getdist
import jax
import KDExpress
import numpy as np
from arviz.stats.density_utils import _fast_kde_2d
from fastkde import fastKDE
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde, multivariate_normal
from sklearn.neighbors import KernelDensity

import evidens as ev
from evidens.reference.multivariate import mesh

from ..harness import Row, best_time, race
from ..sweep import worst

#: Weights, means and (deviation, deviation, correlation) of some normal mixtures.
MIXTURES = {
    "normal": ([1], [(0, 0)], [(1, 1, -0.3)]),
    "skewed": ([0.4, 0.6], [(0, 0), (1, 0.8)], [(1, 1, 0), (0.5, 0.6, 0.2)]),
    "bimodal": ([0.5, 0.5], [(-1.5, 0), (1.5, 1)], [(0.6, 0.9, 0.5), (0.7, 0.5, -0.4)]),
    "peaked": ([0.7, 0.3], [(0, 0), (0.5, 0)], [(1.2, 1, 0.3), (0.25, 0.3, 0)]),
}


def kdepy_grid(data, axes, h, kernel):
    # KDEpy scales its kernels to the variance that they have in one dimension.
    peer = FFTKDE(bw=h, kernel="gaussian") if kernel == "gaussian" else FFTKDE("epa", h / 5**0.5)
    points = mesh(axes).reshape(-1, len(axes))
    return lambda: peer.fit(data).evaluate(len(axes[0])), peer.fit(data).evaluate(points)


def kdexpress_grid(data, axes, h, kernel):
    """Compiled, with its input already in JAX's float64 arrays. It has only the Gaussian."""
    jax.config.update("jax_enable_x64", True)
    given = [jax.numpy.asarray(x) for x in (*axes, data, np.ones(len(data)), np.full(len(axes), h))]
    estimate = KDExpress.fft_kde2d if len(axes) == 2 else KDExpress.fft_kde3d
    return lambda: estimate(*given).block_until_ready(), np.asarray(estimate(*given))


GRID_PEERS = {"KDEpy": kdepy_grid, "KDExpress": kdexpress_grid}


def grid_row(rng, peer, size, d, count, kernel="gaussian", target=2.0):
    """KDEpy chooses its own points and KDExpress is given them, so evidens does likewise."""
    data = rng.normal(size=(size, d))
    h = size ** (-1 / (d + 4)) * (1 if kernel == "gaussian" else 2.4)
    curve = ev.density(data, count, bandwidth=h, kernel=kernel)
    call, their_values = GRID_PEERS[peer](data, curve.points, h, kernel)
    picks = rng.choice(curve.values.size, 40, p=curve.values.ravel() / curve.values.sum())
    exact = ev.KDE(data, bandwidth=h, kernel=kernel).pdf(mesh(curve.points).reshape(-1, d)[picks])
    error, theirs = (
        np.abs(values.ravel()[picks] - exact).max() / exact.max()
        for values in (curve.values, their_values)
    )
    assert error < 1e-4
    points = count if peer == "KDEpy" else curve.points
    return race(
        f"{d}-D grid, {size:,} rows to {count}^{d}, {kernel}",
        lambda: ev.density(data, points, bandwidth=h, kernel=kernel),
        {peer: call},
        target,
        f"error {error:.0e} of the peak, against {theirs:.0e}",
        budget=0.06,
    )


def grid_rows(rng):
    yield grid_row(rng, "KDEpy", 10**6, 2, 256, target=8)
    cases = (100, 2, 128), (10**4, 2, 256), (10**5, 2, 512), (100, 3, 48), (10**5, 3, 64)
    yield worst(grid_row(rng, "KDEpy", *case) for case in cases)
    yield worst(grid_row(rng, "KDEpy", *case, "epanechnikov") for case in (*cases, (10**6, 2, 256)))
    for d, count in ((2, 256), (3, 64)):
        for sizes in ((100, 10**4), (10**5, 10**6)):
            yield worst(grid_row(rng, "KDExpress", size, d, count) for size in sizes)


def pdf_row(rng, size, d, count, kernel, target=2.0):
    """The fit is included. The peers' time at a few points is scaled up to all of them."""
    data, points = rng.normal(size=(size, d)), rng.normal(size=(count, d))
    h = size ** (-1 / (d + 4)) * (1 if kernel == "gaussian" else 2.4)
    few = points[: max(int((2e6 if kernel == "gaussian" else 2e7) // size), 3)]
    values = ev.KDE(data, bandwidth=h, kernel=kernel).pdf(points)[: len(few)]
    learn = KernelDensity(bandwidth=h, kernel=kernel)
    fit, times = best_time(lambda: learn.fit(data), 0), {}
    np.testing.assert_allclose(values, np.exp(learn.score_samples(few)), 0, 1e-9 * values.max())
    times["scikit-learn"] = fit + best_time(lambda: learn.score_samples(few), 0) * count / len(few)
    if kernel == "gaussian":
        fit, fitted = best_time(lambda: gaussian_kde(data.T, h), 0.02), gaussian_kde(data.T, h)
        # Each call also whitens the data, whatever the number of points.
        one, several = (best_time(lambda x=x: fitted(x.T), 0.1) for x in (few[:1], few))
        times["SciPy"] = fit + one + (several - one) * (count - 1) / (len(few) - 1)
    ours = best_time(lambda: ev.KDE(data, bandwidth=h, kernel=kernel).pdf(points))
    peer = min(times, key=times.get)
    note = f"peer scaled up from {len(few):,} points" * (len(few) < count)
    work = f"{d}-D pdf, n = {size:,}, m = {count:,}, {kernel}"
    return Row(work, ours, peer, times[peer], target=target, note=note)


def components(name):
    weights, means, shapes = MIXTURES[name]
    covariances = [[[a * a, r * a * b], [r * a * b, b * b]] for a, b, r in shapes]
    return list(zip(weights, map(multivariate_normal, means, covariances), strict=True))


def draw(rng, name, size):
    counts = rng.multinomial(size, MIXTURES[name][0])
    parts = [
        part.rvs(count, rng) for count, (_, part) in zip(counts, components(name), strict=True)
    ]
    return rng.permutation(np.vstack(parts))


def squared_error(name, axes, values):
    truth = sum(weight * part.pdf(mesh(axes)) for weight, part in components(name))
    return ev.Curve(tuple(axes), (values - truth) ** 2, 1).mass


def getdist_density(data, order):
    samples = getdist.MCSamples(samples=data, settings={"mult_bias_correction_order": order})
    return samples.get2DDensity(0, 1, normalized=True)


def error_row(rng, work, size, corrected, order, target):
    """Integrated squared error, as a geometric mean over the mixtures."""
    errors = {}
    for name in MIXTURES:
        data = draw(rng, name, size)
        curve, peer = ev.density(data, 256, bias_correction=corrected), getdist_density(data, order)
        ours = squared_error(name, curve.points, curve.values)
        errors[name] = ours, squared_error(name, (peer.x, peer.y), peer.P.T)
    ours, theirs = np.exp(np.log(list(errors.values())).mean(axis=0)).tolist()
    note = ", ".join(f"{name} {b / a:.2f}" for name, (a, b) in errors.items())
    return Row(f"{work}: error", ours, "getdist", theirs, "", target, note=note)


def automatic_rows(rng, size, corrected, target):
    """getdist applies a multiplicative bias correction unless told not to."""
    work = f"2-D auto and grid, n = {size:,}, both {'with' if corrected else 'without'} correction"
    data = draw(rng, "peaked", size)
    yield race(
        work,
        lambda: ev.density(data, 256, bias_correction=corrected),
        {"getdist": lambda: getdist_density(data, int(corrected))},
        target,
    )
    yield error_row(rng, work, size, corrected, int(corrected), 1)


def default_row(rng, size):
    """Each library's own bandwidth and grid."""
    data = draw(rng, "peaked", size)
    assert abs(ev.density(data).mass - 1) < 0.01
    peers = {
        "ArviZ": lambda: _fast_kde_2d(*data.T),
        "fastkde": lambda: fastKDE.pdf(*data.T, use_xarray=False),
    }
    note = "ArviZ takes Scott's rule"
    return race(f"2-D defaults, n = {size:,}", lambda: ev.density(data), peers, 2, note, 0.05)


def bounded_row(rng, size):
    data = rng.exponential(size=(size, 2))

    def ours():
        return ev.density(data, 256, bounds=[(0, None)] * 2, bias_correction=True)

    def theirs():
        samples = getdist.MCSamples(samples=data, names=["x", "y"], ranges=[[0, None]] * 2)
        return samples.get2DDensity(0, 1, normalized=True)

    corners = ours().values[0, 0], theirs().P[0, 0]
    assert abs(corners[0] - 1) < 0.4
    note = "in the corner, where the truth is 1: {:.2f} against {:.2f}".format(*corners)
    work = f"2-D auto and grid, n = {size:,}, two bounds, both with correction"
    return race(work, ours, {"getdist": theirs}, 2, note, 0.1)


def rows():
    rng = np.random.default_rng(5)
    getdist.chains.print_load_details = False
    logging.getLogger().setLevel(logging.ERROR)
    yield from grid_rows(rng)
    kernels = "gaussian", "epanechnikov"
    yield worst(pdf_row(rng, 10**5, 2, 10**4, kernel, 30) for kernel in kernels)
    yield pdf_row(rng, 20_000, 8, 2000, "gaussian", 15)
    others = [(100, d, 100, kernel) for d in (2, 8) for kernel in kernels]
    others += [(10**5, 2, 10, "gaussian"), (20_000, 8, 2000, "epanechnikov")]
    yield worst(pdf_row(rng, *case) for case in others)
    for corrected in (True, False):
        yield from automatic_rows(rng, 10**5, corrected, 5)
    work = "2-D auto and grid, n = 100,000, defaults (only getdist's corrects the bias)"
    yield error_row(rng, work, 10**5, False, 1, 1)
    yield from automatic_rows(rng, 1000, True, 2)
    yield worst(bounded_row(rng, size) for size in (1000, 10**5))
    yield worst(default_row(rng, size) for size in (1000, 10**5))
