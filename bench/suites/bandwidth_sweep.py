"""Every selector across data shapes, sizes and threads."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import evidens as ev

from .. import sweep
from ..harness import Row

#: `scott` is `silverman` with another constant.
METHODS = ("auto", "silverman", "sj", "isj", "lscv", "likelihood")


def select(method: str, data: np.ndarray, **options) -> float:
    h = ev.select_bandwidth(data, method, **options)
    # The widest is the formulas' 2.84 for distant modes.
    assert 0 < h < 3, (method, h)
    return h


def shapes(size: int) -> dict[str, tuple[np.ndarray, dict]]:
    common = sweep.data_shapes(size)
    z, u = common["normal"][0], common["weighted"][1]["weights"]
    return common | {
        "log-normal": (np.exp(3 * z), {}),
        "distant modes": (z + 100 * (u < 0.5), {}),
        "Metropolis": (z[np.cumsum(u < 0.3)], {}),
        "bounded": (np.abs(z), {"bounds": (0, None)}),
        "Epanechnikov": (z, {"kernel": "epanechnikov"}),
    }


def option_rows(z: np.ndarray) -> Iterator[Row]:
    options = {
        "weights": {"weights": np.random.default_rng(23).random(len(z))},
        "bounds": {"bounds": (z.min(), z.max())},
        "Epanechnikov": {"kernel": "epanechnikov"},
    }
    plain = sweep.timed(partial(select, "auto", z))
    times = {
        name: sweep.timed(partial(select, "auto", z, **more)) for name, more in options.items()
    }
    yield sweep.worst(
        Row(f"`auto`, n = 1e6, {name}", time, "no options", plain, target=1 / 2)
        for name, time in times.items()
    )
    chain = sweep.timed(partial(select, "auto", z, effective_size="autocorrelation"))
    yield Row("`auto`, n = 1e6, autocorrelation", chain, "no options", plain, target=None)


def rows() -> Iterator[Row]:
    large = np.random.default_rng(22).normal(size=100_000_000)
    small, big = shapes(10**3), shapes(10**6)

    def work(method: str, size: int) -> sweep.Work:
        return partial(select, method, large[:size])

    yield sweep.slowest_shape("`auto`, n = 1e3", partial(select, "auto"), small)
    for method in METHODS:
        yield sweep.slowest_shape(f"`{method}`, n = 1e6", partial(select, method), big)
    yield from option_rows(large[: 10**6])
    yield sweep.worst(sweep.growth(f"`{m}`", partial(work, m), range(2, 9)) for m in METHODS)
    for method in METHODS:
        yield sweep.two_threads(f"`{method}`, n = 1e7", work(method, 10**7))
    yield sweep.worst(
        sweep.two_threads(f"`{m}`, n = 1e3", work(m, 10**3), large=False) for m in METHODS
    )
    yield from sweep.instruction_sets("`auto`, n = 1e6", work("auto", 10**6), 1e-9)
