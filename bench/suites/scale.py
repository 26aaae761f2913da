"""Many groups, streams, memory maps and Dask, against the peers."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from KDEpy import FFTKDE
from statsmodels.nonparametric.kde import kdensityfft

import evidens as ev

from ..harness import Row, best_time, race

GROUPS, GROUP_SIZE, POINTS = 10_000, 500, 256
#: The peers' loops run over this many groups, and their times are scaled up.
LOOPED = 300
CHUNK = 10_000_000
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
    yield from groups(rng)
    yield from streams(rng)
    yield from chunked(rng)
    if sys.platform == "linux":
        extra = float(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE]))
        yield Row(
            "Sketch of a Cauchy stream: memory besides the chunk", extra, "limit", 100, "MB", 1
        )


def kdepy(data: np.ndarray, bandwidth: float | str, points: int) -> np.ndarray:
    return FFTKDE(bw=bandwidth).fit(data).evaluate(points)[1]


def groups(rng: np.random.Generator) -> Iterator[Row]:
    labels = rng.permutation(np.repeat(np.arange(GROUPS), GROUP_SIZE))
    data = rng.gamma(2 + labels % 5)
    # The peers get their groups sorted out for free.
    parts = data[np.argsort(labels, kind="stable")].reshape(GROUPS, -1)[:LOOPED]
    peers = {
        "statsmodels": lambda x: kdensityfft(x, bw="silverman", gridsize=POINTS),
        "KDEpy": lambda x: kdepy(x, "silverman", POINTS),
    }
    times = {name: best_time(lambda f=f: list(map(f, parts))) for name, f in peers.items()}
    peer = min(times, key=times.__getitem__)
    note = f"their loop over {LOOPED} ready-split groups with `silverman`, scaled up"
    for name, by, options, target in [
        ("`silverman`", labels, {"bandwidth": "silverman"}, 10),
        ("`silverman`, string labels", labels.astype("U4"), {"bandwidth": "silverman"}, 2),
        ("`silverman`, bounded", labels, {"bandwidth": "silverman", "bounds": (0, None)}, 2),
        ("`auto`", labels, {}, 2),
    ]:
        ours = partial(ev.density_by_group, data, by, POINTS, **options)
        table = ours()
        expected = ev.density(parts[0], table.points, **options).values
        assert abs(table.values[0] - expected).max() < 1e-9 * expected.max()
        work = f"`density_by_group`, 10,000 shuffled groups of 500, {name}"
        theirs = times[peer] * GROUPS / LOOPED
        yield Row(work, best_time(ours), f"a loop over {peer}", theirs, target=target, note=note)


def streams(rng: np.random.Generator) -> Iterator[Row]:
    normal = rng.normal(size=CHUNK)
    per_value = best_time(partial(kdepy, normal, 0.05, 1024)) / CHUNK
    for name, data, length, passes, target in [
        ("normal", normal, CHUNK, 100, 3),
        ("normal", normal, 100_000, 10, 2),
        ("Cauchy", rng.standard_cauchy(CHUNK), CHUNK, 10, 2),
        ("sorted", np.sort(normal), CHUNK, 10, 2),
        ("rounded", normal.round(2), CHUNK, 10, 2),
    ]:
        fits = []

        def ours(data=data, length=length, passes=passes, fits=fits):
            sketch = ev.DensitySketch()
            for _ in range(passes):
                for start in range(0, CHUNK, length):
                    sketch.update(data[start : start + length])
            fits.append(sketch.to_kde(bandwidth=0.05))

        seconds, points = best_time(ours), np.linspace(-4, 4, 101)
        expected = ev.density(data, points, bandwidth=0.05).values
        assert abs(fits[-1].pdf(points) - expected).max() < 1e-6 * expected.max()
        work = f"Sketch of {passes * CHUNK:.0e} {name} values in chunks of {length:.0e}"
        note = "the same 1e7 values in every pass; KDEpy's rate per value on 1e7 normal values"
        theirs = per_value * passes * CHUNK
        yield Row(work.replace("e+0", "e"), seconds, "KDEpy", theirs, target=target, note=note)


def chunked(rng: np.random.Generator) -> Iterator[Row]:
    data, points = rng.normal(size=3 * CHUNK), np.linspace(-7, 7, 1024)
    expected = ev.density(data, points, bandwidth=0.05).values
    lazy = da.from_array(data, CHUNK // 2, name=False)
    peers = {"KDEpy, in memory": partial(kdepy, data, 0.05, 1024)}
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "data.npy"), data)
        for name, source in {"memory map": np.load(path, "r"), "Dask array": lazy}.items():
            ours = partial(ev.density, source, points, bandwidth=0.05)
            assert abs(ours().values - expected).max() < 1e-10 * expected.max()
            yield race(f"`density` of a {name} of 3e7 values", ours, peers)
    work = "`density` of a Dask array of 3e7 values, `auto`"
    yield race(work, partial(ev.density, lazy, points), peers, None, "their bandwidth is given")
