"""One-dimensional `density` on a grid, against the peers."""

import subprocess
import sys
from collections.abc import Iterator

import fastkde
import numpy as np
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

import evidens as ev

from .. import sweep
from ..harness import Row, best_time, race
from ..peers import exact_density, grid_peers

MEMORY_PROBE = """
import numpy as np, evidens as ev
data = np.random.default_rng(0).normal(size=10_000_000)
ev.density(data[:1000], 1024, bandwidth=0.05, kernel="{kernel}")
def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if field in line)
before = status("VmRSS")
ev.density(data, 1024, bandwidth=0.05, kernel="{kernel}")
print((status("VmHWM") - before) / 1024)
"""


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(11)
    for kernel in ("gaussian", "epanechnikov"):
        yield from sizes(rng, kernel)
        yield from shapes(kernel)
        yield any_points(rng, kernel)
        yield criterion_scaling(rng, kernel)
        if sys.platform == "linux":
            probe = [sys.executable, "-c", MEMORY_PROBE.format(kernel=kernel)]
            extra = max(float(subprocess.check_output(probe)), 0.1)
            yield Row(f"`density`, 1e7 values, {kernel}: extra memory", extra, "limit", 16, "MB", 1)
    yield from (self_consistent(rng.normal(size=size)) for size in (1000, 1_000_000))


def self_consistent(data: np.ndarray) -> Row:
    """fastkde has no bandwidth to give, so both sides choose their own smoothing."""
    calls = (lambda: ev.density(data).values, lambda: np.asarray(fastkde.pdf(data)))
    assert all(abs(call().max() - 0.4) < 0.06 for call in calls)
    return race(f"`density(x)`, {len(data):,} values", calls[0], {"fastkde": calls[1]})


def contenders(data: np.ndarray, points: np.ndarray, h: float, kernel: str, weights=None):
    """Our call, checked against the sum written out; the peers'; and their least error."""
    options = {"bandwidth": h, "kernel": kernel} | ({} if weights is None else {"weights": weights})

    def ours():
        return ev.density(data, points, **options).values

    values = ours()
    checked = np.argsort(-values)[[0, 30, 90]]
    exact = exact_density(data, points[checked], h, kernel, weights)
    assert abs(values[checked] - exact).max() < 1e-10 * exact.max()
    peers = grid_peers(data, points, h, kernel, weights)
    least = min(abs(call() - values).max() / values.max() for call in peers.values())
    return ours, peers, least


def sizes(rng: np.random.Generator, kernel: str) -> Iterator[Row]:
    points = np.linspace(-8, 8, 1024)
    for power in range(2, 9):
        data = rng.normal(size=10**power)
        h = 1.3 * ev.kernel(kernel).canonical_scale * len(data) ** -0.2
        ours, peers, error = contenders(data, points, h, kernel)
        assert error < 0.05
        work = f"`density`, 1e{power} values, 1,024 points, {kernel}"
        yield race(work, ours, peers, note=f"their least error {error:.0e}")
        if target := {3: 3, 7: 8}.get(power):
            yield race(work, ours, {"KDEpy": peers["KDEpy"]}, target)
        if power == 7:
            yield race(work, ours, {"one thread reading them": data.max}, 1 / 3)


def shapes(kernel: str) -> Iterator[Row]:
    """The peers' time does not depend on h, but their error does: up to the whole peak here."""
    for power in (3, 6):
        h = 1.3 * ev.kernel(kernel).canonical_scale * 10 ** (-0.2 * power)
        found = []
        for name, (data, options) in sweep.data_shapes(10**power, h).items():
            its_h = options.get("bandwidth", h)
            # KDEpy refuses points that are not exactly even, as at a large offset.
            low, high = float(data.min()) - 4 * its_h, float(data.max()) + 4 * its_h
            points = low + np.ceil((high - low) / 1023 * 2**20) / 2**20 * np.arange(1024)
            ours, peers, error = contenders(data, points, its_h, kernel, options.get("weights"))
            work = f"`density`, 1e{power} values, 1,024 points, {kernel}: {name}"
            note = f"their least error {error:.0e}"
            found.append(race(work, ours, peers, note=note, budget=0.05))
        yield sweep.worst(found)


def any_points(rng: np.random.Generator, kernel: str) -> Row:
    data, points = rng.normal(size=100_000), rng.normal(size=10_000)
    h = 0.13 * ev.kernel(kernel).canonical_scale

    def ours():
        return ev.KDE(data, bandwidth=h, kernel=kernel).pdf(points)

    # The peers take the same time for each point, so they get a twentieth of them.
    some = points[:500]
    if kernel == "gaussian":
        name, fit = "SciPy", lambda: gaussian_kde(data, h / data.std(ddof=1))
        evaluate = fit().pdf
    else:
        name = "scikit-learn"
        fit = lambda: KernelDensity(bandwidth=h, kernel=kernel).fit(data[:, None])  # noqa: E731
        fitted = fit()
        evaluate = lambda x: np.exp(fitted.score_samples(x[:, None]))  # noqa: E731
    assert abs(evaluate(some[:50]) - ours()[:50]).max() < 1e-9
    theirs = best_time(fit) + 20 * best_time(lambda: evaluate(some))
    work = f"`KDE(x).pdf(q)`, n = 1e5, m = 1e4, {kernel}"
    return Row(work, best_time(ours), name, theirs, target=200, note="peer timed on 500 points")


def criterion_scaling(rng: np.random.Generator, kernel: str) -> Row:
    large = rng.normal(size=1_000_000)
    small = large[:100_000]
    for data in (small, large):  # the criterion estimates -R(f) plus a small error
        assert abs(ev.cv_score(data, 0.1, kernel=kernel) + 0.5 / np.sqrt(np.pi)) < 3e-3
    times = [best_time(lambda x=x: ev.cv_score(x, 0.1, kernel=kernel), 1) for x in (large, small)]
    return Row(
        f"exact `cv_score`, 1e6 values, {kernel}", times[0], "1e5 values", times[1], target=1 / 13
    )
