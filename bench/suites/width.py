"""One-dimensional calls across data shapes, containers, bandwidths, sizes, threads and CPUs.

Each row compares evidens with itself, and shows the worst of the cases tried.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import evidens as ev
from evidens import _core

from ..harness import Row, best_time

H = 0.07
CALLS: dict[str, Callable] = {
    "`density`, Gaussian": lambda x, **o: ev.density(x, 1024, **{"bandwidth": H} | o).values,
    "`density`, Epanechnikov": lambda x, **o: (
        ev.density(x, 1024, kernel="epanechnikov", **{"bandwidth": H} | o).values
    ),
    "`density(x)`": lambda x, **o: ev.density(x, **o).values,
    "`KDE.logpdf` at n/10 rows": lambda x, **o: ev.KDE(x, **{"bandwidth": H} | o).logpdf(x[::10]),
    "`KDE.cdf` at 1,000 rows": lambda x, **o: ev.KDE(x, **{"bandwidth": H} | o).cdf(
        x[:: len(x) // 1000]
    ),
    "`cv_score`": lambda x, bandwidth=H, **o: ev.cv_score(x, bandwidth, kernel="epanechnikov", **o),
}


def cases(size: int) -> dict[str, tuple[np.ndarray, dict]]:
    rng = np.random.default_rng(21)
    z = rng.normal(size=size)
    return {
        "multimodal": (ev.theory.marron_wand(10).sample(size, rng), {}),
        "t(3)": (rng.standard_t(3, size), {}),
        "Cauchy": (rng.standard_cauchy(size), {}),
        "sorted": (np.sort(z), {}),
        "rounded": (np.round(4 * z) / 4, {}),
        "mostly zero": (np.where(rng.random(size) < 0.8, 0, z), {}),
        "offset 1e9": (z + 1e9, {}),
        "float32": (z.astype(np.float32), {}),
        "strided": (np.column_stack([z, z])[:, 0], {}),
        "weighted": (z, {"weights": rng.random(size)}),
        "h / 300": (z, {"bandwidth": H / 300}),
        "h * 300": (z, {"bandwidth": H * 300}),
    }


def timed(call: Callable, data: np.ndarray, **options) -> float:
    assert np.isfinite(call(data, **options)).all()
    return best_time(partial(call, data, **options), 0.1)


def peak_memory(call: Callable, data: np.ndarray) -> int:
    tracemalloc.start()
    call(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows() -> Iterator[Row]:
    large = np.random.default_rng(20).normal(size=100_000_000)
    shapes = cases(1_000_000)
    for name, call in CALLS.items():
        normal = timed(call, large[:1_000_000])
        times = {case: timed(call, data, **options) for case, (data, options) in shapes.items()}
        worst, *rest = sorted(times, key=times.get, reverse=True)
        note = "next: " + ", ".join(f"{case} {times[case] / normal:.1f}x" for case in rest[:3])
        yield Row(
            f"{name}, 1e6 values, slowest case: {worst}",
            times[worst],
            "normal data",
            normal,
            target=1 / 3,
            note=note,
        )
        yield from growth(name, call, large, 8 if name.startswith("`density") else 7)
        yield from threads(name, call, large)
    yield from instruction_sets(large[:1_000_000])


def growth(name: str, call: Callable, large: np.ndarray, top: int) -> Iterator[Row]:
    times = {power: timed(call, large[: 10**power]) for power in range(3, top + 1)}
    power = max(range(4, top + 1), key=lambda p: times[p] / times[p - 1])
    work = f"{name}, steepest growth: 1e{power} values"
    yield Row(work, times[power], f"1e{power - 1} values", times[power - 1], target=1 / 13)
    more, less = (peak_memory(call, large[:size]) / 1e6 for size in (1_000_000, 100_000))
    yield Row(f"{name}, NumPy memory, 1e6 values", more, "1e5 values", less, "MB", 1 / 11)


def threads(name: str, call: Callable, large: np.ndarray) -> Iterator[Row]:
    for label, size, target in (("1e7", 10_000_000, 1.7), ("1,000", 1000, 0.95)):
        times = []
        for count in (2, 1):
            with ev.config(threads=count):
                times.append(timed(call, large[:size]))
        yield Row(
            f"{name}, two threads, {label} values", times[0], "one thread", times[1], target=target
        )


def instruction_sets(data: np.ndarray) -> Iterator[Row]:
    *older, newest = _core.supported_isas()
    for name, call in list(CALLS.items())[:2]:
        best, expected = timed(call, data), call(data)
        for isa in older:
            _core.use_isa(isa)
            assert abs(call(data) - expected).max() < 1e-10
            yield Row(f"{name}, 1e6 values, {newest}", best, isa, timed(call, data), target=None)
        _core.use_isa(newest)
