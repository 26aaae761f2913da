"""The drop-in classes against the ones they replace, and against the native calls.

The work is a fit and then the density at n points, or at 1,000 if n is larger.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import stats
from sklearn import neighbors

import evidens as ev
from evidens.scipy import gaussian_kde
from evidens.sklearn import KernelDensity

from ..harness import Row, best_time

SIZES = (100, 1000, 10_000, 1_000_000)
#: A peer is timed on at most this many pairs. Its time for more points is extrapolated.
PEER_PAIRS = 10_000_000
#: What a drop-in may add to 1.2 times the native call.
ALLOWANCE = 100e-6
_timed = partial(best_time, budget=0.04)


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for d in (1, 2, 8):
        for n in SIZES:
            data, points = rng.normal(size=(n, d)), rng.normal(size=(min(n, 1000), d))
            yield from _scipy_rows(data, points)
            yield from _sklearn_rows(data, points, "gaussian")
            if n <= 10_000:
                yield from _sklearn_rows(data, points, "epanechnikov")


def _scipy_rows(data, points):
    def fit(kind):
        kde = kind(data.T)
        return lambda points: kde(points.T)

    def native():
        return ev.KDE(data, bandwidth_matrix=matrix).logpdf(points)

    matrix = gaussian_kde(data.T).covariance
    ours, theirs = partial(fit, gaussian_kde), partial(fit, stats.gaussian_kde)
    yield from _compare("gaussian_kde", "SciPy", data, points, ours, theirs, native)


def _sklearn_rows(data, points, kernel):
    n, d = data.shape
    options = {"kernel": kernel, "bandwidth": n ** (-1 / (d + 4))}
    if kernel != "gaussian":
        options["bandwidth"] *= (d + 4) ** 0.5

    def fit(kind):
        score = kind(**options).fit(data).score_samples
        return lambda points: np.exp(score(points))

    def native():
        return ev.KDE(data, **options).logpdf(points)

    ours, theirs = partial(fit, KernelDensity), partial(fit, neighbors.KernelDensity)
    name = f"KernelDensity {kernel}"
    yield from _compare(name, "scikit-learn", data, points, ours, theirs, native)


def _compare(name, peer, data, points, ours, theirs, native):
    """`ours` and `theirs` each fit, and return the density as a function."""
    work = f"{name}, n = {len(data):,}, d = {data.shape[1]}"
    some = points[: PEER_PAIRS // len(data)]
    if len(some) == len(points):
        expected, their_time, note = theirs()(points), _timed(lambda: theirs()(points)), ""
    else:
        start = time.perf_counter()
        density = theirs()
        fitted = time.perf_counter()
        expected = density(some)
        their_time = fitted - start + (time.perf_counter() - fitted) * len(points) / len(some)
        note = f"peer extrapolated from {len(some)} points"
    # scikit-learn's tree sums are good only to a share of the peak.
    np.testing.assert_allclose(ours()(some), expected, rtol=1e-7, atol=1e-7 * expected.max())
    # In turns, as the second thread is slow to wake after a peer's long serial run.
    turns = [(_timed(lambda: ours()(points)), _timed(native)) for _ in range(2)]
    our_time, native_time = np.min(turns, axis=0).tolist()
    yield Row(work, our_time, peer, their_time, note=note)
    target = native_time / (1.2 * native_time + ALLOWANCE)
    yield Row(work, our_time, "ev.KDE", native_time, target=target)
