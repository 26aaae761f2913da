import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

import evidens as ev

POINTS = np.linspace(-2, 2, 9)
H = 0.25
SMOOTHED = norm.pdf(POINTS, scale=np.hypot(1, H))


def chain(rng, size):
    return lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=size + 200))[200:]


def independent(rng):
    return rng.normal(size=500), {}


def importance_weighted(rng):
    data = 1.8 * rng.normal(size=1000) + 0.5
    return data, {"log_weights": norm.logpdf(data) - norm.logpdf(data, 0.5, 1.8)}


def autocorrelated(rng):
    return chain(rng, 5000), {"effective_size": "autocorrelation"}


def counted(rng):
    values, counts = np.unique(np.round(rng.normal(size=3000), 2), return_counts=True)
    return values, {"weights": counts, "effective_size": 3000}


def coverage(bands, truth):
    return np.mean([(band.lower <= truth) & (truth <= band.upper) for band in bands])


@pytest.mark.parametrize("draw", [independent, importance_weighted, autocorrelated, counted])
def test_bands_cover_the_smoothed_density(draw, rng):
    # The standard error of the coverage is about 0.8 points.
    samples = (draw(rng) for _ in range(200))
    bands = [ev.KDE(data, bandwidth=H, **options).band(POINTS) for data, options in samples]
    assert 0.92 <= coverage(bands, SMOOTHED) <= 0.98


def test_weights_bounds_and_autocorrelation_together(rng):
    def fit(size):
        data = abs(chain(rng, size))
        options = {
            "weights": np.exp(-data),
            "bounds": (0, None),
            "effective_size": "autocorrelation",
        }
        return ev.KDE(data, bandwidth=H, **options)

    points = np.linspace(0, 2, 9)
    truth = fit(600_000).pdf(points)
    assert 0.91 <= coverage([fit(4000).band(points) for _ in range(80)], truth) <= 0.99


@pytest.mark.parametrize("stated", [None, 499.0])
def test_resampling_agrees_with_the_formula_away_from_a_bound(backend, stated, z):
    options = {"bandwidth": H, "effective_size": stated}
    plain = ev.KDE(z, **options).band(POINTS)
    resampled = ev.KDE(z, bounds=(-50, None), boundary="reflect", **options).band(POINTS)
    ratios = (resampled.upper - resampled.lower) / (plain.upper - plain.lower)
    np.testing.assert_allclose(ratios, 1, atol=0.3)  # 64 resamples: a standard error of 9%


def test_a_band_is_open_above_where_there_is_no_data(z):
    band = ev.KDE(z, bandwidth=H, kernel="epanechnikov").band([9.0])
    assert band.lower[0] == band.values[0] == 0 < band.upper[0]


def test_autocorrelation_shrinks_the_effective_size(rng):
    kde = ev.KDE(chain(rng, 200_000), bandwidth=H, effective_size="autocorrelation")
    assert kde.effective_size == pytest.approx(200_000 / 39, rel=0.2)
