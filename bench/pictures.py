"""Draws the benchmark page's picture: time against n, and error against time.

Usage: python -m bench.pictures docs/images/density.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import evidens as ev

from .harness import best_time
from .peers import exact_density, grid_peers

KERNEL, H = "gaussian", 0.08


def contenders(data: np.ndarray, points: np.ndarray) -> dict:
    def ours():
        return ev.density(data, points, bandwidth=H, kernel=KERNEL).values

    return {"evidens": ours} | grid_peers(data, points, H, KERNEL)


def time_against_size(axes, data: np.ndarray) -> None:
    sizes, points = [10**power for power in range(2, 9)], np.linspace(-8, 8, 1024)
    times = [
        {name: best_time(call) for name, call in contenders(data[:n], points).items()}
        for n in sizes
    ]
    for name in times[0]:
        axes.loglog(sizes, [row[name] for row in times], "o-", label=name)
    axes.set(xlabel="values", ylabel="seconds", title="Time for 1,024 points")
    axes.legend(frameon=False)


def error_against_time(axes, data: np.ndarray) -> None:
    """The peers trade time for accuracy through a finer grid."""
    exact = exact_density(data, np.linspace(-8, 8, 65), H, KERNEL)
    curves: dict[str, list] = {}
    for power in range(8, 21, 2):
        points = np.linspace(-8, 8, 2**power + 1)
        for name, call in contenders(data, points).items():
            error = abs(call()[:: 2**power // 64] - exact).max() / exact.max()
            curves.setdefault(name, []).append((best_time(call), error))
    for name, curve in curves.items():
        axes.loglog(*zip(*curve, strict=True), "o-", label=name)
    axes.set(xlabel="seconds", ylabel="largest error / peak")
    axes.set_title("1e6 values, on grids of 257 to a million points")


if __name__ == "__main__":
    values = np.random.default_rng(31).normal(size=10**8)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    time_against_size(left, values)
    error_against_time(right, values[: 10**6])
    figure.savefig(sys.argv[1], dpi=110)
