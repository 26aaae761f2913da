import math

import numpy as np
import pytest
from scipy import stats

import evidens as ev


def test_profile_of_a_regression_with_wildly_unequal_scales(rng, backend):
    design = (rng.standard_normal((30, 3)) + 3) * [1, 1e6, 1e-6]
    y = design @ [2, 1e-6, 1e6] + rng.standard_normal(30)
    like, points = ev.likelihoods.LinearGaussian(design, y, 1.0), np.array([2.5, 1, 2, 3, 1.5])
    profile = ev.profile_likelihood(like, 0, points, initial=np.zeros(3))
    scaled = design[:, 1:] * [1e-6, 1e6]
    rest = np.linalg.lstsq(scaled, y[:, None] - design[:, :1] * points)[0].T * [1e-6, 1e6]
    assert profile.log_likelihood == pytest.approx(like(np.c_[points, rest]), abs=1e-6)
    assert profile.parameters == pytest.approx(np.c_[points, rest], rel=1e-3)


@pytest.mark.parametrize("bounds", [None, [(None, None), (1e-9, None)]])
def test_profile_of_a_normal_mean_and_its_interval(bounds, rng):
    values, points = rng.normal(1, 0.02, 12), np.linspace(0.97, 1.03, 31)

    def like(x):
        return (
            -12 * math.log(x[1]) - ((values - x[0]) ** 2).sum() / x[1] ** 2 / 2
            if x[1] > 0
            else -np.inf
        )

    profile = ev.profile_likelihood(like, 0, points, initial=[0, 5], bounds=bounds)
    variances = values.var() + (points - values.mean()) ** 2
    assert profile.log_likelihood == pytest.approx(-6 * np.log(variances) - 6, abs=1e-6)
    assert profile.maximum() == pytest.approx(values.mean(), abs=0.001)
    half = values.std() * math.sqrt(math.expm1(stats.chi2(1).ppf(0.95) / 12))
    assert profile.interval() == pytest.approx(values.mean() + np.array([-half, half]), abs=2e-4)


@pytest.mark.parametrize("wall", [True, False])
def test_a_nuisance_parameter_stops_at_a_bound(wall):
    def like(x):
        return -np.inf if wall and x[1] < 0 else -((x[0] - x[1]) ** 2) - (x[2] - x[1] - 1) ** 2

    bounds = None if wall else [(None, None), (0, None), (None, None)]
    profile = ev.profile_likelihood(like, 0, [-2, -1, 1], initial=[0, 1, 0], bounds=bounds)
    assert profile.log_likelihood == pytest.approx([-4, -1, 0], abs=1e-4)


def test_kinks_slanted_walls_and_float32_do_not_stop_the_search(rng):
    values, points = rng.standard_normal(21), np.linspace(-1, 1, 4)
    for like, exact, tolerance in [
        (
            lambda x: -np.abs(values - x[1] - x[0]).sum() - abs(x[2] - x[1]),
            -np.abs(values - np.median(values)).sum(),
            1e-4,
        ),
        (lambda x: -np.inf if x[1] + x[2] > x[0] + 1 else -((x[1:] - 2) ** 2).sum(), None, 1e-5),
        (lambda x: np.float32(-100 - (x[1] - x[0]) ** 2 - (x[2] - 5 * x[1]) ** 2), -100, 1e-3),
    ]:
        profile = ev.profile_likelihood(like, 0, points, initial=[0, -1, -1])
        exact = -((3 - points) ** 2) / 2 if exact is None else exact
        assert profile.log_likelihood == pytest.approx(exact, abs=tolerance)


def test_an_uncentred_covariate_makes_no_difference(rng):
    years, other = 2000 + 10 * rng.random(100), rng.standard_normal(100)
    counts, points = rng.poisson(np.exp(2 - (years - 2004) ** 2 / 20)), np.linspace(-0.3, 0.3, 5)
    raw, centred = (
        ev.profile_likelihood(
            ev.likelihoods.Poisson(np.c_[other, np.vander(t, 3)], counts),
            0,
            points,
            initial=[0] * 4,
        )
        for t in (years, years - 2005)
    )
    assert raw.log_likelihood == pytest.approx(centred.log_likelihood, abs=1e-5)


def test_a_flat_ridge_is_not_followed_until_the_function_fails():
    def like(x):
        return -((math.exp(x[1]) * math.exp(x[2]) - 2 - x[0]) ** 2) - x[0] ** 2

    profile = ev.profile_likelihood(like, 0, [0, 1], initial=[0, 0, 0])
    assert profile.log_likelihood == pytest.approx([0, -1], abs=1e-6)


def test_each_point_builds_on_its_neighbours(rng):
    matrix, calls = rng.standard_normal((30, 10)), []

    def like(x):
        calls.append(x)
        return -np.logaddexp(matrix @ x, -matrix @ x).sum()

    ev.profile_likelihood(like, 0, np.linspace(-1, 1, 41), initial=np.ones(10))
    assert len(calls) < 41 * 6 * 18  # six gradients a point


def test_too_large_a_profile_is_refused():
    for points, dim in [(1, 5000), (100_000, 2000)]:
        with pytest.raises(ValueError, match="past the limit"):
            ev.profile_likelihood(sum, 0, np.zeros(points), initial=np.zeros(dim))


def test_one_parameter_needs_no_search():
    profile = ev.profile_likelihood(lambda x: -(x[0] ** 2), 0, [1, 2], initial=0)
    assert profile.values == pytest.approx(np.exp([-1, -4]))


def test_bad_input_is_named():
    for like, parameter, bounds, message in [
        (sum, 2, None, "parameter must be below 2"),
        (sum, 0, [(0, 0.5), (0, 1)], "points must lie within bounds"),
        (lambda x: -np.inf, 0, None, "-inf at initial"),
        (lambda x: np.nan, 0, None, "NaN at"),
    ]:
        with pytest.raises(ValueError, match=message):
            ev.profile_likelihood(like, parameter, [1], initial=[0, 0], bounds=bounds)


def test_an_interval_ends_with_the_points_only_at_a_bound():
    def profile(**options):
        points = np.linspace(0, 3, 7)
        return ev.profile_likelihood(lambda x: -x @ x / 2, 0, points, initial=[1, 1], **options)

    assert profile(bounds=[(0, None), (None, None)]).interval() == pytest.approx((0, 1.96), 1e-4)
    with pytest.raises(ValueError, match="runs past 0"):
        profile().interval()
