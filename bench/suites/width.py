"""`density` across data shapes, containers, bandwidths, sizes, threads and instruction sets."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import evidens as ev

from .. import sweep
from ..harness import Row

H = 0.07


def on_grid(data: np.ndarray, bandwidth: float = H, **options) -> np.ndarray:
    return ev.density(data, 1024, bandwidth=bandwidth, **options).values


CALLS: dict[str, Callable] = {
    "`density`, Gaussian": on_grid,
    "`density`, Epanechnikov": partial(on_grid, kernel="epanechnikov"),
    "`density(x)`": lambda data, **options: ev.density(data, **options).values,
}


def rows() -> Iterator[Row]:
    large = np.random.default_rng(20).normal(size=100_000_000)
    shapes = sweep.data_shapes(1_000_000, H)
    shapes["log-normal"] = np.exp(2 * shapes["normal"][0]), {}
    for name, call in CALLS.items():

        def work_at(size: int, call: Callable = call) -> sweep.Work:
            return partial(call, large[:size])

        yield sweep.slowest_shape(f"{name}, n = 1e6", call, shapes)
        yield sweep.growth(name, work_at, range(2, 9))
        yield sweep.memory_growth(name, work_at, 6)
        yield sweep.two_threads(f"{name}, n = 1e7", work_at(10**7))
        yield sweep.two_threads(f"{name}, n = 1e3", work_at(10**3), large=False)
        yield from sweep.instruction_sets(f"{name}, n = 1e6", work_at(10**6), 1e-6)
