"""The one-dimensional calls that keep or sort the data, across shapes, sizes and threads."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

import evidens as ev

from .. import sweep
from ..harness import Row

H = 0.07
SHARES = np.linspace(0.001, 0.999, 1000)


def method(call: Callable[[ev.KDE, np.ndarray], object]) -> Callable:
    return lambda data, bandwidth=H, **more: call(ev.KDE(data, bandwidth=bandwidth, **more), data)


def regression(data: np.ndarray, bandwidth: float = H, weights=None) -> np.ndarray:
    points = np.sort(data[:: len(data) // 100])
    return ev.local_regression(data, data[::-1], points, bandwidth=bandwidth).values


#: Calls whose cost is that of the data.
PASSES: dict[str, Callable] = {
    "`KDE.pdf` at n/10 rows": method(lambda kde, data: kde.pdf(data[::10])),
    "`KDE.logpdf` at n/10 rows": method(lambda kde, data: kde.logpdf(data[::10])),
    "`KDE.cdf` at 1,000 rows": method(lambda kde, data: kde.cdf(data[:: len(data) // 1000 + 1])),
    "`KDE.ppf` at 1,000 shares": method(lambda kde, _: kde.ppf(SHARES)),
    "`KDE.loo_logpdf`": method(lambda kde, _: kde.loo_logpdf()),
    "`cv_score`": lambda data, bandwidth=H, **more: ev.cv_score(data, bandwidth, **more),
    "`local_regression`": regression,
}
#: Calls that also look at the whole curve.
SEARCHES: dict[str, Callable] = {
    "`KDE.mode`": method(lambda kde, _: kde.mode()),
    "`KDE.hdi`": method(lambda kde, _: kde.hdi()),
    "`KDE.band` at 1,024 points": method(lambda kde, _: kde.band(1024).upper),
}


def rows() -> Iterator[Row]:
    large = np.random.default_rng(20).normal(size=10_000_000)
    shapes = sweep.data_shapes(200_000, H)

    def at(call: Callable) -> Callable[[int], sweep.Work]:
        return lambda size: partial(call, large[:size])

    widths = {case: shapes.pop(case) for case in ("h / 300", "h * 300")} | {
        "normal": shapes["normal"]
    }
    for calls, cases in product((PASSES, SEARCHES), (shapes, widths)):
        yield sweep.worst(
            sweep.slowest_shape(f"{name}, n = 2e5", call, cases) for name, call in calls.items()
        )
    calls = PASSES | SEARCHES
    yield sweep.worst(sweep.growth(name, at(call), range(3, 8)) for name, call in calls.items())
    yield sweep.worst(sweep.memory_growth(name, at(call), 6) for name, call in calls.items())
    yield sweep.worst(
        sweep.two_threads(f"{name}, n = 1e7", at(call)(10**7)) for name, call in PASSES.items()
    )
    yield sweep.worst(
        sweep.two_threads(f"{name}, n = 1e3", at(call)(10**3), large=False)
        for name, call in calls.items()
    )
    yield from sweep.instruction_sets("`cv_score`, n = 1e5", at(PASSES["`cv_score`"])(10**5))
