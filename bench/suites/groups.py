"""`density_by_group` against loops over the peers, and across sizes, labels and options."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from KDEpy import FFTKDE
from statsmodels.nonparametric.kde import kdensityfft

import evidens as ev

from .. import sweep
from ..harness import Row, best_time

POINTS = 256
#: The peers' loops run over at most this many groups, and their times are scaled up.
LOOPED = 100
PEERS = {
    "statsmodels": lambda x, points: kdensityfft(x, bw="silverman", gridsize=points),
    "KDEpy": lambda x, points: FFTKDE(bw="silverman").fit(x).evaluate(points),
}
NOTE = "their loop over ready-split groups with `silverman` and no other option, scaled up"


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(5)
    labels = rng.permutation(np.repeat(np.arange(10_000), 500))
    data = rng.gamma(2 + labels % 5)
    loop, name = peer_loop(data, labels), "10,000 shuffled groups of 500"
    yield against(loop, f"{name}, `silverman`", data, labels, 10)
    yield against(loop, f"{name}, `auto`", data, labels, bandwidth="auto")
    yield sweep.two_threads(f"`density_by_group`, {name}", partial(values, data, labels))
    yield sweep.worst(layouts(rng))
    data, labels = data[labels < 1000], labels[labels < 1000]
    loop = peer_loop(data, labels)
    yield sweep.worst(against(loop, name, data, by) for name, by in label_types(labels).items())
    yield sweep.worst(against(loop, name, data, labels, **more) for name, more in options(data))
    yield from one_at_a_time(data[labels < 50], labels[labels < 50])
    yield from sweeps(rng)


def values(data, labels, points=POINTS, bandwidth="silverman", **options) -> np.ndarray:
    return ev.density_by_group(data, labels, points, bandwidth=bandwidth, **options).values


def peer_loop(data: np.ndarray, labels: np.ndarray, points: int = POINTS) -> tuple[str, float]:
    """The faster peer and its time, with the groups split for free and those of one row skipped."""
    sizes = np.bincount(labels)
    groups = np.flatnonzero(sizes > 1)
    groups = groups[np.argsort(-sizes[groups])]
    # The largest groups are timed in full, and an even selection stands for the rest.
    picks = groups[:10], groups[10 :: len(groups) // LOOPED + 1]
    counted = np.isin(labels, np.concatenate(picks))
    data, labels = data[counted], labels[counted]
    large, small = ([data[labels == group] for group in pick] for pick in picks)

    def seconds(peer, parts) -> float:
        return best_time(lambda: [peer(part, points) for part in parts], 0.03)

    scale = len(groups[10:]) / max(len(small), 1)
    times = {name: seconds(f, large) + scale * seconds(f, small) for name, f in PEERS.items()}
    return min(times.items(), key=lambda item: item[1])


def against(loop, name, data, labels, target=2, points=POINTS, **options) -> Row:
    """Checked against `density` on the first group."""
    options = {"bandwidth": "silverman"} | options
    ours = partial(ev.density_by_group, data, labels, points, **options)
    table = ours()
    rows = np.asarray(labels) == table.labels[0]
    own = {key: value[rows] if "weights" in key else value for key, value in options.items()}
    expected = ev.density(data[rows], table.points, **own).values
    assert abs(table.values[0] - expected).max() < 1e-8 * expected.max()
    work, peer = f"`density_by_group`, {name}", f"a loop over {loop[0]}"
    return Row(work, best_time(ours, 0.05), peer, loop[1], target=target, note=NOTE)


def layouts(rng: np.random.Generator) -> Iterator[Row]:
    for name, labels, points in [
        ("3 groups of 100", np.arange(300) % 3, POINTS),
        ("2 groups of 1e6", rng.integers(2, size=2_000_000), POINTS),
        ("100 groups of 2e4", rng.integers(100, size=2_000_000), POINTS),
        ("1e4 groups of 30", rng.permutation(300_000) // 30, POINTS),
        ("1e6 groups of 3", rng.permutation(3_000_000) // 3, 16),
        ("1e6 rows in groups of Zipf's sizes", (rng.zipf(1.5, 1_000_000) - 1) % 100_000, POINTS),
    ]:
        data = rng.normal(size=len(labels))
        yield against(peer_loop(data, labels, points), name, data, labels, points=points)


def label_types(labels: np.ndarray) -> dict[str, object]:
    text, times = labels.astype("U4"), labels.astype("M8[D]").astype("M8[ns]")
    kinds = {
        "floats": labels / 7,
        "times": times,
        "NumPy strings": text,
        "a list of strings": text.tolist(),
        "pandas strings": pd.Series(text),
        "pandas categories": pd.Categorical(text),
        "polars strings": pl.Series(text),
        "polars categories": pl.Series(text, dtype=pl.Categorical),
        "polars times": pl.Series(times),
        "Arrow strings": pa.array(text),
    }
    return {f"1,000 groups of 500 labelled by {name}": kind for name, kind in kinds.items()}


def options(data: np.ndarray) -> Iterator[tuple[str, dict]]:
    weights, top = np.random.default_rng(6).random(len(data)), data.max()
    for name, more in {
        "weights": {"weights": weights},
        "log weights": {"log_weights": weights},
        "Epanechnikov": {"kernel": "epanechnikov"},
        "triweight": {"kernel": "triweight"},
        "one bound": {"bounds": (0, None)},
        "two bounds": {"bounds": (0, top)},
        "Epanechnikov with a bound": {"bounds": (0, None), "kernel": "epanechnikov"},
        "reflected": {"bounds": (0, None), "boundary": "reflect"},
        "periodic": {"bounds": (0, top), "boundary": "periodic"},
    }.items():
        yield f"1,000 groups of 500, {name}", more


def one_at_a_time(data: np.ndarray, labels: np.ndarray) -> Iterator[Row]:
    """No peer has these estimators, so they are shown against a loop over `density`."""
    for name, rows, more in [
        ("`adaptive`", data, {"adaptive": True}),
        ("two columns", np.c_[data, data[::-1]], {}),
    ]:
        ours = partial(ev.density_by_group, rows, labels, 64, **more)
        table = ours()

        def loop(rows=rows, points=table.points, more=more):
            return [ev.density(rows[labels == g], points, **more).values for g in range(50)]

        assert abs(table.values - loop()).max() < 1e-9
        work = f"`density_by_group`, 50 groups of 500, {name}"
        yield Row(
            work, best_time(ours, 0), "a loop over `density`", best_time(loop, 0), target=None
        )


def sweeps(rng: np.random.Generator) -> Iterator[Row]:
    name, labels = "`density_by_group`, 1,000 groups", rng.integers(1000, size=500_000)
    shapes = sweep.data_shapes(len(labels), 0.25)
    yield sweep.slowest_shape(name, partial(values, labels=labels), shapes)
    default = partial(values, labels=labels, points=None)
    yield sweep.slowest_shape(f"{name}, default points", default, sweep.data_shapes(len(labels)))
    yield from sweep.instruction_sets(name, partial(values, shapes["normal"][0], labels))

    def work_at(size: int) -> sweep.Work:
        return partial(values, rng.normal(size=size), rng.permutation(size) // 100, 64)

    name = "`density_by_group`, groups of 100"
    yield sweep.growth(name, work_at, range(2, 8))
    yield sweep.memory_growth(name, work_at, 6)
    yield sweep.two_threads(f"{name}, n = 1e3", work_at(1000), large=False)
