"""The calls that use draws, fits and likelihoods, against the programs that a user would write."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import optimize, special, stats

import evidens as ev

from .. import sweep
from ..evidence_problems import logistic, pima
from ..harness import Row, race

PRIOR, POSTERIOR = stats.norm(0, 3), stats.norm(1, 0.5)
GRID = np.linspace(0, 2, 200)


def log_skewed(x: np.ndarray) -> np.ndarray:
    """Normalised, and cheap enough to leave the timing to the method: logs of Gamma(8) values."""
    return (8 * x - np.exp(x)).sum(axis=1) - x.shape[1] * special.gammaln(8)


def skewed_chains(draws: int, dim: int) -> np.ndarray:
    return np.log(np.random.default_rng(dim).gamma(8, size=(4, draws // 4, dim)))


def our_bridge(chains: np.ndarray) -> tuple[float, float]:
    fit = ev.bridge_evidence(chains, log_skewed, vectorized=True, rng=0)
    return fit.log_evidence, fit.error


def plain_bridge(chains: np.ndarray) -> tuple[float, float]:
    """Meng and Wong's iteration with one Gaussian, and an error that allows for autocorrelation."""
    first, second = (half.reshape(-1, chains.shape[2]) for half in np.array_split(chains, 2, 1))
    normal = stats.multivariate_normal(first.mean(axis=0), np.cov(first.T))
    fresh = normal.rvs(len(second), random_state=0).reshape(second.shape)
    logs = [log_skewed(x) - normal.logpdf(x) for x in (second, fresh)]
    centre, ratio, before = np.median(logs[0]), 1.0, 0.0
    at_draws, at_fresh = (np.exp(values - centre) for values in logs)
    while abs(ratio - before) > 1e-6 * ratio:
        above, below = at_fresh / (at_fresh + ratio), 1 / (at_draws + ratio)
        before, ratio = ratio, above.mean() / below.mean()
    power = np.abs(np.fft.rfft(below - below.mean(), 2 * below.size)) ** 2
    covariance = np.fft.irfft(power)[: below.size]
    time = 2 * covariance[: np.argmax(covariance < 0)].sum() / covariance[0] - 1
    variance = above.var() / above.mean() ** 2 + time * below.var() / below.mean() ** 2
    return centre + np.log(ratio), np.sqrt(variance / below.size)


def bridge_row(draws: int, dim: int) -> Row:
    chains = skewed_chains(draws, dim)
    (ours, our_error), (theirs, their_error) = our_bridge(chains), plain_bridge(chains)
    assert abs(ours) < 4 * our_error
    assert abs(theirs) < 4 * their_error
    return race(
        f"`bridge_evidence`, {draws:,} draws of {dim}",
        partial(our_bridge, chains),
        {"SciPy, one Gaussian": partial(plain_bridge, chains)},
        note=f"errors {our_error:.1g} and {their_error:.1g}",
    )


def bridge_rows() -> Iterator[Row]:
    yield bridge_row(2000, 3)
    yield sweep.worst(bridge_row(*size) for size in ((20_000, 10), (8000, 50), (20_000, 200)))
    yield sweep.worst(bridge_row(*size) for size in ((100_000, 2), (100_000, 20), (10**6, 5)))

    def work_at(draws: int) -> sweep.Work:
        return partial(our_bridge, skewed_chains(draws, 5))

    yield sweep.growth("`bridge_evidence`", work_at, range(3, 7))
    yield sweep.memory_growth("`bridge_evidence`", work_at, 6)
    yield sweep.two_threads("`bridge_evidence`, 1,000 draws", work_at(1000), large=False)
    like, large = logistic(20_000, 10)
    draws = ev.sample_pcn(like, large, rng=0, draws=500).draws

    def large_work() -> float:
        return ev.bridge_evidence(
            draws, lambda x: like(x) - (x**2).sum(axis=1) / 2, vectorized=True, rng=0
        ).log_evidence

    yield sweep.two_threads("`bridge_evidence`, built-in likelihood of 20,000 rows", large_work)


def posterior_draws(size: int, seed: int = 0) -> np.ndarray:
    return POSTERIOR.rvs(size, random_state=seed)


def our_ratio(draws: np.ndarray) -> float:
    return ev.savage_dickey(draws, PRIOR, 0).log_value


def scipy_ratio(draws: np.ndarray) -> float:
    return np.log(stats.gaussian_kde(draws)(0)[0]) - PRIOR.logpdf(0)


def our_curve(draws: np.ndarray, **options) -> np.ndarray:
    return ev.likelihood_from_posterior(draws, PRIOR, **options).log_likelihood(GRID)


def scipy_curve(draws: np.ndarray) -> np.ndarray:
    return np.log(stats.gaussian_kde(draws)(GRID)) - PRIOR.logpdf(GRID)


def binned_density(draws: np.ndarray, points: np.ndarray, weights=None) -> np.ndarray:
    from KDEpy import FFTKDE

    width = 0.9 * draws.std() * draws.size**-0.2
    return np.interp(points, *FFTKDE(bw=width).fit(draws, weights).evaluate(1024), 0, 0)


def kdepy_curve(draws: np.ndarray, points: np.ndarray = GRID) -> np.ndarray:
    return np.log(binned_density(draws, points)) - PRIOR.logpdf(points)


def ratio_rows() -> Iterator[Row]:
    exact = POSTERIOR.logpdf(GRID) - PRIOR.logpdf(GRID)
    note = "the peers give no error and take the draws as independent"
    for size in (4000, 10**6):
        draws = posterior_draws(size)
        peers = {"SciPy": partial(scipy_ratio, draws), "KDEpy": partial(kdepy_curve, draws, 0)}
        assert all(abs(f() - exact[0]) < 0.3 for f in (partial(our_ratio, draws), *peers.values()))
        yield race(f"`savage_dickey`, n = {size:,}", partial(our_ratio, draws), peers, note=note)
        peers = {"KDEpy": partial(kdepy_curve, draws)}
        peers |= {"SciPy": partial(scipy_curve, draws)} if size < 10**5 else {}
        for call in (partial(our_curve, draws), *peers.values()):
            assert np.abs(call() - exact).max() < 0.3
        work = f"`likelihood_from_posterior` at 200 points, n = {size:,}"
        yield race(work, partial(our_curve, draws), peers, note=note)
    samples = [posterior_draws(4000, seed) for seed in range(40)]
    ours, theirs = (
        float(np.sqrt(np.mean([(call(draws) - exact) ** 2 for draws in samples])))
        for call in (our_curve, scipy_curve)
    )
    yield Row("`likelihood_from_posterior`, error, n = 4,000", ours, "SciPy", theirs, "", 1)


def ratio_sweeps() -> Iterator[Row]:
    def everything(draws: np.ndarray, method: str = "spline", **options) -> list[float]:
        prior = stats.cauchy(draws[0], 100)
        curve = ev.likelihood_from_posterior(draws, prior, method=method, **options)
        return [curve.log_likelihood(top := curve.maximum()), curve.error(top)]

    name, shapes = "`likelihood_from_posterior` and its methods", sweep.data_shapes(100_000)
    shapes["sorted"][1]["effective_size"] = 100_000
    yield sweep.slowest_shape(f"{name}, n = 1e5", everything, shapes)

    def work_at(size: int, method: str = "spline") -> sweep.Work:
        return partial(everything, posterior_draws(size), method)

    yield sweep.worst(
        sweep.growth(f"{name}, {method}", partial(work_at, method=method), range(3, 8))
        for method in ("spline", "histogram", "kde")
    )
    yield sweep.memory_growth(name, work_at, 6)
    yield sweep.two_threads(f"{name}, n = 1e7", work_at(10**7))
    yield sweep.two_threads(f"{name}, n = 1e3", work_at(1000), large=False)


def plain_combination(fits: list[ev.Evidence]) -> float:
    points, step = np.linspace(-6, 8, 1000, retstep=True)
    ratios = [binned_density(f.samples[:, 0], points, f.weights) / PRIOR.pdf(points) for f in fits]
    return sum(f.log_evidence for f in fits) + np.log(np.prod(ratios, 0) @ PRIOR.pdf(points) * step)


def combination_row(values: np.ndarray) -> Row:
    prior = ev.GaussianPrior([0, 0], std=[3, 0.6])
    likes = (ev.likelihoods.LinearGaussian([[1, 1]], [value], 0.8) for value in values)
    fits = [ev.estimate_evidence(like, prior, rng=seed) for seed, like in enumerate(likes)]
    truth, joint = ev.models.NormalMean(0, 3, 1).log_evidence(values), ev.combine_experiments(fits)
    ours, theirs = abs(joint.log_evidence - truth), abs(plain_combination(fits) - truth)
    assert ours < 4 * joint.error
    return race(
        f"`combine_experiments`, {len(fits)} fits",
        partial(ev.combine_experiments, fits),
        {"KDEpy": partial(plain_combination, fits)},
        note=f"off by {ours:.1g} and {theirs:.1g}; the peer gives no error or posterior",
    )


def comparison_rows() -> Iterator[Row]:
    def plain_factor() -> tuple[float, float]:
        return np.exp(-257.2 + 259.9), np.hypot(0.01, 0.02)

    assert np.isclose(ev.bayes_factor(-257.2, -259.9).value, plain_factor()[0])
    ours = partial(ev.bayes_factor, -257.2, -259.9)
    yield race("`bayes_factor`", ours, {"NumPy, unchecked": plain_factor})
    for count in (3, 100_000):
        scores = np.random.default_rng(0).normal(-300, 5, count)
        ours, peer = partial(ev.model_probabilities, scores), partial(special.softmax, scores)
        assert np.allclose(ours(), peer())
        yield race(f"`model_probabilities`, {count:,} models", ours, {"SciPy's softmax": peer})


def scipy_profile(like: Callable, points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Each search starts from the last answer, and from the last inverse Hessian too."""
    heights, rest, inverse = [], start[1:], np.eye(start.size - 1)
    for value in points:
        result = optimize.minimize(
            lambda x, value=value: -like(np.concatenate([[value], x])),
            rest,
            options={"gtol": 1e-3, "hess_inv0": inverse},
        )
        rest, inverse = result.x, (result.hess_inv + result.hess_inv.T) / 2
        heights.append(-result.fun)
    return np.array(heights)


def minuit_profile(like: Callable, points: np.ndarray, start: np.ndarray) -> np.ndarray:
    from iminuit import Minuit

    minuit = Minuit(lambda x: -like(x), start)
    minuit.errordef = Minuit.LIKELIHOOD
    return -minuit.migrad().mnprofile(0, grid=points)[1]


def profile_row(name: str, design: np.ndarray, outcomes: np.ndarray, built_in: bool) -> Row:
    signed = design * (1 - 2 * outcomes[:, None])

    def like(x: np.ndarray) -> float:
        return -np.log1p(np.exp(signed @ x)).sum()

    points, start = np.linspace(-1.4, -0.6, 21), np.zeros(design.shape[1])
    our_like = ev.likelihoods.Logistic(design, outcomes) if built_in else like

    def ours() -> np.ndarray:
        return ev.profile_likelihood(our_like, 0, points, initial=start).log_likelihood

    peers = {
        "SciPy's BFGS": partial(scipy_profile, like, points, start),
        "iminuit": partial(minuit_profile, like, points, start),
    }
    for peer in peers.values():
        assert (np.abs(ours() - peer() - 5e-3) < 5e-3 + 1e-6).all()
    kind = "built-in likelihood" if built_in else "the same Python callable"
    return race(f"`profile_likelihood`, {name}, {kind}", ours, peers)


def profile_rows() -> Iterator[Row]:
    rng = np.random.default_rng(2)
    wide = np.c_[np.ones(500), rng.standard_normal((500, 29))], 1.0 * (rng.random(500) < 0.27)
    problems = {"Pima": pima()[:2], "30 parameters": wide}
    for built_in in (True, False):
        yield sweep.worst(profile_row(name, *data, built_in) for name, data in problems.items())
    like = logistic(20_000, 10)[0]

    def work() -> tuple[float, float]:
        points = np.linspace(-0.1, 0.1, 21)
        return ev.profile_likelihood(like, 0, points, initial=np.zeros(10)).interval()

    yield sweep.two_threads("`profile_likelihood`, built-in likelihood of 20,000 rows", work)


def rows() -> Iterator[Row]:
    yield from bridge_rows()
    yield from ratio_rows()
    yield from ratio_sweeps()
    yield sweep.worst(combination_row(np.array(v)) for v in ([-1, 3], np.linspace(0, 2, 20)))
    yield from comparison_rows()
    yield from profile_rows()
