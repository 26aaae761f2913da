"""Data in and results out: data frames, saved files and pictures."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr

import evidens as ev

from .. import sweep
from ..harness import Row, best_time, race

_timed = partial(best_time, budget=0.03)
COLUMNS: dict[str, Callable] = {
    "pandas": partial(pd.Series, name="x"),
    "pandas, nullable": partial(pd.Series, dtype="Float64"),
    "polars": partial(pl.Series, "x"),
    "Arrow": pa.array,
    "xarray": lambda x: xr.DataArray(x.reshape(4, -1), dims=("chain", "draw"), name="x"),
}
FRAMES: dict[str, Callable] = {
    "pandas": lambda table: pd.DataFrame(table, columns=["a", "b"]),
    "polars": lambda table: pl.DataFrame(table, schema=["a", "b"]),
}


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for kind, wrappers, shape in (("column", COLUMNS, ()), ("frame", FRAMES, (2,))):
        for size in (1000, 1_000_000):
            data = rng.normal(size=(size, *shape))
            yield sweep.worst(
                _container_row(f"{kind} of {name}", w, data) for name, w in wrappers.items()
            )
    with tempfile.TemporaryDirectory() as folder:
        cases = [_file_rows(name, result, Path(folder)) for name, result in _results(rng).items()]
        yield from map(sweep.worst, zip(*cases, strict=True))
    yield from _picture_rows(rng)


def _against(work: str, ours: Callable, peer: str, native: Callable) -> Row:
    """A front door may take 1.2 times the call behind it, and 100 microseconds more."""
    our_time, base = np.min([[_timed(ours), _timed(native)] for _ in range(2)], axis=0).tolist()
    return Row(work, our_time, peer, base, target=base / (1.2 * base + 100e-6))


def _container_row(name: str, wrap: Callable, data: np.ndarray) -> Row:
    ours, plain = (partial(ev.density, each, 128, bandwidth=0.2) for each in (wrap(data), data))
    np.testing.assert_allclose(ours().values, plain().values, atol=1e-9)
    return _against(f"`density`, {name}, n = {len(data):,}", ours, "a NumPy array", plain)


def _results(rng: np.random.Generator) -> dict:
    like = ev.likelihoods.LinearGaussian(np.eye(8), np.ones(8), 1.0)
    prior, sketch = ev.GaussianPrior(np.zeros(8), std=1), ev.DensitySketch()
    sketch.update(values := rng.normal(size=2_000_000))
    return {
        "`KDE` of 100 rows": ev.KDE(values[:100]),
        "`KDE` of 2e6 rows": ev.KDE(values),
        "sketch": sketch,
        "chains": ev.sample_pcn(like, prior, rng=0),
        "evidence": ev.estimate_evidence(like, prior, rng=0),
    }


def _file_rows(name: str, result, folder: Path) -> tuple[Row, Row]:
    """Against NumPy moving the same arrays. `load` also checks them and rebuilds the result."""
    result.save(path := folder / "result.npz")
    assert repr(ev.load(path)) == repr(result)

    def read() -> dict:
        with np.load(path) as file:
            return dict(file)

    def write(arrays: dict = read()) -> None:  # noqa: B008
        with open(folder / "arrays.npz", "wb") as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())

    return (
        _against(f"`save`, {name}", partial(result.save, path), "`np.savez` and `fsync`", write),
        _against(f"`load`, {name}", partial(ev.load, path), "`np.load`", read),
    )


def _picture_rows(rng: np.random.Generator) -> Iterator[Row]:
    """From draws to a rendered figure."""
    import matplotlib

    matplotlib.use("Agg")
    with warnings.catch_warnings(action="ignore"):
        import getdist.plots
    from matplotlib import pyplot

    getdist.chains.print_load_details = False
    draws = rng.normal(size=(100_000, 3)) @ rng.normal(size=(3, 3))

    def rendered(draw: Callable) -> None:
        draw()
        pyplot.gcf().canvas.draw()
        assert any(ax.has_data() for ax in pyplot.gcf().axes)
        pyplot.close("all")

    def by_getdist(method: str, count: int, **options) -> None:
        samples = getdist.MCSamples(samples=draws[:, :count], names=list("abc")[:count])
        plotter = (
            getdist.plots.get_subplot_plotter if count > 2 else getdist.plots.get_single_plotter
        )()
        getattr(plotter, method)([samples], *"ab"[: count % 3], **options)

    pictures = {
        "density": (lambda: ev.density(draws[:, 0]).plot(), partial(by_getdist, "plot_1d", 1)),
        "contours": (
            lambda: ev.KDE(draws[:, :2]).plot(),
            partial(by_getdist, "plot_2d", 2, filled=True),
        ),
        "corner": (
            lambda: ev.plot.corner(draws),
            partial(by_getdist, "triangle_plot", 3, filled=True),
        ),
    }
    for name, (ours, theirs) in pictures.items():
        work = f"`plot.{name}` of 1e5 draws, rendered"
        yield race(work, partial(rendered, ours), {"getdist": partial(rendered, theirs)})
