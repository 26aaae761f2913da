"""Each method of a one-dimensional `KDE`, and `cv_score` and `local_regression`, against peers."""

from collections.abc import Callable, Iterator
from functools import partial

import arviz
import numpy as np
from getdist import MCSamples, chains
from KDEpy import FFTKDE
from scipy import optimize, special, stats
from sklearn.neighbors import KernelDensity
from statsmodels.nonparametric.kernel_density import KDEMultivariate
from statsmodels.nonparametric.kernel_regression import KernelReg
from statsmodels.nonparametric.smoothers_lowess import lowess

import evidens as ev

from ..harness import Row, best_time
from ..sweep import worst

chains.print_load_details = False
SIZES = (100, 10_000, 1_000_000)
POINTS = np.random.default_rng(30).gamma(3, size=1000)
SHARES = np.random.default_rng(31).random(1000)
#: A peer that sums every pair is timed on about this many, and its time scaled up.
PAIRS = 200_000


def timed(call: Callable[[], object]) -> float:
    return best_time(call, 0.03)


class Case:
    """One sample and bandwidth, with each side's fit to it."""

    def __init__(self, size: int) -> None:
        self.size, self.h = size, 1.3 * size**-0.2
        self.data = np.random.default_rng(size).gamma(3, size=size)
        self.scipy = self.fit_scipy()

    def fit(self, **options) -> ev.KDE:
        return ev.KDE(self.data, bandwidth=self.h, **options)

    def fit_scipy(self) -> stats.gaussian_kde:
        return stats.gaussian_kde(self.data, self.h / self.data.std(ddof=1))

    def binned(self, data: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return FFTKDE(bw=self.h).fit(self.data if data is None else data).evaluate(1024)

    def bounded(self):
        samples = MCSamples(samples=self.data, names=["x"], ranges={"x": (0, None)})
        settings = {"smooth_scale_1D": self.h / self.data.std(), "mult_bias_correction_order": 0}
        return samples.get1DDensity("x", **settings).normalize()

    def quantile(self, q: float) -> float:
        below = partial(self.scipy.integrate_box_1d, -np.inf)
        return optimize.brentq(lambda x: below(x) - q, -5, 30, xtol=1e-10)

    def row(self, work, ours, peer, theirs, tolerance=1e-8, count=None) -> Row:
        """With a `count`, the peer takes a slice of that many answers, and may get a short one."""
        call = partial(theirs, slice(max(PAIRS // self.size, 1))) if count else theirs
        answer = np.atleast_1d(call())
        found = np.atleast_1d(ours())[: len(answer)]
        np.testing.assert_allclose(found, answer, rtol=0, atol=tolerance, err_msg=work)
        scale = count / len(answer) if count else 1
        note = "the peer's time is scaled up from a part" * (scale > 1)
        work = f"{work}, n = {self.size:,}"
        return Row(work, timed(ours), peer, scale * timed(call), note=note)


def rows() -> Iterator[Row]:
    cases = [Case(size) for size in SIZES]
    for family in (at_points, leaving_one_out, at_one_number, regressions):
        yield worst(row for case in cases for row in family(case))
    for family in (summaries, with_bounds):
        yield from map(worst, zip(*(list(family(case)) for case in cases), strict=True))
    yield regression_bandwidth()
    yield exact_error()
    yield worst(row for case in cases for row in closed_forms(case))


def at_points(case: Case) -> Iterator[Row]:
    """Our side's time includes the fit."""
    data, h, scipy, count = case.data, case.h, case.scipy, len(POINTS)
    for name in ("pdf", "logpdf"):
        ours, theirs = getattr(ev.KDE, name), getattr(scipy, name)
        yield case.row(
            f"`KDE.{name}`, 1,000 points",
            lambda ours=ours: ours(case.fit(), POINTS),
            "SciPy",
            lambda part, theirs=theirs: theirs(POINTS[part]),
            count=count,
        )
    tree = KernelDensity(bandwidth=h, kernel="epanechnikov").fit(data[:, None])
    yield case.row(
        "`KDE.pdf`, Epanechnikov, 1,000 points",
        lambda: case.fit(kernel="epanechnikov").pdf(POINTS),
        "scikit-learn",
        lambda part: np.exp(tree.score_samples(POINTS[part, None])),
        count=count,
    )
    for name, sign in (("cdf", 1), ("sf", -1)):
        yield case.row(
            f"`KDE.{name}`, 1,000 points",
            lambda name=name: getattr(case.fit(), name)(POINTS),
            "SciPy's ndtr",
            lambda part, sign=sign: special.ndtr((POINTS[part, None] - data) * (sign / h)).mean(1),
            count=count,
        )
    yield case.row(
        "`KDE.probability`, 1,000 intervals",
        lambda: case.fit().probability(POINTS, POINTS + 1),
        "SciPy",
        lambda part: [scipy.integrate_box_1d(x, x + 1) for x in POINTS[part]],
        count=count,
    )
    yield case.row(
        "`KDE.ppf`, 1,000 quantiles",
        lambda: case.fit().ppf(SHARES),
        "SciPy's brentq",
        lambda part: [case.quantile(q) for q in SHARES[part][:10]],
        count=count,
    )

    def slopes(part: slice) -> np.ndarray:
        u = (POINTS[part, None] - data) / h
        return (u * np.exp(-0.5 * u * u)).mean(1) / (-h * h * np.sqrt(2 * np.pi))

    yield case.row(
        "`KDE.derivative`, 1,000 points",
        lambda: case.fit().derivative(POINTS),
        "NumPy",
        slopes,
        count=count,
    )


def leaving_one_out(case: Case) -> Iterator[Row]:
    data, h, size = case.data, case.h, case.size

    def without_own(part: slice) -> np.ndarray:
        return np.log((case.scipy(data[part]) * size - stats.norm.pdf(0) / h) / (size - 1))

    yield case.row(
        "`KDE.loo_logpdf`", lambda: case.fit().loo_logpdf(), "SciPy", without_own, count=size
    )
    few = data[: min(size // 10 + 90, 1000)]
    peer = KDEMultivariate(few, "c", bw=[h])
    np.testing.assert_allclose(ev.cv_score(few, h), peer.imse(np.array([h])))
    yield Row(
        f"`cv_score`, n = {len(few):,}",
        timed(lambda: ev.cv_score(few, h)),
        "statsmodels",
        timed(lambda: peer.imse(np.array([h]))),
    )


def summaries(case: Case) -> Iterator[Row]:
    """Both sides start from the data. These peers are approximate, and ours are exact."""
    data, h, rng = case.data, case.h, np.random.default_rng(0)

    def highest() -> float:
        points, values = case.binned()
        return points[values.argmax()]

    def equal_tails() -> np.ndarray:
        points, values = case.binned()
        return np.interp([0.025, 0.975], np.cumsum(values) / values.sum(), points)

    def bootstrap() -> np.ndarray:
        return np.interp(2, *case.binned(rng.choice(data, len(data))))

    yield case.row(
        "`KDE.grid`",
        lambda: case.fit().grid(1024).values.max(),
        "KDEpy",
        lambda: case.binned()[1].max(),
        1e-3,
    )
    yield case.row("`KDE.mode`", lambda: case.fit().mode(), "KDEpy", highest, 0.03)
    yield case.row("`KDE.interval`", lambda: case.fit().interval(), "KDEpy", equal_tails, 0.03)
    yield case.row(
        "`KDE.hdi`",
        lambda: case.fit().hdi(0.8)[0],
        "ArviZ",
        lambda: arviz.hdi(data, 0.8, multimodal=True)[0],
        3 * h,
    )
    yield case.row(
        "`KDE.std`",
        lambda: case.fit().std(),
        "SciPy",
        lambda: np.sqrt(data.var() + case.fit_scipy().covariance[0]),
    )

    def skewness() -> float:
        return stats.skew(data) * (1 + h * h / data.var()) ** -1.5

    yield case.row("`KDE.skewness`", lambda: case.fit().skewness(), "SciPy", skewness)
    yield case.row(
        "`KDE.sample`, 1e5 draws",
        lambda: case.fit().sample(100_000, rng).std(),
        "SciPy",
        lambda: case.fit_scipy().resample(100_000, rng).std(),
        0.05,
    )
    for name, options in (("", {}), (" with bounds", {"bounds": (0, None)})):
        band = case.fit(**options).band([2])
        assert abs(bootstrap() - band.values[0]) < band.upper[0] - band.lower[0]
        ours = timed(lambda options=options: case.fit(**options).band())
        work = f"`KDE.band`{name}, n = {case.size:,}"
        yield Row(work, ours, "KDEpy on 64 resamples", 64 * timed(bootstrap))


def with_bounds(case: Case) -> Iterator[Row]:
    """Both sides correct the boundary to first order."""
    fit = partial(case.fit, bounds=(0, None))
    yield case.row(
        "`KDE.pdf` with bounds, 1,000 points",
        lambda: fit().pdf(POINTS),
        "getdist",
        lambda: case.bounded().Prob(POINTS),
        0.02,
    )
    yield case.row(
        "`KDE.hdi` with bounds",
        lambda: fit().hdi(0.8)[0],
        "getdist",
        lambda: case.bounded().getLimits(0.8)[:2],
        case.h,
    )
    ours, theirs = partial(fit().pdf, 0.7), partial(case.bounded().Prob, 0.7)
    yield case.row(
        "A fitted `KDE.pdf` of one number, with bounds", ours, "getdist's spline", theirs, 0.02
    )


def at_one_number(case: Case) -> Iterator[Row]:
    """The fits are made beforehand, as in a loop."""
    kde, scipy = case.fit(), case.scipy
    races = [
        ("pdf", kde.pdf, scipy.pdf),
        ("logpdf", kde.logpdf, scipy.logpdf),
        ("cdf", kde.cdf, partial(scipy.integrate_box_1d, -np.inf)),
        ("probability", partial(kde.probability, 0.1), partial(scipy.integrate_box_1d, 0.1)),
        ("ppf", kde.ppf, case.quantile),
    ]
    for name, ours, theirs in races:
        work = f"`KDE.{name}` of one number"
        yield case.row(work, partial(ours, 0.7), "SciPy", partial(theirs, 0.7))


def regressions(case: Case) -> Iterator[Row]:
    x, h, points = case.data, case.h, np.linspace(1, 5, 100)
    y = np.sin(x) + 0.1 * np.random.default_rng(1).normal(size=len(x))
    peer = KernelReg(y, x, "c", bw=[h])
    yield case.row(
        "`local_regression`, 100 points",
        lambda: ev.local_regression(x, y, points, bandwidth=h, kernel="gaussian").values,
        "statsmodels",
        lambda part: peer.fit(points[part])[0],
        count=len(points),
    )
    yield case.row(
        "`local_regression`, Epanechnikov, 100 points",
        lambda: ev.local_regression(x, y, points, bandwidth=h).values,
        "statsmodels' lowess",
        lambda: lowess(y, x, 0.3 * h, it=0, xvals=points),
        0.3,
    )


def regression_bandwidth() -> Row:
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 6, 100)
    y = np.sin(x) + 0.3 * rng.normal(size=100)
    return Case(100).row(
        "`local_regression`'s bandwidth",
        lambda: ev.local_regression(x, y, 2, kernel="gaussian").bandwidth,
        "statsmodels",
        lambda: KernelReg(y, x, "c").bw,
        0.01,
    )


def exact_error() -> Row:
    """No library has the exact MISE, so the peer is the simulation that it replaces."""
    claw, case = ev.theory.marron_wand(10), Case(100)

    def simulated() -> float:
        curves = (case.binned(claw.sample(100, seed)) for seed in range(100))
        return np.mean([np.trapezoid((y - claw.pdf(x)) ** 2, x) for x, y in curves])

    return case.row(
        "`theory`'s exact MISE",
        lambda: claw.mise(case.h, 100),
        "KDEpy on 100 samples",
        simulated,
        0.002,
    )


def closed_forms(case: Case) -> Iterator[Row]:
    claw, x = ev.theory.marron_wand(10), case.data - 3
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(claw.means, claw.stds, strict=True)]
    peer = stats.Mixture(parts, weights=claw.weights)
    for name in ("pdf", "cdf"):
        ours, theirs = (partial(getattr(side, name), x) for side in (claw, peer))
        yield case.row(f"`NormalMixture.{name}`", ours, "SciPy's Mixture", theirs)
    yield case.row(
        "`NormalMixture.sample`",
        lambda: claw.sample(case.size, 0).std(),
        "SciPy's Mixture",
        lambda: peer.sample(case.size, rng=0).std(),
        3 / np.sqrt(case.size),
    )
    ours, theirs = ev.kernel("gaussian"), FFTKDE().kernel
    yield case.row("A kernel's values", partial(ours, x), "KDEpy", partial(theirs, x), 1e-4)
