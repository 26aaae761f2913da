"""Densities in several dimensions across data shapes, bandwidths, sizes and threads."""

from functools import partial

import numpy as np

import evidens as ev

from .. import sweep


def tables(size, d, bandwidth=None):
    """Tables as users bring them, each with the options it adds."""
    rng = np.random.default_rng(22)
    z = rng.normal(size=(size, d))
    shapes = {
        "normal": (z, {}),
        "clusters": (0.3 * z + 3 * rng.integers(0, 3, z.shape), {}),
        "t(3)": (rng.standard_t(3, z.shape), {}),
        "Cauchy": (rng.standard_cauchy(z.shape), {}),
        "ridge": (z @ np.linalg.cholesky(0.999 + 0.001 * np.eye(d)).T, {}),
        "sorted": (z[z[:, 0].argsort()], {}),
        "rounded": (np.round(4 * z) / 4, {}),
        "float32 columns": (z.astype(np.float32, order="F"), {}),
        "weighted": (z, {"weights": rng.random(size)}),
    }
    for ratio in (1 / 300, 1 / 10, 5, 300) if bandwidth else ():
        shapes[f"h * {ratio:.2g}"] = (z, {"bandwidth": bandwidth * ratio})
    return shapes


def grid(data, **options):
    count = 256 if data.shape[1] == 2 else 64
    return ev.density(data, count, **{"bandwidth": 0.1 if count == 256 else 0.2, **options}).values


def compact_grid(data, bandwidth=0.35, **options):
    return grid(data, bandwidth=bandwidth, kernel="epanechnikov", **options)


def logpdf(data, bandwidth=0.2, **options):
    return ev.KDE(data, bandwidth=bandwidth, **options).logpdf(data[:2000])


def bounded_grid(data):
    return ev.density(data, bounds=[(0, 1)] * 3).values


def rows():
    rng = np.random.default_rng(23)
    large = rng.normal(size=(10**7, 2))
    wide = rng.normal(size=(20_000, 8))
    cube = rng.random((10**4, 3))
    yield sweep.slowest_shape("2-D grid, n = 1e6", grid, tables(10**6, 2, 0.1))
    yield sweep.slowest_shape("3-D grid, n = 1e5", grid, tables(10**5, 3, 0.2))
    # These are not binned: their cost is the points under a kernel, or the pairs within reach.
    yield sweep.slowest_shape(
        "2-D Epanechnikov grid, n = 1e5", compact_grid, tables(10**5, 2, 0.35), None
    )
    yield sweep.slowest_shape("2-D `logpdf`, n = 1e5", logpdf, tables(10**5, 2, 0.2), None)
    yield sweep.slowest_shape("2-D `auto`, n = 1e5", ev.select_bandwidth, tables(10**5, 2), None)

    calls = {"2-D grid": grid, "2-D defaults": lambda data: ev.density(data).values}
    sized = {name: lambda n, f=call: partial(f, large[:n]) for name, call in calls.items()}
    yield sweep.worst(sweep.growth(name, at, range(2, 8)) for name, at in sized.items())
    yield sweep.worst(sweep.memory_growth(name, at, 6) for name, at in sized.items())

    yield sweep.worst(
        sweep.two_threads(name, work)
        for name, work in {
            "2-D grid, n = 1e7": partial(grid, large),
            "3-D grid, n = 1e6": partial(grid, large.reshape(-1, 4)[: 10**6, :3]),
            "2-D Epanechnikov grid, n = 1e6": partial(compact_grid, large[: 10**6]),
            "8-D `logpdf`, n = 20,000": partial(logpdf, wide, 0.5),
        }.items()
    )
    yield sweep.two_threads("3-D defaults with three bounds, n = 1e4", partial(bounded_grid, cube))
    yield sweep.worst(
        sweep.two_threads(f"2-D {name}, n = 100", partial(call, large[:100]), large=False)
        for name, call in (("grid", grid), ("`logpdf`", logpdf))
    )
    yield from sweep.instruction_sets("2-D grid, n = 1e6", partial(grid, large[: 10**6]))
