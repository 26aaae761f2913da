"""`evidens density` against the script that it replaces, each as a whole process."""

import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

from ..harness import Row
from .startup import python_output

_SCRIPT = """
import sys, numpy as np
from KDEpy import FFTKDE
path = sys.argv[1]
{read}
for values in samples:
    curve = FFTKDE(bw="ISJ").fit(values).evaluate(1024)
    np.savetxt(sys.stdout, np.transpose(curve), delimiter=",")
"""
_READS = {
    "polars": "import polars as pl; table = pl.read_{format}(path, columns={columns})\n",
    "pandas": "import pandas as pd; table = pd.read_csv(path, usecols={columns})\n",
}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for size, formats in ((1000, ["csv"]), (2_000_000, ["csv", "parquet", "npy"])):
            table = _table(size)
            for name in formats:
                path = Path(folder) / f"table.{name}"
                if name == "npy":
                    np.save(path, table["value"].to_numpy())
                else:
                    getattr(table, f"write_{name}")(path)
                yield _row(path, size, by=False)
        yield _row(Path(folder) / "table.csv", size, by=True)


def _table(size: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    columns = {
        "id": np.arange(size),
        "site": pl.Series([f"site {i}" for i in range(8)]).gather(rng.integers(0, 8, size)),
        "value": rng.normal(size=size).round(6),
        "other": rng.random(size).round(4),
    }
    return pl.DataFrame(columns)


def _row(path: Path, size: int, by: bool) -> Row:
    name, columns = path.suffix[1:], ["value", "site"][: 1 + by]
    reads = {"NumPy": "samples = [np.load(path)]"}
    if name != "npy":
        parts = "table.partition_by('site')" if by else "[table]"
        pick = f"samples = [part['value'].to_numpy() for part in {parts}]"
        # pandas is the slower reader by far, so it runs only where start-up could decide.
        peers = ["polars"] + ["pandas"] * (size <= 1000)
        reads = {p: _READS[p].format(format=name, columns=columns) + pick for p in peers}
    options = ["--column", "value"] * (name != "npy") + ["--by", "site"] * by
    ours = _seconds(["-m", "evidens", "density", path, *options], size // 8**by)
    times = {
        peer: _seconds(["-c", _SCRIPT.format(read=read), path], size // 8**by)
        for peer, read in reads.items()
    }
    peer = min(times, key=times.get)
    work = f"`evidens density{' --by' * by}`, {name.upper()}, {size:,} rows"
    return Row(work, ours, f"{peer} and KDEpy", times[peer])


def _seconds(arguments: list, size: int) -> float:
    """The quicker of two runs, whose last two columns must be the standard normal curve."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        printed = python_output(*arguments)
        times.append(time.perf_counter() - start)
    x, density = np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1, usecols=(-2, -1)).T
    assert np.abs(density - stats.norm.pdf(x)).max() < 2 * size**-0.4
    return min(times)
