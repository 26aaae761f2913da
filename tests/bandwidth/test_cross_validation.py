import numpy as np
import pytest

import evidens as ev
from evidens.kde.kernels import KERNEL_NAMES

KERNELS = [*KERNEL_NAMES, *(ev.kernel(name, 4) for name in ("gaussian", "epanechnikov", "uniform"))]


def excess_over_a_search(x, count=40, **options):
    """How far the selected score is above the best on grids from very wide to very fine."""
    h = ev.select_bandwidth(x, "lscv", **options)
    widths = np.log([100, 1.5, 1.02, 1.0005])
    grid = h * np.exp(np.outer(widths, np.linspace(-1, 1, count))).ravel()
    scores = ev.cv_score(x, np.r_[h, grid], **options)
    return (scores[0] - scores.min()) / abs(scores.min())


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_lscv_is_the_global_minimum_of_the_exact_score(kernel, rng):
    for size, number in [(2, 1), (7, 4), (40, 10), (300, 14), (1200, 1)]:
        x = ev.theory.marron_wand(number).sample(size, rng)
        for weights in (None, rng.random(size) ** 4 + 1e-3):
            assert excess_over_a_search(x, kernel=kernel, weights=weights) < 1e-9


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "uniform"])
def test_lscv_finds_a_minimum_far_from_the_usual_scale(kernel, isa, rng):
    z = rng.standard_normal(150)
    nearly_doubled = np.r_[z, z + 1e-7 * rng.standard_normal(150)]
    assert ev.select_bandwidth(nearly_doubled, "lscv", kernel=kernel) < 1e-6
    for x in (nearly_doubled, np.arange(60.0), np.r_[z, 1e12], z + 1e6 * (z > 0)):
        assert excess_over_a_search(x, 20, kernel=kernel) < 1e-7


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_lscv_on_cells_is_as_good_as_exact(kernel, rng):
    assert excess_over_a_search(rng.standard_t(3, 60_000), 8, kernel=kernel) < 1e-7


def test_lscv_on_cells_sees_a_peak_in_the_tails_and_an_infinite_one(rng):
    z, y = rng.standard_normal((2, 60_000))
    assert excess_over_a_search(np.r_[z / y, 40 + z[:200] / 1000], 4) < 1e-7
    found = ev.KDE(x := np.exp(3 * z), bandwidth="lscv").selection
    assert excess_over_a_search(x, 4) < 1e-7
    np.testing.assert_allclose(found.scores[::30], ev.cv_score(x, found.bandwidths[::30]), 0.02)


def test_lscv_is_near_the_minimum_that_r_finds(outside_values, read_table, backend):
    entry = outside_values["kde_1d"]["galaxies.velocity"]
    x = read_table(entry["file"])[entry["column"]]
    assert ev.select_bandwidth(x, "lscv") == pytest.approx(entry["ucv"], rel=0.02)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_likelihood_minimises_its_stated_criterion(kernel, backend, rng):
    x = rng.standard_t(3, 120)
    lower, median, upper = np.quantile(x, [0.25, 0.5, 0.75])
    scale = (upper - lower) / 2
    cushion = scale / np.pi / (scale**2 + (x - median) ** 2) / len(x)

    def score(h):
        terms = ev.kernel(kernel)((x[:, None] - x) / h) * (1 - np.eye(len(x)))
        return -np.log(terms.sum(axis=1) / (len(x) - 1) / h + cushion).mean()

    best = min(map(score, np.geomspace(0.1, 5, 150)))
    assert score(ev.select_bandwidth(x, "likelihood", kernel=kernel)) < best + 1e-5


def test_one_isolated_point_does_not_decide_the_likelihood():
    samples = (np.random.default_rng(seed).standard_t(3, 2000) for seed in range(5))
    found = [ev.select_bandwidth(x, "likelihood", kernel="epanechnikov") for x in samples]
    assert min(found) > 0.5
    assert max(found) < 1.2
