"""The chosen bandwidths against the best ones, where the density is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

import evidens as ev


def typical(draw, count=9, **options):
    return np.median([ev.select_bandwidth(draw(), **options) for _ in range(count)])


@pytest.mark.parametrize("number", range(1, 16))
@pytest.mark.parametrize("size", [2000, 200_000])
def test_auto_is_near_the_best_bandwidth(number, size, rng):
    mixture = ev.theory.marron_wand(number)
    h = typical(lambda: mixture.sample(size, rng), 5 if size < 5000 else 1)
    assert mixture.mise(h, size) < 1.15 * mixture.mise(mixture.optimal_bandwidth(size), size)


@pytest.mark.parametrize("method", ["auto", "sj", "isj", "lscv"])
def test_each_boundary_gets_its_own_bandwidth(method, rng):
    x = rng.exponential(size=50_000)
    jump, kink, smooth = (
        ev.select_bandwidth(x, method, **options)
        for options in ({}, {"bounds": (0, None), "boundary": "reflect"}, {"bounds": (0, None)})
    )
    assert 2 * jump < kink < smooth / 1.3
    assert smooth == pytest.approx(ev.theory.optimal_bandwidth(len(x), 0.5), rel=0.3)


@pytest.mark.parametrize("method", ["auto", "isj", "lscv", "likelihood"])
@pytest.mark.parametrize("size", [400, 55_000])
def test_where_a_period_is_cut_does_not_matter(method, size, rng):
    z, options = rng.standard_normal(size), {"bounds": (0, 12), "boundary": "periodic"}
    whole = ev.select_bandwidth(z + 6, method, **options)
    assert ev.select_bandwidth(z % 12, method, **options) == pytest.approx(whole, rel=0.05)


def autoregression(size, coefficient, rng):
    noise = rng.standard_normal(size + 2000) * np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], noise)[2000:]


@pytest.mark.parametrize("method", ["auto", "sj", "isj", "lscv"])
@pytest.mark.parametrize(("size", "coefficient"), [(900, 0.9), (20_000, 0.95), (5000, 0.995)])
def test_a_chain_gets_the_bandwidth_that_suits_its_correlation(method, size, coefficient, rng):
    h = np.geomspace(0.05, 1.5, 100)
    lags = np.arange(size)[:, None]
    overlap = (4 * np.pi * (h**2 + 1 - coefficient**lags)) ** -0.5
    squared = (np.where(lags, 2, 1) * (size - lags) * overlap).sum(axis=0) / size**2
    mise = squared - 2 / np.sqrt(2 * np.pi * (2 + h**2)) + 1 / np.sqrt(4 * np.pi)
    options = {"method": method, "effective_size": "autocorrelation"}
    found = typical(lambda: autoregression(size, coefficient, rng), **options)
    assert np.interp(found, h, mise) < 1.15 * mise.min()


def metropolis(density, size, step, rng):
    x, proposals = np.zeros(size), step * rng.standard_normal(size)
    for i, threshold in enumerate(rng.random(size - 1)):
        there = x[i] + proposals[i]
        x[i + 1] = there if threshold * density(x[i]) < density(there) else x[i]
    return x


@pytest.mark.parametrize("method", ["auto", "isj", "lscv", "likelihood"])
@pytest.mark.parametrize("effective_size", [None, "autocorrelation"])
def test_metropolis_output_is_neither_a_comb_nor_blurred(method, effective_size, rng):
    x = metropolis(lambda at: np.exp(-at * at / 2), 4000, 4, rng)
    h = ev.select_bandwidth(x, method, effective_size=effective_size)
    assert h == pytest.approx(1.06 * len(np.unique(x)) ** -0.2, rel=0.4)


@pytest.mark.parametrize("coefficient", [0, 0.5, 0.99])
def test_a_long_chain_has_the_size_that_its_correlation_implies(coefficient, rng):
    x = autoregression(300_001, coefficient, rng)
    size = ev.KDE(x, bandwidth=1, effective_size="autocorrelation").effective_size
    # Three standard errors, at the highest correlation.
    assert size == pytest.approx(len(x) * (1 - coefficient) / (1 + coefficient), rel=0.25)


@pytest.mark.parametrize("scale", [37, 61, 100])
def test_fine_rounding_of_a_large_sample_leaves_the_bandwidth(scale, rng):
    data = scale * rng.normal(size=1_000_000)
    expected = ev.select_bandwidth(data)
    assert ev.select_bandwidth(np.round(data)) == pytest.approx(expected, rel=0.01)
