"""Bandwidth matrices chosen from the data, and the default grids that follow."""

import numpy as np
import pytest

import evidens as ev
from evidens.kde.multivariate import curvature
from evidens.kde.multivariate.rows import Rows

METHODS = ["auto", "normal_reference", "plugin", "lscv", "likelihood"]


@pytest.fixture
def z(rng):
    return rng.normal(size=(500, 2))


def widths(data, method="auto", **options):
    return np.sqrt(np.diag(ev.select_bandwidth(data, method, **options)))


def assert_within(actual, expected, factor):
    assert np.abs(np.log(np.divide(actual, expected))).max() < np.log(factor), (actual, expected)


def test_matches_ks_on_the_geyser(backend, outside_values, read_table):
    known, table = outside_values["kde_2d"]["faithful"], read_table("faithful.csv")
    data = np.c_[table["eruptions"], table["waiting"]]
    np.testing.assert_allclose(ev.select_bandwidth(data, "normal_reference"), known["Hns"], 1e-12)
    ratios = np.linalg.solve(known["Hpi_unbinned"], ev.select_bandwidth(data, "plugin"))
    assert_within(np.sqrt(np.linalg.eigvals(ratios)), 1, 1.1)


@pytest.mark.parametrize("d", [2, 3])
def test_binned_curvature_equals_the_sum_over_pairs(isa, rng, d):
    rows = Rows.of(rng.normal(size=(300, d)) ** 2, rng.random(300))
    images, whitening = Rows.of(-rows.values[:50], rows.weights[:50]), np.tri(d) * 0.7
    binned, direct = (
        kind(rows, images, whitening) for kind in (curvature._Spectrum, curvature._Pairs)
    )
    assert binned.closeness == pytest.approx(direct.closeness, rel=1e-3)
    assert binned.sixth() == pytest.approx(direct.sixth(), rel=1e-2)
    for matrix in (np.eye(d), np.eye(d) + 0.5):
        np.testing.assert_allclose(binned.fourth(matrix), direct.fourth(matrix), 0, 3e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("scales", "origin"), [([1e-6, 1e4], 0), ([1, 1], 1e9), ([1e300, 1e-300], 0)]
)
def test_bandwidths_follow_units_and_origin(z, method, scales, origin):
    data = z[:200] @ [[1, 0.5], [0, 1]]
    plain, moved = ev.KDE(data, bandwidth=method), ev.KDE(data * scales + origin, bandwidth=method)
    np.testing.assert_allclose(moved.bandwidth, plain.bandwidth * scales, rtol=1e-3)
    curve = moved.grid()
    assert curve.mass == pytest.approx(1, abs=0.01)
    assert curve.values.max() * np.prod(scales) == pytest.approx(
        plain.grid().values.max(), rel=0.01
    )


@pytest.mark.parametrize("d", [2, 3, 8, 40])
@pytest.mark.parametrize("method", ["auto", "plugin"])
def test_normal_data_gets_the_normal_bandwidth(rng, d, method):
    data = rng.normal(size=(2000, d)) @ rng.normal(size=(d, d))
    chosen, best = (ev.select_bandwidth(data, name) for name in (method, "normal_reference"))
    assert_within(np.sqrt(np.linalg.eigvals(np.linalg.solve(best, chosen)).real), 1, 1.35)


@pytest.mark.parametrize("method", ["auto", "plugin"])
def test_thin_and_unequal_axes(z, method):
    thin = np.c_[z[:, 0], z[:, 0] + 1e-3 * z[:, 1]]
    for data, peak in ((thin, 155), (z * [1e-3, 1e3], 0.155)):
        curve = ev.density(data, bandwidth=method)
        assert_within(curve.values.max(), peak, 1.25)
        assert curve.mass == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("outlier", [[1e4, 0], [1e12, 1e12], [1e308, -1e308]])
def test_outliers_change_little(z, outlier):
    curve = ev.density(np.vstack([z, outlier]))
    assert_within(curve.bandwidth, widths(z), 1.05)
    assert_within(curve.values.max(), 0.15, 1.25)
    assert curve.mass == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("shape", ["cauchy", "lognormal", "mostly zero", "one axis mostly zero"])
def test_default_grid_holds_the_mass_of_awkward_data(rng, z, shape):
    zero = rng.random((500, 1)) < 0.8
    data = {
        "cauchy": rng.standard_cauchy((500, 2)),
        "lognormal": np.exp(3 * z),
        "mostly zero": np.where(zero, 0, np.exp(z)),
        "one axis mostly zero": np.where(zero & [True, False], 0, np.exp(z)),
    }[shape]
    assert ev.density(data).mass == pytest.approx(1, abs=0.02)


def test_default_grid_holds_the_mass_of_many_awkward_rows(rng):
    cloud = rng.normal(size=(100_000, 2))
    assert ev.density(np.exp(3 * cloud)).mass == pytest.approx(1, abs=0.05)
    assert ev.density(cloud + 1e6 * (cloud[::-1, :1] > 0)).mass == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("apart", [[100, 0], [100, 100], [1e8, -1e8], [100] * 5])
def test_distant_modes_are_smoothed_as_each_alone(rng, apart):
    cloud = rng.normal(size=(500, len(apart)))
    data = cloud + np.outer(rng.random(500) < 0.5, apart)
    assert_within(widths(data), widths(cloud[:250]), 1.4)
    if len(apart) == 2:
        assert ev.density(data).mass == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", ["auto", "plugin", "lscv", "likelihood"])
def test_ties_do_not_collapse_the_bandwidth(rng, z, method):
    assert_within(widths(np.repeat(z, 20, axis=0), method), widths(z, method), 1.05)
    assert_within(widths(np.repeat(z, rng.geometric(0.2, 500), axis=0), method), widths(z), 1.6)
    assert_within(widths(np.round(2 * z), method), widths(2 * z), 1.5)


def test_rounded_data_shows_no_comb(rng):
    kde = ev.KDE(np.round(2 * rng.normal(size=(50_000, 2))))
    assert kde.selection.rule == "rounding"
    assert kde.pdf([0.5, 0.5]) > 0.9 * kde.pdf([0, 0])


@pytest.mark.parametrize("method", METHODS[:3])
def test_weights_count_on_any_scale(rng, z, method):
    u = rng.random(500)
    expected = ev.select_bandwidth(z, method, weights=u)
    for data, weights in (
        (z, {"weights": u * 1e-300}),
        (z, {"weights": u * 1e308}),
        (z, {"log_weights": np.log(u) - 1e4}),
        (np.vstack([z, [1e9, 0]]), {"weights": np.r_[u, 0]}),
    ):
        np.testing.assert_allclose(
            ev.select_bandwidth(data, method, **weights), expected, 1e-6, 1e-9
        )
    smaller = widths(z, method, effective_size=500 / 64)
    np.testing.assert_allclose(smaller, 2 * widths(z, method), rtol=1e-6)


def test_a_chain_is_smoothed_for_its_effective_size(rng):
    from scipy.signal import lfilter

    chain = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=(20_000, 2)), axis=0)
    assert_within(widths(chain, effective_size="autocorrelation"), (20_000 / 39) ** (-1 / 6), 1.3)


@pytest.mark.parametrize("method", METHODS)
def test_no_spread_is_one_error_that_names_the_cause(z, method):
    x = z[:, 0]
    for data, weights, cause in (
        (np.c_[x, 2 * x + 1], None, "collinear"),
        (np.c_[x, np.full(500, 0.1)], None, "column 1 is constant"),
        (z[:1], None, "1 observation"),
        (z, np.r_[1, np.full(499, 1e-30)], "holds all the weight"),
    ):
        with pytest.raises(ValueError, match=f"no spread.*{cause}"):
            ev.KDE(data, bandwidth=method, weights=weights)
        assert ev.KDE(data, bandwidth=0.5, weights=weights).pdf(data[0]) > 0


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "triangular", "box"])
def test_scores_are_the_textbook_criteria(rng, z, kernel):
    data, weights, matrix = z[:12] / 3, rng.random(12), np.array([[9, 2], [2, 4.0]])
    options, shares = {"bandwidth_matrix": matrix, "kernel": kernel}, weights / weights.sum()
    left_out = np.array([
        ev.KDE(np.delete(data, i, 0), weights=np.delete(weights, i), **options).pdf(data[i])
        for i in range(12)
    ])  # fmt: skip
    curve = ev.density(data, 700, weights=weights, **options)
    squared = ev.Curve(curve.points, curve.values**2, 1).mass
    scores = [
        ev.cv_score(data, matrix, criterion=criterion, kernel=kernel, weights=weights)
        for criterion in ("lscv", "likelihood")
    ]
    assert scores[0] + 2 * shares @ left_out == pytest.approx(
        squared, 1e-3 if kernel == "box" else 3e-5
    )
    assert scores[1] == pytest.approx(-shares @ np.log(left_out), rel=1e-10)


def test_scores_take_numbers_scales_and_matrices(backend, z):
    expected = ev.cv_score(z[:50], [0.5, 2, 1], kernel="epanechnikov")
    for same in (np.outer([0.5, 2, 1], [1, 1]), np.multiply.outer([0.25, 4, 1], np.eye(2))):
        np.testing.assert_allclose(ev.cv_score(z[:50], same, kernel="epanechnikov"), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_lscv_beats_the_matrices_about_it(rng, z, kernel):
    data = z[:200] + np.outer(rng.random(200) < 0.5, [3, 2])
    best = ev.select_bandwidth(data, "lscv", kernel=kernel)
    changes = np.eye(2) + 0.15 * rng.normal(size=(20, 2, 2))
    rivals = [*(c @ best @ c.T for c in changes), *(best * s for s in (0.2, 0.5, 2, 4))]
    assert ev.cv_score(data, best, kernel=kernel) <= ev.cv_score(data, rivals, kernel=kernel).min()


def test_an_isolated_row_does_not_decide_the_likelihood(rng):
    data = rng.standard_t(3, (1000, 2))
    far = np.vstack([data, [60, 60]])
    plain, pulled = (widths(rows, "likelihood", kernel="epanechnikov") for rows in (data, far))
    assert_within(pulled, plain, 1.05)
    assert plain.max() < 2


@pytest.mark.parametrize("apart", [1e4, 1e7, 1e11])
@pytest.mark.parametrize("size", [8, 40])
def test_small_distant_clusters_are_not_collinear(rng, z, size, apart):
    data = z[:size] + apart * (np.arange(size) % 2)[:, None]
    kde = ev.KDE(data, weights=rng.uniform(0.2, 1, size))
    assert ((kde.bandwidth > 0.1) & (kde.bandwidth < 2)).all()


def test_many_rounded_or_repeated_rows_are_counted_rightly(rng):
    cloud = rng.normal(size=(300_000, 2))
    for tied, plain in (
        (cloud.round(2), cloud),
        (np.tile(cloud[:100_000], (3, 1)), cloud[:100_000]),
    ):
        widths = [ev.select_bandwidth(each).diagonal() ** 0.5 for each in (tied, plain)]
        np.testing.assert_allclose(*widths, rtol=0.05)
