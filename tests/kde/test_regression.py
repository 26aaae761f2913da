import numpy as np
import pytest

import evidens as ev


def weighted_fit(x, y, point, h, degree, kernel):
    root = np.sqrt(ev.kernel(kernel)((point - x) / h))
    degree = min(degree, len(np.unique(x[root > 0])) - 1)
    design = np.vander((x - point) / h, degree + 1, increasing=True)
    return np.linalg.lstsq(design * root[:, None], y * root, rcond=1e-15)[0][0]


@pytest.fixture
def xy(rng):
    x = np.round(rng.uniform(0, 6, 150), 2)
    return x, np.sin(x) + 0.3 * rng.normal(size=150)


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_fits_equal_weighted_least_squares(backend, kernel, degree, xy):
    x, y = np.append(xy[0], [8, 8.1, 11]) + 1e6, np.append(xy[1], [1, 2, 5]) + 1e3
    points = np.append(np.linspace(6.1, -0.1, 25), [8.05, 8.2, 11.1]) + 1e6
    h = 0.35 * ev.kernel(kernel).canonical_scale
    fit = ev.local_regression(x, y, points, degree=degree, bandwidth=h, kernel=kernel)
    expected = [weighted_fit(x, y - 1e3, point, h, degree, kernel) + 1e3 for point in points]
    np.testing.assert_allclose(fit.values[:-1], expected[:-1], rtol=0, atol=1e-7)
    assert fit.values[-1] == pytest.approx(expected[-1], abs=1e-4)


@pytest.mark.parametrize(
    ("degree", "name"), [(0, "gaussian"), (1, "epanechnikov"), (2, "biweight")]
)
def test_the_bandwidth_minimises_the_leave_one_out_error(degree, name, xy):
    x, y = xy

    def score(h):
        rest = [np.arange(len(x)) != i for i in range(len(x))]
        return np.mean(
            [(y[~r] - weighted_fit(x[r], y[r], x[~r], h, degree, name)) ** 2 for r in rest]
        )

    fit = ev.local_regression(x, y, 50, degree=degree, kernel=name)
    assert fit.selection.scores.min() == pytest.approx(score(fit.bandwidth), rel=1e-8)
    assert all(
        score(fit.bandwidth) < score(fit.bandwidth * factor) for factor in (0.7, 0.9, 1.1, 2)
    )


def test_a_long_sample_recovers_the_curve(rng):
    x = rng.uniform(0, 6, 50_000)
    fit = ev.local_regression(x, np.sin(x) + rng.normal(size=len(x)), np.linspace(0.5, 5.5, 40))
    assert abs(fit.values - np.sin(fit.points)).max() < 0.06  # about 5 standard errors


def test_points_out_of_reach_are_nan_with_a_warning(xy):
    with pytest.warns(ev.EvidensWarning, match="1 points are beyond"):
        fit = ev.local_regression(*xy, [3, 50], bandwidth=1)
    assert np.isnan(fit.values).tolist() == [False, True]


def test_missing_rows_are_an_error_unless_omitted(xy):
    x, y = np.append(xy[0], 1), np.append(xy[1], np.nan)
    with pytest.raises(ValueError, match="y contains NaN"):
        ev.local_regression(x, y, 5)
    omitted = ev.local_regression(x, y, 5, bandwidth=1, nan_policy="omit")
    np.testing.assert_array_equal(omitted.values, ev.local_regression(*xy, 5, bandwidth=1).values)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov", "triangular"])
@pytest.mark.parametrize("h", [7, 1e4])
def test_a_bandwidth_past_the_range_needs_no_direct_sums(name, h, xy, monkeypatch):
    monkeypatch.delattr("evidens.kde.regression.polynomials._directly")
    fit = ev.local_regression(*xy, 7, degree=2, bandwidth=h, kernel=name)
    expected = [weighted_fit(*xy, point, h, 2, name) for point in fit.points]
    np.testing.assert_allclose(fit.values, expected, atol=1e-7)


@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (-3, 1e9)])
def test_the_fit_transforms_with_shuffled_data(scale, offset, xy, rng):
    plain, rows = ev.local_regression(*xy, 9), rng.permutation(150)
    x, y = (v[rows] * scale + offset for v in xy)
    moved = ev.local_regression(x, y, plain.points * scale + offset)
    assert moved.bandwidth == pytest.approx(plain.bandwidth * abs(scale), rel=1e-4, abs=0)
    np.testing.assert_allclose((moved.values - offset) / scale, plain.values, atol=1e-4)


@pytest.mark.parametrize("name", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("outlier", [1e4, 1e12])
def test_an_outlier_in_x_leaves_the_fit_to_the_bulk(name, outlier, xy):
    plain = ev.local_regression(*xy, 9, kernel=name)
    x, y = np.append(xy[0], outlier), np.append(xy[1], 0.5)
    found = ev.local_regression(x, y, plain.points, kernel=name)
    np.testing.assert_allclose(found.values, plain.values, atol=0.05)
