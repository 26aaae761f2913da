"""`evidens.scipy.gaussian_kde` gives SciPy's numbers."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from evidens.scipy import gaussian_kde

ATTRIBUTES = ["dataset", "d", "n", "neff", "weights", "factor", "covariance", "inv_cov", "cho_cov"]


def both(rng, d, method=None, weighted=False, n=300):
    data = rng.normal(size=(d, d)) @ rng.normal(size=(d, n)) + 5
    weights = np.r_[rng.uniform(size=n - 1), 0] if weighted else None
    return gaussian_kde(data, method, weights), stats.gaussian_kde(data, method, weights)


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", [None, "silverman", 0.3, lambda kde: kde.neff**-0.3])
def test_attributes_and_densities_into_the_tails(rng, backend, d, weighted, method):
    ours, theirs = both(rng, d, method, weighted)
    for name in [*ATTRIBUTES, "log_det"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9, atol=1e-14)
    points = 5 + (theirs.resample(80, seed=1) - 5) * np.linspace(0.2, 6, 80)
    for name in ("evaluate", "pdf", "__call__", "logpdf"):
        expected = getattr(theirs, name)(points)
        assert_allclose(getattr(ours, name)(points), expected, rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("d", [1, 3])
def test_integrals_draws_and_marginals(rng, d):
    (ours, theirs), (_, other) = both(rng, d, weighted=True, n=30), both(rng, d, n=40)
    assert_allclose(ours.integrate_kde(other), theirs.integrate_kde(other), rtol=1e-8)
    assert_allclose(other.integrate_kde(ours), theirs.integrate_kde(other), rtol=1e-8)
    normal = np.full(d, 5), np.eye(d)
    assert_allclose(ours.integrate_gaussian(*normal), theirs.integrate_gaussian(*normal))
    assert_allclose(ours.resample(7, seed=3), theirs.resample(7, seed=3))
    box = np.full(d, 4), np.full(d, 6)
    assert_allclose(ours.integrate_box(*box, 500), theirs.integrate_box(*box, 500), atol=1e-3)
    first, second = ours.marginal(-1), theirs.marginal(-1)
    assert type(first) is gaussian_kde
    assert_allclose(first([4, 5, 6]), second([4, 5, 6]))
    assert_allclose(first.integrate_box_1d(4, np.inf), second.integrate_box_1d(4, np.inf))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_one_seed_gives_scipys_draws(rng, seed, weighted):
    for d, n in ((1, 200_003), (4, 50)):
        ours, theirs = both(rng, d, weighted=weighted, n=n)
        expected = theirs.resample(n, seed(2))
        assert_allclose(ours.resample(n, seed(2)), expected, atol=1e-9, strict=True)


@pytest.mark.parametrize("correlation", [0, -0.8, 0.999])
def test_boxes_with_open_sides_and_rows_on_their_edges(rng, correlation):
    data = np.round(rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 40), 1)
    ours, theirs = (kind(data.T) for kind in (gaussian_kde, stats.gaussian_kde))
    for low, high in ((data[0], data[0] + 1), ([-np.inf, 0], [0.5, np.inf]), (-np.inf, [9, 0])):
        assert_allclose(ours.integrate_box(low, high), theirs.integrate_box(low, high), atol=1e-5)
    assert ours.integrate_box([-np.inf] * 2, [np.inf] * 2) == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize(("low", "high"), [(4, 6), ([5, -np.inf, 3], np.inf), (12, 13)])
def test_boxes_in_three_dimensions_near_and_far(rng, low, high):
    ours, theirs = both(rng, 3, n=12)
    expected = theirs.integrate_box(np.broadcast_to(low, 3), np.full(3, high), rng=0)
    assert ours.integrate_box(low, high) == pytest.approx(expected, abs=min(1e-5, expected / 10))


@pytest.mark.parametrize("ends", [(-np.inf, 5), (4.9, 5.2), (6, 4), (5, 5), (np.array([4]), 9)])
def test_probabilities_of_many_rows(rng, ends):
    ours, theirs = both(rng, 1, n=12_000)
    expected = theirs.integrate_box_1d(*ends)
    assert_allclose(ours.integrate_box_1d(*ends), expected, atol=1e-10, strict=True)
    assert_allclose(ours.integrate_box(*ends), expected, atol=1e-10)


def test_python_threads_may_share_a_fit(rng):
    ours, theirs = both(rng, 1, n=3000)
    points = [np.linspace(3, 7, count) for count in (2, 50) * 6]
    with ThreadPoolExecutor(4) as pool:
        for at, found in zip(points, pool.map(ours.logpdf, points), strict=True):
            assert_allclose(found, theirs.logpdf(at), rtol=1e-8)


@pytest.mark.parametrize(("d", "points"), [(1, 5), (1, [[4, 5]]), (1, []), (2, [5, 6])])
def test_points_take_scipys_shapes(rng, d, points):
    ours, theirs = both(rng, d)
    assert_allclose(ours(points), theirs(points), rtol=1e-8, strict=True)


def test_changing_the_bandwidth_changes_the_density(rng):
    def by_factor(kde):
        kde.covariance_factor = lambda: 0.05
        kde._compute_covariance()

    pair = both(rng, 1)
    for change in (
        lambda k: k.set_bandwidth(k.factor / 3),
        by_factor,
        lambda k: k.set_bandwidth("scott"),
    ):
        for kde in pair:
            kde([5])
            change(kde)
        assert_allclose(pair[0]([4, 5]), pair[1]([4, 5]), rtol=1e-8)


@pytest.mark.parametrize("base", [gaussian_kde, stats.gaussian_kde])
def test_subclass_habits(rng, base):
    class Narrow(base):
        def covariance_factor(self):
            return 0.1

    class Fixed(base):
        def __init__(self, dataset):
            self.dataset = np.atleast_2d(dataset)
            self.d, self.n = self.dataset.shape
            self._compute_covariance()

        def _compute_covariance(self):
            self.cho_cov = np.array([[0.1 * self.dataset.std(ddof=1)]])
            self.covariance = self.cho_cov**2

    data = rng.normal(size=50)
    for kind in (Narrow, Fixed):
        assert_allclose(kind(data)([0, 1]), stats.gaussian_kde(data, 0.1)([0, 1]), rtol=1e-8)


def test_a_fit_is_its_own_and_pickles(rng):
    data, weights = rng.normal(size=50), rng.uniform(size=50)
    expected = stats.gaussian_kde(data, weights=weights)(0)
    kde = gaussian_kde(data, weights=weights)
    data[:], weights[:9] = 0, 0
    assert_allclose(kde(0), expected)
    assert_array_equal(pickle.loads(pickle.dumps(kde))(0), kde(0))
    assert_allclose(kde.kde.cdf(0.3), kde.integrate_box_1d(-np.inf, 0.3))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_covariance_of_many_rows(rng, weighted):
    ours, theirs = both(rng, 2, weighted=weighted, n=20_001)
    assert_allclose(ours.covariance, theirs.covariance, rtol=1e-11)


def test_extreme_weights_and_offsets(rng):
    z, u = rng.normal(size=500), rng.uniform(size=500)
    expected = stats.gaussian_kde(z, weights=u)([0, 1])
    for scale in (1e-300, 1e308):
        assert_allclose(gaussian_kde(z, weights=u * scale)([0, 1]), expected, rtol=1e-8)
    assert_allclose(gaussian_kde(z + 1e9, weights=u)([1e9, 1e9 + 1]), expected, rtol=1e-6)


def test_data_without_spread_is_refused(rng):
    z = rng.normal(size=500)
    for data in (np.full(50, 0.1), [z, 2 * z + 1], [z, np.full(500, 0.1)], z * 1e300):
        with pytest.raises(np.linalg.LinAlgError, match="no spread"):
            gaussian_kde(data)
    with pytest.raises(np.linalg.LinAlgError):
        gaussian_kde([1, 2, 3], weights=[0, 1, 0])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gaussian_kde([1]), "multiple elements"),
        (lambda: gaussian_kde(np.eye(9, 2)), "transpose"),
        (lambda: gaussian_kde([1, 2, np.nan]), "NaN"),
        (lambda: gaussian_kde(np.ma.masked_equal([1, 2, 3], 3)), "masked"),
        (lambda: gaussian_kde([1, 2], weights=[1, -1]), "negative"),
        (lambda: gaussian_kde([1, 2], -0.5), "bw_method"),
        (lambda: gaussian_kde([1, 2], "wide"), "bw_method"),
        (lambda: gaussian_kde([1, 2])([[1], [2]]), "dimension 1"),
        (lambda: gaussian_kde([1, 2]).integrate_gaussian([0, 0], np.eye(2)), "dimension 1"),
        (lambda: gaussian_kde([1, 2]).integrate_gaussian(0, -9), "positive"),
        (lambda: gaussian_kde([1, 2]).marginal([0, -1]), "unique"),
        (lambda: gaussian_kde([1, 2]).marginal(1), "dimensions"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
