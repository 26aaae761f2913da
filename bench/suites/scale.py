"""Streams, memory maps and Dask, against the peers and across shapes and sizes."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from KDEpy import FFTKDE

import evidens as ev

from .. import sweep
from ..harness import Row, best_time, race

CHUNK, H = 10_000_000, 0.05
POINTS = np.linspace(-4, 4, 101)
MEMORY_PROBE = """
import numpy as np, evidens as ev
chunk, sketch = np.random.default_rng(0).standard_cauchy(10_000_000), ev.DensitySketch()
def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if field in line)
before = status("VmRSS")
for _ in range(10):
    sketch.update(chunk)
    chunk *= 1.001
sketch.to_kde().grid(1024)
print((status("VmHWM") - before) / 1024)
"""


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(5)
    normal = rng.normal(size=3 * CHUNK)
    yield from streams(normal[:CHUNK], rng)
    yield from stream_sweeps(normal)
    yield from whole_sketches(normal[:CHUNK])
    yield from chunked(normal)
    if sys.platform == "linux":
        extra = float(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE]))
        work = "Sketch of a Cauchy stream: memory besides the chunk"
        yield Row(work, extra, "limit", 100, "MB", 1)


def kdepy(data: np.ndarray, bandwidth: float | str = H) -> np.ndarray:
    return FFTKDE(bw=bandwidth).fit(data).evaluate(1024)[1]


def sketch_of(data: np.ndarray, length: int = CHUNK, passes: int = 1, **options):
    sketch = ev.DensitySketch()
    for start in list(range(0, len(data), length)) * passes:
        rows = slice(start, start + length)
        sketch.update(data[rows], **{name: column[rows] for name, column in options.items()})
    return sketch


def check(sketch: ev.DensitySketch, data: np.ndarray) -> None:
    expected = ev.density(data, POINTS, bandwidth=H).values
    assert abs(sketch.to_kde(bandwidth=H).pdf(POINTS) - expected).max() < 1e-6 * expected.max()


def streams(normal: np.ndarray, rng: np.random.Generator) -> Iterator[Row]:
    per_value = best_time(partial(kdepy, normal)) / CHUNK
    for name, data, length, passes, target in [
        ("normal", normal, CHUNK, 100, 3),
        ("normal", normal, 100_000, 10, 2),
        ("Cauchy", rng.standard_cauchy(CHUNK), CHUNK, 10, 2),
        ("sorted", np.sort(normal), CHUNK, 10, 2),
        ("rounded", normal.round(2), CHUNK, 10, 2),
    ]:
        check(sketch_of(data, length, 2), data)
        stream = partial(sketch_of, data, length, passes)
        seconds = best_time(lambda stream=stream: stream().to_kde(bandwidth=H))
        work = f"Sketch of {passes * CHUNK:.0e} {name} values in chunks of {length:.0e}"
        note = "the same 1e7 values in every pass; KDEpy's rate per value on 1e7 normal values"
        theirs = per_value * passes * CHUNK
        yield Row(work.replace("e+0", "e"), seconds, "KDEpy", theirs, target=target, note=note)
    yield sweep.worst(short_chunks(normal))


def short_chunks(normal: np.ndarray) -> Iterator[Row]:
    """A stream's usual summary is a histogram, which must know its range beforehand."""
    for length in (1, 30, 1000, 10_000):
        data, sketch = normal[: min(1000 * length, 2_000_000)], sketch_of(normal[:1_000_000])
        parts = np.split(data, len(data) // length)
        check(sketch_of(data, length), data)
        yield race(
            f"`sketch.update`, {len(parts):,} chunks of {length:,}",
            lambda parts=parts, sketch=sketch: list(map(sketch.update, parts)),
            {"`np.histogram`": lambda parts=parts: [np.histogram(x, 1024, (-6, 6)) for x in parts]},
        )


def stream_sweeps(normal: np.ndarray) -> Iterator[Row]:
    def resolution(data: np.ndarray, **options) -> float:
        return sketch_of(data, **options).resolution

    shapes = sweep.data_shapes(4_000_000)
    z = shapes["normal"][0]
    shapes["distant modes"] = z + 1e4 * (z[::-1] > 0), {}
    shapes["exp(3 z)"] = np.exp(3 * z), {}
    name = "Sketch of 4e6 values, four times over"
    yield sweep.slowest_shape(name, partial(resolution, passes=4), shapes)

    def work_at(size: int) -> sweep.Work:
        return lambda: sketch_of(normal[:size]).to_kde(bandwidth=H).pdf(POINTS)

    yield sweep.growth("Sketch and its curve", work_at, range(2, 8))
    yield sweep.memory_growth("Sketch and its curve", work_at, 7)
    yield sweep.two_threads("Sketch of 3e7 values", partial(resolution, normal))
    yield sweep.two_threads("Sketch of 1e3 values", partial(resolution, normal[:1000]), large=False)
    yield from sweep.instruction_sets("Sketch of 1e7 values", work_at(CHUNK))


def whole_sketches(normal: np.ndarray) -> Iterator[Row]:
    """No peer has a summary to merge or keep, so each is timed against doing without one."""

    def merged(parts: list[ev.DensitySketch]) -> ev.DensitySketch:
        total = ev.DensitySketch()
        for part in parts:
            total.merge(part)
        return total

    def merging(count: int) -> Row:
        parts = [sketch_of(part) for part in np.split(normal, count)]
        check(merged(parts), normal)
        peers = {"KDEpy on the rows": partial(kdepy, normal)}
        return race(
            f"`merge` of {count} sketches of 1e7 values", partial(merged, parts), peers, None
        )

    yield merging(10)
    yield merging(1000)
    peers = {"KDEpy's ISJ on the rows": partial(kdepy, normal, "ISJ")}
    sketch = sketch_of(normal)
    assert np.isclose(sketch.to_kde().bandwidth, ev.select_bandwidth(normal), rtol=0.01)
    yield race("`to_kde` and its curve, 1e7 values", lambda: sketch.to_kde().grid(1024), peers)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "sketch.npz"), Path(folder, "rows.npy")
        peers = {"NumPy on the rows": lambda: (np.save(theirs, normal), np.load(theirs))}
        work = "Sketch of 1e7 values, `save` and `load`"
        yield race(work, lambda: (sketch.save(ours), ev.load(ours)), peers)
        check(ev.load(ours), normal)


def chunked(data: np.ndarray) -> Iterator[Row]:
    points = np.linspace(-7, 7, 1024)
    expected = ev.density(data, points, bandwidth=H).values
    lazy = da.from_array(data, CHUNK // 2, name=False)
    peers = {"KDEpy, in memory": partial(kdepy, data)}
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "data.npy"), data)
        for name, source in {"memory map": np.load(path, "r"), "Dask array": lazy}.items():
            ours = partial(ev.density, source, points, bandwidth=H)
            assert abs(ours().values - expected).max() < 1e-10 * expected.max()
            yield race(f"`density` of a {name} of 3e7 values", ours, peers)
    ours = partial(ev.density, lazy, points)
    assert np.isclose(ours().bandwidth, ev.select_bandwidth(data), rtol=0.001)
    work = "`density` of a Dask array of 3e7 values, `auto`"
    yield race(work, ours, peers, None, "their bandwidth is given")
    many = da.from_array(data, 100_000, name=False)
    peers = {"`dask.array.histogram`": lambda: da.histogram(many, 1024, (-7, 7))[0].compute()}
    ours = partial(ev.density, many, points, bandwidth=H)
    assert abs(ours().values - expected).max() < 1e-10 * expected.max()
    yield race("`density` of a Dask array of 3e7 values in 300 chunks", ours, peers)
