"""Bounds, refinements, and the fit as a distribution."""

from itertools import product

import numpy as np
import pytest

import evidens as ev
from evidens.reference.multivariate import mesh

MATRIX = np.array([[0.09, 0.04], [0.04, 0.06]])
SQUARE = [(0, 1), (0, 1)]
VARIANTS = {
    "plain": {},
    "linear": {"bounds": SQUARE},
    "one bound": {"bounds": [None, (None, 1)]},
    "reflect": {"bounds": [(0, None), (0, 1)], "boundary": "reflect"},
    "periodic": {"bounds": SQUARE, "boundary": "periodic"},
    "corrected": {"bias_correction": True},
    "adaptive": {"adaptive": True},
    "everything": {"bounds": SQUARE, "adaptive": True, "bias_correction": True},
}


def integral(curve, values):
    return ev.Curve(curve.points, curve.values * values, 1).mass


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_view_describes_one_distribution(rng, kernel, variant):
    data, weights = rng.beta(1, [2, 0.8], (60, 2)), rng.random(60)
    kde = ev.KDE(data, bandwidth_matrix=MATRIX, kernel=kernel, weights=weights, **VARIANTS[variant])
    curve = kde.grid(100 if "bounds" in VARIANTS[variant] else 150)
    points = mesh(curve.points)
    assert integral(curve, 1) == pytest.approx(1, abs=1.5e-3)
    exact = kde.pdf(points[::5, ::5])
    np.testing.assert_allclose(curve.values[::5, ::5], exact, 0, 1e-4 * curve.values.max())
    assert kde.pdf(kde.mode()) >= curve.values.max() * (1 - 1e-4)

    x, y = np.moveaxis(points - kde.mean(), -1, 0)
    np.testing.assert_allclose([integral(curve, x), integral(curve, y)], 0, atol=3e-3)
    moments = [[integral(curve, a * b) for a in (x, y)] for b in (x, y)]
    np.testing.assert_allclose(kde.covariance(), moments, atol=2e-3)

    level, draws = kde.levels(0.6), kde.sample(5000, rng=1)
    assert integral(curve, curve.values > level) == pytest.approx(0.6, abs=0.01)
    assert np.mean(kde.pdf(draws) > level) == pytest.approx(0.6, abs=4 * 0.49 / np.sqrt(5000))
    assert (np.abs(draws.mean(axis=0) - kde.mean()) < 4 * kde.std() / np.sqrt(5000)).all()


@pytest.mark.parametrize("boundary", ["reflect", "periodic"])
@pytest.mark.parametrize("h", [0.1, 3])
def test_folding_sums_over_every_image(backend, rng, boundary, h):
    data, points = rng.random((15, 2)) ** 3, rng.random((9, 2))
    kde = ev.KDE(data, bandwidth_matrix=MATRIX * h * h, bounds=SQUARE, boundary=boundary)
    signs, period = ((1, -1), 2) if boundary == "reflect" else ((1,), 1)
    shifts = mesh([np.arange(-8, 9, period)] * 2).reshape(-1, 1, 2)
    images = np.vstack([points * sign + shifts for sign in product(signs, repeat=2)])
    logs = ev.KDE(data, bandwidth_matrix=MATRIX * h * h).logpdf(images)
    np.testing.assert_allclose(kde.logpdf(points), np.logaddexp.reduce(logs), 1e-9, 1e-9)
    others = ev.KDE(data[1:], bandwidth_matrix=MATRIX * h * h, bounds=SQUARE, boundary=boundary)
    assert kde.loo_logpdf()[0] == pytest.approx(others.logpdf(data[0]), abs=1e-9)
    assert kde.pdf([-0.01, 0.5]) == 0


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_linear_boundary_is_right_on_a_slope_and_in_a_corner(kernel):
    even = -np.log((np.arange(200) + 0.5) / 200)
    data, h = mesh([even, even]).reshape(-1, 2), 0.15 if kernel == "gaussian" else 0.35
    options = {"bandwidth": h, "kernel": kernel, "bounds": [(0, None)] * 2}
    points = np.array([[0, 0], [0, 1], [1, 0.05], [1, 1]])
    truth = np.exp(-points.sum(axis=1))
    np.testing.assert_allclose(ev.KDE(data, **options).pdf(points), truth, rtol=0.06)
    assert ev.KDE(data, boundary="reflect", **options).pdf([0, 0]) < 0.85


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("tilt", [0, 0.8, -0.95])
def test_a_tilted_kernel_is_corrected_in_corners(kernel, tilt):
    nodes, weights = np.polynomial.legendre.leggauss(90)
    data, weights = mesh([(nodes + 1) / 2] * 2).reshape(-1, 2), np.outer(weights, weights).ravel()
    matrix = np.array([[1, tilt], [tilt, 1]]) * (0.02 if kernel == "gaussian" else 0.1)
    kde = ev.KDE(data, weights=weights, bandwidth_matrix=matrix, kernel=kernel, bounds=SQUARE)
    np.testing.assert_allclose(kde.pdf([[0, 0], [0, 1], [0.03, 0.97], [0, 0.5]]), 1, atol=0.005)


@pytest.mark.parametrize("boundary", ["reflect", "periodic"])
def test_a_very_wide_gaussian_folds_to_a_constant(backend, rng, boundary):
    data, points = rng.random((15, 2)), rng.random((9, 2))
    options = {"bandwidth_matrix": [[1e6, 100], [100, 0.04]], "boundary": boundary}
    along = ev.KDE(data[:, 1], bandwidth=0.2).pdf(points[:, 1])
    np.testing.assert_allclose(
        ev.KDE(data, bounds=[(0, 2), None], **options).pdf(points), along / 2
    )
    level = ev.density(data, 9, bandwidth=50, bounds=SQUARE, boundary=boundary)
    np.testing.assert_allclose(level.values, 1, 1e-4)


@pytest.mark.parametrize("option", ["bias_correction", "adaptive"])
def test_a_few_scattered_rows_have_unit_mass(rng, option):
    for _ in range(5):
        data = rng.standard_cauchy((9, 2)).clip(-40, 40)
        curve = ev.density(data, (np.linspace(-70, 70, 500),) * 2, bandwidth=2, **{option: True})
        assert curve.mass == pytest.approx(1, abs=3e-4)


def test_mass_is_found_where_no_grid_could_resolve_the_kernel(rng):
    data = np.c_[rng.exponential(size=(40, 2)), np.zeros((40, 2))]
    bounds, points = [(0, None)] * 2, rng.random((5, 2))
    flat = ev.KDE(data[:, :2], bandwidth=0.4, bounds=bounds).pdf(points)
    deep = ev.KDE(data, bandwidth=0.4, bounds=[*bounds, None, None]).pdf(np.c_[points, 0 * points])
    np.testing.assert_allclose(deep * 2 * np.pi * 0.4**2, flat, rtol=1.2e-3)


@pytest.mark.parametrize("shape", ["ridge", "tails"])
def test_a_coarse_grid_reports_the_mass_of_its_box(rng, shape):
    ridge = rng.normal(size=(500, 2)) @ [[1, 1], [0, 1e-3]]
    kde = ev.KDE(ridge if shape == "ridge" else rng.standard_cauchy((500, 2)))
    curve, draws = kde.grid(40), kde.sample(100_000, rng=0)
    low, high = np.array([axis[[0, -1]] for axis in curve.points]).T
    held = ((draws >= low) & (draws <= high)).all(axis=1).mean()
    assert curve.mass == pytest.approx(held, abs=1e-4 + 4 * np.sqrt(held * (1 - held) / 1e5))


def test_default_grid_follows_mass_round_a_period(rng):
    data = rng.random((50, 2)) * 0.2
    for h in (0.05, 5e-4):
        curve = ev.density(data - data.min(axis=0), bandwidth=h, bounds=SQUARE, boundary="periodic")
        assert curve.mass == pytest.approx(1, abs=0.01)


def test_mode_of_a_flat_kernel_may_lie_between_the_rows():
    kde = ev.KDE([[0, 0], [1.8, 0], [9, 9]], bandwidth=1, kernel="uniform")
    assert kde.pdf(kde.mode()) == pytest.approx(2 / (3 * np.pi))


@pytest.mark.parametrize("variant", ["linear", "corrected", "adaptive"])
@pytest.mark.parametrize(("size", "tolerance"), [(8, 1e-9), (1000, 0.02)])
def test_leaving_one_out_is_like_fitting_without_it(rng, variant, size, tolerance):
    data, options = rng.random((size, 2)), {"bandwidth": 0.15, **VARIANTS[variant]}
    kde = ev.KDE(data, **options)
    kde.pdf(data)
    expected = [ev.KDE(np.delete(data, i, 0), **options).logpdf(data[i]) for i in range(3)]
    np.testing.assert_allclose(kde.loo_logpdf()[:3], expected, 0, tolerance)


def test_bounds_do_not_pass_for_detail(rng):
    data = rng.random((4000, 2))
    curve = ev.density(data, bounds=SQUARE)
    assert (curve.bandwidth > 1.4 * ev.density(data).bandwidth).all()
    assert np.sqrt(np.mean((curve.values - 1) ** 2)) < 0.1


def test_contours_hold_their_true_mass(rng):
    def draw(size):
        z = rng.normal(size=(size, 2))
        return np.where(rng.random((size, 1)) < 0.3, 0.4 * z + 3, z @ [[1, 0.8], [0, 0.6]])

    kde = ev.KDE(draw(20_000))
    held = (kde.pdf(draw(50_000))[:, None] > kde.levels([0.68, 0.95])).mean(axis=0)
    np.testing.assert_allclose(held, [0.68, 0.95], atol=0.02)


@pytest.mark.parametrize(
    ("option", "shape"),
    [("bias_correction", [1.0]), ("adaptive", [1.0]), ("adaptive", [1.0, 1.0, 0.1])],
)
def test_refinements_lower_the_error(rng, option, shape):
    data = rng.normal(size=(20_000, 2)) * rng.choice(shape, (20_000, 1))
    axes = (np.linspace(-3, 3, 200),) * 2
    squares = (mesh(axes) ** 2).sum(axis=-1)
    truth = np.mean([np.exp(-squares / (2 * s * s)) / (2 * np.pi * s * s) for s in shape], axis=0)
    plain, refined = (ev.density(data, axes, **{option: flag}).values for flag in (False, True))
    assert ((refined - truth) ** 2).sum() < 0.8 * ((plain - truth) ** 2).sum()


@pytest.mark.parametrize("boundary", [None, "reflect", "periodic"])
def test_marginals_and_conditionals_follow_from_the_joint(backend, rng, boundary):
    data, matrix = rng.random((30, 3)), 0.03 * (np.eye(3) + 1)
    bounds = {"bounds": [(0, 1), None, (0, 1)], "boundary": boundary} if boundary else {}
    kde = ev.KDE(data, bandwidth_matrix=matrix, weights=rng.random(30), **bounds)
    line = np.linspace(-2, 3, 101)
    joint = kde.pdf(np.c_[np.full(101, 0.1), line, np.full(101, 0.7)])
    total = np.trapezoid(joint, line)
    assert kde.marginal([2, 0]).pdf([0.7, 0.1]) == pytest.approx(total, rel=1e-8)
    np.testing.assert_allclose(kde.conditional({2: 0.7, 0: 0.1}).pdf(line), joint / total, 0, 1e-8)
    sliced = kde.conditional({1: line[50]}).pdf([0.1, 0.7]) * kde.marginal(1).pdf(line[50])
    # A kernel that slides past a mirror is folded back without having its tilt reversed.
    assert sliced == pytest.approx(joint[50], rel=0.1 if boundary == "reflect" else 1e-8)


def test_axes_may_be_named(rng):
    frame = pytest.importorskip("pandas").DataFrame(rng.normal(size=(50, 3)), columns=list("abc"))
    kde = ev.KDE(frame)
    assert kde.marginal(["c", "a"]).names == ("c", "a")
    assert kde.conditional({"b": 40.0}).names == ("a", "c")
    np.testing.assert_array_equal(kde.pdf(frame[["c", "a", "b"]]), kde.pdf(frame))
    for call in (lambda: kde.marginal("d"), lambda: kde.conditional({0: 1, "a": 2})):
        with pytest.raises(ValueError, match="axes"):
            call()
    with pytest.raises(ValueError, match="gaussian"):
        ev.KDE(frame, kernel="uniform").marginal(0)


def test_mode_in_many_dimensions(rng):
    half = rng.normal(size=(200, 10)) * 0.3
    data = np.vstack([5 + half, 5 - half, rng.normal(size=(500, 10))])
    np.testing.assert_allclose(ev.KDE(data, bandwidth=0.6).mode(), 5, atol=1e-5)
