"""The drop-in classes against the ones they replace, and against the native calls."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV

import evidens as ev
from evidens.scipy import gaussian_kde
from evidens.sklearn import KernelDensity, robust_score

from .. import sweep
from ..harness import Row, best_time

SIZES = (100, 1000, 10_000, 1_000_000)
#: A peer is timed on at most this many pairs. Its time for more points is extrapolated.
PEER_PAIRS = 2_000_000
#: What a drop-in may add to 1.2 times the native call.
ALLOWANCE = 100e-6
_timed = partial(best_time, budget=0.02)


def _point(kde: stats.gaussian_kde, value: float) -> np.ndarray:
    return np.full(kde.d, value)


def _narrowed(kde: stats.gaussian_kde) -> np.ndarray:
    kde.set_bandwidth(0.3)
    return kde(kde.dataset[:, :20])


#: Each method of a fitted `gaussian_kde`, with the (n, d) to try.
_SHAPES = [(n, d) for n in (100, 10_000, 100_000) for d in (1, 2, 8)]
METHODS: dict[str, tuple[Callable, list[tuple[int, int]]]] = {
    "`pdf` at one point": (lambda kde: kde.pdf(_point(kde, 0.3)), _SHAPES),
    "`logpdf` at 20 points": (lambda kde: kde.logpdf(2 * kde.dataset[:, :20]), _SHAPES[:6]),
    "`set_bandwidth`, then 20 points": (_narrowed, _SHAPES[:6]),
    "`resample`": (lambda kde: kde.resample(kde.n, np.random.default_rng(1)), _SHAPES),
    "`marginal`": (lambda kde: kde.marginal(0).covariance, _SHAPES[1::3] + _SHAPES[2::3]),
    "`integrate_gaussian`": (
        lambda kde: kde.integrate_gaussian(_point(kde, 1), np.eye(kde.d)),
        _SHAPES,
    ),
    "`integrate_kde`": (lambda kde: kde.integrate_kde(kde), [*_SHAPES[:3], (1000, 1), (1000, 8)]),
    "`integrate_box_1d`": (lambda kde: kde.integrate_box_1d(-1, 0.5), _SHAPES[::3]),
    "`integrate_box`, d = 1 or 2": (
        lambda kde: kde.integrate_box(_point(kde, -1), _point(kde, 0.5)),
        [(100, 1), (100, 2), (1000, 2)],
    ),
    "`integrate_box`, d > 2": (
        lambda kde: kde.integrate_box(_point(kde, -1), _point(kde, 0.5), rng=0),
        [(100, 3)],
    ),
    "`integrate_box`, d > 2, no seed": (
        lambda kde: kde.integrate_box(_point(kde, -1), _point(kde, 0.5)),
        [(20, 3), (20, 4)],
    ),
}


def rows() -> Iterator[Row]:
    yield from _fit_and_evaluate(_scipy_pair, SIZES)
    yield from _fit_and_evaluate(_sklearn_pair, SIZES)
    yield from _fit_and_evaluate(partial(_sklearn_pair, kernel="epanechnikov"), SIZES[:-1])
    for name, (call, shapes) in METHODS.items():
        yield sweep.worst(_method_row(name, call, *shape) for shape in shapes)
    yield sweep.worst(_sample_row(*shape) for shape in _SHAPES[:6])
    yield from _search_rows()
    yield from _sweeps()


def _normal(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(n + d).normal(size=(n, d))


def _scipy_pair(data):
    """The names, a fit for each class that returns its density, and the native call's options."""

    def fit(kind):
        kde = kind(data.T)
        return lambda points: kde(points.T)

    fits = [partial(fit, kind) for kind in (gaussian_kde, stats.gaussian_kde)]
    return "`gaussian_kde`", "SciPy", *fits, {"bandwidth_matrix": gaussian_kde(data.T).covariance}


def _sklearn_pair(data, kernel="gaussian"):
    n, d = data.shape
    bandwidth = n ** (-1 / (d + 4)) * (1 if kernel == "gaussian" else (d + 4) ** 0.5)
    options = {"kernel": kernel, "bandwidth": bandwidth}

    def fit(kind):
        score = kind(**options).fit(data).score_samples
        return lambda points: np.exp(score(points))

    fits = [partial(fit, kind) for kind in (KernelDensity, neighbors.KernelDensity)]
    return f"`KernelDensity`, {kernel}", "scikit-learn", *fits, options


def _fit_and_evaluate(door: Callable, sizes: tuple[int, ...]) -> Iterator[Row]:
    """A fit and then the density at n points, or at 1,000 if n is larger; at 200 for a million."""
    cases = [_compare(door, _normal(n, d)) for n in sizes for d in (1, 2, 8)]
    for rows_of_a_kind in zip(*cases, strict=True):
        yield sweep.worst(rows_of_a_kind)


def _compare(door: Callable, data: np.ndarray) -> tuple[Row, Row]:
    (n, d), (name, peer, ours, theirs, options) = data.shape, door(data)
    points = _normal(min(n, 1000) if n < 1e6 else 200, d) + 0.1
    work, some = f"{name}, fit and evaluate, n = {n:,}, d = {d}", points[: PEER_PAIRS // n]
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
    calls = (lambda: ours()(points), lambda: ev.KDE(data, **options).logpdf(points))
    turns = [list(map(_timed, calls)) for _ in range(2 if n * d < 5e6 else 1)]
    our_time, native = np.min(turns, axis=0).tolist()
    return (
        Row(work, our_time, peer, their_time, note=note),
        Row(work, our_time, "`ev.KDE`", native, target=native / (1.2 * native + ALLOWANCE)),
    )


def _method_row(name: str, call: Callable, n: int, d: int) -> Row:
    ours, theirs = (kind(_normal(n, d).T) for kind in (gaussian_kde, stats.gaussian_kde))
    # Without a seed, SciPy's box probabilities scatter by 1e-5.
    np.testing.assert_allclose(call(ours), call(theirs), 1e-7, 1e-5 if "no seed" in name else 1e-12)
    our_time, their_time = (_timed(partial(call, kde)) for kde in (ours, theirs))
    return Row(f"`gaussian_kde`: {name}, n = {n:,}, d = {d}", our_time, "SciPy", their_time)


def _sample_row(n: int, d: int) -> Row:
    draws = [
        partial(kind().fit(_normal(n, d)).sample, n, 0)
        for kind in (KernelDensity, neighbors.KernelDensity)
    ]
    assert stats.ks_2samp(*(draw()[:, 0] for draw in draws)).pvalue > 1e-4
    ours, theirs = map(_timed, draws)
    return Row(f"`KernelDensity.sample`, n = {n:,}, d = {d}", ours, "scikit-learn", theirs)


def _search_rows() -> Iterator[Row]:
    """Five folds and five bandwidths, which calls `fit` and `score` 25 times."""

    def search(kind, data, **options):
        grid = {"bandwidth": np.geomspace(0.2, 2, 5)}
        return GridSearchCV(kind(), grid, **options).fit(data).best_params_

    for n, d in ((100, 1), (1000, 2)):
        ours, theirs = (
            partial(search, kind, _normal(n, d))
            for kind in (KernelDensity, neighbors.KernelDensity)
        )
        robust = partial(ours, scoring=robust_score)
        assert ours() == theirs() == robust()
        their_time, work = _timed(theirs), f"`GridSearchCV`, n = {n:,}, d = {d}"
        yield Row(work, _timed(ours), "scikit-learn", their_time)
        yield Row(f"{work}, `robust_score`", _timed(robust), "scikit-learn", their_time)


def _sweeps() -> Iterator[Row]:
    points, large = np.linspace(-3, 3, 1000), _normal(1_000_000, 1)[:, 0]
    calls = {
        "`gaussian_kde`": lambda data, **options: gaussian_kde(data, **options)(points),
        "`KernelDensity`": lambda data, weights=None: (
            KernelDensity(bandwidth=0.1).fit(data[:, None], None, weights).score(points[:, None])
        ),
    }
    for name, call in calls.items():

        def work_at(size: int, call: Callable = call) -> sweep.Work:
            return partial(call, large[:size])

        yield sweep.slowest_shape(f"{name}, n = 1e5", call, sweep.data_shapes(100_000))
        yield sweep.growth(name, work_at, range(2, 7))
        yield sweep.memory_growth(name, work_at, 6)
