"""Hard inputs, limits, threads and memory, through the methods of a fit and the criteria."""

import multiprocessing
from functools import partial

import numpy as np
import pytest

import evidens as ev

SHARES = np.linspace(0.003, 0.997, 40)
AWKWARD = {
    "outlier": lambda z, u: (np.append(z, 1e12), {}),
    "lognormal": lambda z, u: (np.exp(3 * z), {}),
    "Cauchy": lambda z, u: (np.tan(np.pi * u), {}),
    "huge": lambda z, u: (z * 1e300, {}),
    "tiny": lambda z, u: (z * 1e-300, {}),
    "nanoseconds": lambda z, u: ((z * 1e12).astype("i8") + 17 * 10**17, {}),
    "constant": lambda z, u: (np.full(50, 0.1), {"bandwidth": 0.3}),
    "mostly zero": lambda z, u: (np.where(u < 0.8, 0, np.exp(z)), {}),
    "rounded": lambda z, u: (np.round(2 * z), {}),
    "far modes": lambda z, u: (z + 100 * (u < 0.5), {}),
    "flat": lambda z, u: (np.arange(300), {"bandwidth": 3}),
    "extreme weights": lambda z, u: (z, {"log_weights": 30 * z - 1e4, "bandwidth": 0.2}),
}


@pytest.mark.parametrize("variant", ["gaussian", "epanechnikov", "uniform", "bounded"])
@pytest.mark.parametrize("kind", AWKWARD)
def test_methods_agree_on_awkward_data(kind, variant, z, u):
    data, options = AWKWARD[kind](z, u)
    options |= (
        {"bounds": (float(data.min()), None)} if variant == "bounded" else {"kernel": variant}
    )
    kde = ev.KDE(data, **options)
    points = kde.ppf(SHARES)
    np.testing.assert_allclose([kde.cdf(points), 1 - kde.sf(points)], [SHARES] * 2, atol=1e-8)
    heights = kde.pdf(points) * kde.bandwidth
    np.testing.assert_allclose(np.exp(kde.logpdf(points)) * kde.bandwidth, heights, atol=1e-9)
    assert kde.pdf(kde.mode()) * kde.bandwidth >= heights.max() * (1 - 1e-8)
    assert kde.probability(*np.transpose(kde.hdi(0.9))).sum() == pytest.approx(0.9, abs=1e-5)
    assert np.isfinite([kde.mean(), kde.std(), kde.kurtosis(), *kde.sample(9, rng=0)]).all()
    assert (kde.loo_logpdf() < np.inf).all()


def results(data, scale=1.0, shift=0.0, **options):
    """Many results of one fit, in the units that the data had before `scale` and `shift`."""
    kde = ev.KDE(data * scale + shift, bandwidth=0.3 * scale, **options)
    points = np.linspace(-4, 4, 50) * scale + shift
    places = np.array([*kde.ppf(SHARES), *kde.modes(), *np.ravel(kde.hdi(0.5)), kde.mean()])
    unitless = kde.cdf(points), kde.logpdf(points) + np.log(scale), kde.band(points).upper * scale
    return np.concatenate([(places - shift) / scale, *unitless])


@pytest.mark.parametrize("seed", range(4))
def test_moving_shuffling_and_repeating_rows_change_nothing(seed):
    rng = np.random.default_rng(seed)
    data, scale = rng.standard_t(4, rng.integers(5, 3000)), 10 ** rng.uniform(-99, 99)
    counts = rng.integers(1, 4, len(data))
    repeated = rng.permutation(np.repeat(data, counts))
    np.testing.assert_allclose(
        results(repeated, scale, scale * rng.normal(0, 100), effective_size=4),
        results(data, weights=counts, effective_size=4),
        atol=1e-7,
    )


@pytest.mark.parametrize("criterion", ["lscv", "likelihood"])
def test_scores_transform_with_the_data_and_ignore_the_scale_of_weights(criterion, z, u):
    plain = ev.cv_score(z, 0.3, criterion=criterion, weights=u)
    for scale in (1e-300, 1e300):
        data, weights = np.append(z, 1e5) * scale, np.append(u, 0) * scale
        score = ev.cv_score(data, 0.3 * scale, criterion=criterion, weights=weights)
        assert (score * scale if criterion == "lscv" else score - np.log(scale)) == pytest.approx(
            plain
        )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*fork:RuntimeWarning")
def test_threads_and_forks_give_the_same_results(rng):
    data = rng.normal(size=70_000)
    with ev.config(threads=3):
        expected = results(data)
    with multiprocessing.get_context("fork").Pool(1) as pool, ev.config(threads=1):
        found = pool.apply_async(results, [data]).get(120), results(data)
    np.testing.assert_allclose(found, [expected] * 2, atol=1e-9)


@pytest.mark.filterwarnings("ignore")
def test_arrays_edited_during_calls_corrupt_nothing(isa, rng, race):
    clean = np.sort(rng.normal(size=40_000))
    data = clean.copy()
    variants = {}, {"kernel": "epanechnikov"}, {"bounds": (-9, 9)}
    fits = [ev.KDE(clean[::40], bandwidth=0.2, **options) for options in variants]
    calls = [getattr(kde, name) for kde in fits for name in ("pdf", "logpdf", "cdf")]
    calls += [lambda x: ev.cv_score(x, 0.2), lambda x: ev.KDE(x, bandwidth=0.2).logpdf(0.0)]
    expected = [call(clean) for call in calls]

    def vandalise(done):
        while not done.wait(2e-4):
            data[::7] = rng.choice([np.nan, np.inf, -1e300, 3.0])
            data[:] = clean

    race(vandalise, [partial(call, data) for call in calls] * 2)
    for call, before in zip(calls, expected, strict=True):
        np.testing.assert_array_equal(call(data), before)
