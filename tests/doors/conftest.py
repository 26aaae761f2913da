import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from evidens.cli import main


@pytest.fixture
def run(capfd):
    """Runs `evidens density` in this process."""

    def call(*arguments):
        try:
            status = main(["density", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        out, err = capfd.readouterr()
        rows = list(csv.reader(io.StringIO(out)))[1:] if "x,density" in out[:20] else []
        numbers = np.array([row[-2:] for row in rows], dtype=float).reshape(-1, 2)
        labels = np.array([row[0] for row in rows])
        return SimpleNamespace(
            status=status, out=out, err=err, x=numbers[:, 0], density=numbers[:, 1], labels=labels
        )

    return call


@pytest.fixture
def table(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def pyplot():
    import matplotlib

    matplotlib.use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")
