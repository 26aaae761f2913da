"""Sweeps of one call over sizes, data shapes, threads and instruction sets.

Each sweep checks the answers and reports its worst case in one row.
"""

import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

import evidens as ev
from evidens import _core

from .harness import Row, best_time, quantity

#: A call with its input bound. It returns numbers, which must be finite.
Work = Callable[[], object]


def timed(work: Work) -> float:
    assert np.isfinite(work()).all()
    return best_time(work, 0.1)


def worst(rows: Iterable[Row]) -> Row:
    """The row furthest from its target, noting the range of the others."""
    ranked = sorted(rows, key=lambda row: (row.margin, row.ratio))
    best = quantity(max(row.ratio for row in ranked), "")
    note = f"worst of {len(ranked)} cases, the best {best}x"
    return replace(ranked[0], note="; ".join(filter(None, (note, ranked[0].note))))


def data_shapes(size: int, bandwidth: float | None = None) -> dict[str, tuple[np.ndarray, dict]]:
    """One-dimensional samples as users bring them, each with the options it adds."""
    rng = np.random.default_rng(21)
    z = rng.normal(size=size)
    shapes = {
        "normal": (z, {}),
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
    }
    if bandwidth:
        shapes["h / 300"] = (z, {"bandwidth": bandwidth / 300})
        shapes["h * 300"] = (z, {"bandwidth": bandwidth * 300})
    return shapes


def slowest_shape(
    name: str, call: Callable, shapes: Mapping[str, tuple[object, dict]], limit: float | None = 3
) -> Row:
    """`call(data, **options)` on its slowest shape, against the shape called "normal"."""
    times = {case: timed(partial(call, data, **more)) for case, (data, more) in shapes.items()}
    normal = times.pop("normal")
    slowest, *rest = sorted(times, key=times.get, reverse=True)
    note = "next: " + ", ".join(f"{case} {times[case] / normal:.1f}x" for case in rest[:2])
    work = f"{name}, slowest shape: {slowest}"
    return Row(work, times[slowest], "normal data", normal, target=limit and 1 / limit, note=note)


def growth(name: str, work_at: Callable[[int], Work], powers: range, limit: float = 13) -> Row:
    """The steepest rise in time from one power of ten to the next."""
    times = {power: timed(work_at(10**power)) for power in powers}
    top = max(powers[1:], key=lambda power: times[power] / times[power - 1])
    note = f"n from 1e{powers[0]} to 1e{powers[-1]}"
    work = f"{name}, steepest growth: n = 1e{top}"
    return Row(work, times[top], f"n = 1e{top - 1}", times[top - 1], target=1 / limit, note=note)


def memory_growth(name: str, work_at: Callable[[int], Work], power: int, limit: float = 11) -> Row:
    """Peak NumPy memory at `10**power`, against a tenth of that input."""

    def peak(work: Work) -> float:
        tracemalloc.start()
        work()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / 1e6

    less, more = peak(work_at(10 ** (power - 1))), peak(work_at(10**power))
    return Row(
        f"{name}, NumPy memory, n = 1e{power}", more, f"n = 1e{power - 1}", less, "MB", 1 / limit
    )


def two_threads(name: str, work: Work, large: bool = True) -> Row:
    """Two threads must give 1.7x on large work, and cost nothing on small work."""
    times = []
    for count in (2, 1):
        with ev.config(threads=count):
            times.append(timed(work))
    return Row(
        f"{name}, two threads", times[0], "one thread", times[1], target=1.7 if large else 0.95
    )


def instruction_sets(name: str, work: Work, tolerance: float = 1e-10) -> Iterator[Row]:
    """This CPU's newest instruction set against each older one."""
    *older, newest = _core.supported_isas()
    best, expected = timed(work), work()
    for isa in older:
        _core.use_isa(isa)
        np.testing.assert_allclose(work(), expected, rtol=0, atol=tolerance)
        row = Row(f"{name}, {newest}", best, isa, timed(work), target=None)
        _core.use_isa(newest)
        yield row
