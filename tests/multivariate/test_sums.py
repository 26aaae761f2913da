"""Densities at points and on grids, against the textbook sum."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import integrate, special

import evidens as ev
from evidens._support.backend import core
from evidens.kde.multivariate import lattices
from evidens.kde.multivariate.rows import Rows
from evidens.kde.multivariate.sums import KernelSum
from evidens.kde.multivariate.windows import EXACT, ROUGH
from evidens.reference import multivariate as reference
from evidens.reference.multivariate import mesh

COMPACT = ["epanechnikov", "uniform", "box", "triangular", "biweight", "triweight"]


def gaussian_logpdf(points, data, matrix, weights=None):
    factor = np.linalg.cholesky(matrix)
    u = (points[:, None] - data) @ np.linalg.inv(factor).T
    shares = np.full(len(data), 1 / len(data)) if weights is None else weights / weights.sum()
    constant = np.log(factor.diagonal()).sum() + len(matrix) / 2 * math.log(2 * math.pi)
    return special.logsumexp(np.log(shares) - (u * u).sum(axis=2) / 2, axis=1) - constant


def tilted(dimensions, h):
    return h * h * (0.4 * np.eye(dimensions) + 0.6)


def on_reference(call):
    with ev.config(backend="reference"):
        return call()


def test_matches_ks_on_the_geyser(backend, outside_values, read_table):
    known = outside_values["kde_2d"]["faithful"]["density"]
    table = read_table("faithful.csv")
    kde = ev.KDE(np.c_[table["eruptions"], table["waiting"]], bandwidth_matrix=known["H"])
    np.testing.assert_allclose(kde.pdf(known["points"]), known["values"], rtol=1e-10)


@pytest.mark.parametrize(
    ("size", "d", "count"), [(1, 2, 3), (7, 2, 1), (1301, 2, 75), (530, 5, 67)]
)
def test_gaussian_is_exact_near_and_far(isa, rng, size, d, count):
    data, weights = rng.normal(size=(size, d)), rng.exponential(size=size) ** 4
    points = rng.normal(size=(count, d)) * rng.choice([1, 20, 1e4], (count, 1))
    kde = ev.KDE(data, bandwidth_matrix=tilted(d, 0.3), weights=weights)
    expected = gaussian_logpdf(points, data, tilted(d, 0.3), weights)
    np.testing.assert_allclose(kde.logpdf(points), expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("kernel", ["gaussian", *COMPACT])
@pytest.mark.parametrize("d", [2, 4])
def test_compiled_equals_reference(isa, rng, kernel, d):
    data, points = rng.normal(size=(700, d)), rng.normal(size=(101, d))
    kde = ev.KDE(data, bandwidth_matrix=tilted(d, 2.5), weights=rng.random(700), kernel=kernel)
    np.testing.assert_allclose(
        kde.logpdf(points), on_reference(lambda: kde.logpdf(points)), 0, 1e-9
    )
    np.testing.assert_allclose(kde.loo_logpdf(), on_reference(kde.loo_logpdf), 0, 1e-9)


@pytest.mark.parametrize("kernel", COMPACT)
@pytest.mark.parametrize("d", [2, 3, 6])
def test_compact_kernels_are_radial_with_unit_mass(kernel, d):
    kde, line = ev.KDE(np.zeros((1, d)), bandwidth=2.0, kernel=kernel), ev.kernel(kernel)
    direction, sphere = np.ones(d) / math.sqrt(d), 2 * math.pi ** (d / 2) / math.gamma(d / 2)
    mass = integrate.quad(
        lambda r: sphere * r ** (d - 1) * kde.pdf(r * direction), 0, 2, points=[1]
    )
    assert mass[0] == pytest.approx(1, abs=1e-9)
    assert kde.pdf(0.6 * direction) / kde.pdf(0 * direction) == pytest.approx(line(0.3) / line(0))


@pytest.mark.parametrize(("h", "count"), [(3, 29), (13, 529)])
def test_uniform_kernel_includes_its_edge(isa, h, count):
    data, middle = mesh([np.arange(40.0)] * 2).reshape(-1, 2), (np.arange(15.0, 25),) * 2
    kde = ev.KDE(data, bandwidth=h, kernel="uniform")
    for values in (kde.pdf(mesh(middle)), kde.grid(middle).values):
        np.testing.assert_allclose(values * 1600 * h * h * math.pi, count)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_distant_clusters_lose_no_digits(isa, rng, kernel):
    data = rng.normal(size=(900, 2)) + rng.choice([0, 1e12], (900, 1))
    kde, points = ev.KDE(data, bandwidth=[0.3, 0.7], kernel=kernel), data[:90] + 0.1
    np.testing.assert_allclose(
        kde.logpdf(points), on_reference(lambda: kde.logpdf(points)), 0, 1e-10
    )


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("window", [*ROUGH, *EXACT])
def test_lattices_keep_their_accuracy_for_a_lone_row(isa, rng, d, window):
    rows, points = Rows.of(np.zeros((1, d))), rng.normal(size=(600, d)) * rng.random((600, 1)) * 4
    ((lattice, *_),) = lattices.Planner(rows, np.eye(d)).plans([window], rows.low, rows.high)
    for shift in (0, 0.25, 0.5):
        smoothed = lattices.Smoothed(rows, lattice._replace(offset=lattice.offset + shift), window)
        error = np.abs(smoothed.at(points) - np.exp(-(points**2).sum(axis=1) / 2)).max()
        assert error < (1e-12 if window in EXACT else 5e-5)


@pytest.mark.parametrize("window", [ROUGH[1], *EXACT])
def test_tiles_take_every_row_up_to_the_faces_of_a_lattice(isa, rng, window):
    shape = (window.order + 9, window.order + 8, window.order + 4)
    lattice = lattices.Lattice(np.zeros(3), np.eye(3), np.zeros(3), shape, window.terms)
    rows, weights = rng.integers(-1, [22, 20, 12], (300, 3)) / 2, rng.random(300)
    expected, outside = reference.spread(lattice, rows, 1000 * weights)
    copies = 1000 if window in ROUGH else 10  # the first is more than one round
    many = np.tile(rows, (copies, 1)), np.tile(weights * 1000 / copies, copies)
    nodes, strays = core.multivariate.spread(lattice, *many)
    np.testing.assert_allclose(nodes, expected, 0, 1e-5 * expected.max())
    np.testing.assert_array_equal(strays, (300 * np.arange(copies)[:, None] + outside).ravel())
    read = core.multivariate.gather(lattice, expected, many[0])
    np.testing.assert_allclose(read[-300:], reference.gather(lattice, expected, rows), 1e-9)


@pytest.mark.parametrize("tails", [30, 1])
def test_many_points_and_leave_one_out_stay_exact(rng, tails):
    data, weights = rng.standard_t(tails, (12_000, 2)), rng.random(12_000)
    kde = ev.KDE(data, bandwidth_matrix=tilted(2, 0.5), weights=weights)
    picks = np.r_[np.argsort(np.abs(data).sum(axis=1))[-600::30], :20]
    expected = gaussian_logpdf(data[picks] + 0.5, data, tilted(2, 0.5), weights)
    np.testing.assert_allclose(kde.logpdf(data + 0.5)[picks], expected, 1e-9, 1e-9)
    left_out = [
        gaussian_logpdf(data[[i]], np.delete(data, i, 0), tilted(2, 0.5), np.delete(weights, i))[0]
        for i in picks
    ]
    np.testing.assert_allclose(kde.loo_logpdf()[picks], left_out, 1e-9, 1e-9)


def test_only_the_tails_fall_back_from_the_lattice(rng, monkeypatch):
    walked, walk = [], KernelSum.walk
    monkeypatch.setattr(KernelSum, "walk", lambda *a: walked.append(len(a[1])) or walk(*a))
    ev.KDE(rng.normal(size=(20_000, 2)), bandwidth=0.2).loo_logpdf()
    assert sum(walked) < 100


SHAPES = {
    "normal": lambda z: z,
    "rounded": np.round,
    "outlier": lambda z: np.vstack([z, np.full(z.shape[1], 1e12)]),
    "distant modes": lambda z: z + 1e4 * (np.arange(len(z)) % 2)[:, None],
    "heavy tails": lambda z: np.sinh(2 * z),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("d", "kernel"),
    [(2, "gaussian"), (3, "gaussian"), *((2, k) for k in COMPACT), (3, "epanechnikov")],
)
def test_grids_are_within_their_accuracy(rng, shape, d, kernel):
    data = SHAPES[shape](rng.normal(size=(3000, d)))
    options = {
        "bandwidth_matrix": tilted(d, 0.5),
        "kernel": kernel,
        "weights": rng.random(len(data)),
    }
    axes = tuple(np.linspace(-3, 3.1, (70 if d == 2 else 17) + axis) for axis in range(d))
    curve, exact = ev.density(data, axes, **options), ev.KDE(data, **options).pdf(mesh(axes))
    assert curve.values.min() >= 0
    assert np.abs(curve.values - exact).max() < 1e-4 * exact.max()


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("kernel", ["gaussian", "triangular"])
def test_grids_coarser_than_the_kernel(isa, rng, d, kernel):
    data, axes = rng.normal(size=(3000, d)), (np.linspace(-2, 2, 23),) * d
    for matrix in (tilted(d, 0.07), np.eye(d) * 0.005):
        kde = ev.KDE(data, bandwidth_matrix=matrix, kernel=kernel)
        exact = kde.pdf(mesh(axes))
        np.testing.assert_allclose(kde.grid(axes).values, exact, 0, 1e-4 * exact.max())


@pytest.mark.parametrize("d", [2, 3])
def test_a_wide_compact_kernel_is_exact_and_ends(isa, rng, d):
    data = rng.random((1500, d))
    axes = (*[np.linspace(-1, 1, 9)] * (d - 1), np.linspace(0.4, 3, 150))
    kde = ev.KDE(data, bandwidth_matrix=tilted(d, 0.7), kernel="epanechnikov", weights=data[:, 0])
    np.testing.assert_allclose(kde.grid(axes).values, kde.pdf(mesh(axes)), 1e-7)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_grids_agree_between_backends_and_containers(isa, rng, kernel):
    data = np.round(rng.normal(size=(500, 2)) * 50)
    options = {"bandwidth": [30, 40], "kernel": kernel}
    expected = on_reference(lambda: ev.density(data, (61, 50), **options)).values
    assert expected.shape == (61, 50)
    for same in (
        data.astype("f4"),
        data.astype("i2"),
        np.asfortranarray(data),
        data[::-1].tolist(),
    ):
        values = ev.density(same, (61, 50), **options).values
        np.testing.assert_allclose(values, expected, 0, 1e-4 * expected.max())


def test_a_fit_can_be_shared_and_pickled(rng):
    data, points = rng.normal(size=(3000, 2)), rng.normal(size=(500, 2))
    kde = ev.KDE(data)
    expected = pickle.loads(pickle.dumps(kde)).logpdf(points)
    data[:] = 0
    with ThreadPoolExecutor(4) as pool:
        for logs in pool.map(kde.logpdf, [points] * 8):
            np.testing.assert_array_equal(logs, expected)


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_a_saved_fit_is_identical(rng, tmp_path, scale):
    data = rng.normal(size=(60, 6)) * scale
    for options in ({}, {"bandwidth": rng.random(6) * scale}):
        kde = ev.KDE(data, **options)
        kde.save(tmp_path / "fit.npz")
        np.testing.assert_array_equal(ev.load(tmp_path / "fit.npz").logpdf(data), kde.logpdf(data))


def test_points_keep_their_shape(backend, rng):
    kde = ev.KDE(rng.normal(size=(20, 3)), bandwidth=1)
    assert isinstance(kde.pdf([0, 0, 0]), float)
    assert kde.pdf(np.zeros((4, 5, 3))).shape == (4, 5)
    assert kde.pdf(np.zeros((0, 3))).shape == (0,)
    assert kde.logpdf([[np.inf, 0, 0], [1e300, -1e308, 0]]).tolist() == [-np.inf] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z: ev.KDE(z.T), "transpose"),
        (lambda z: ev.KDE(z).pdf(z.T), r"x\.T"),
        (lambda z: ev.KDE(z).pdf([0, np.nan]), "NaN"),
        (lambda z: ev.KDE(z, bandwidth=[1, 2, 3]), "one per axis"),
        (lambda z: ev.KDE(z, bandwidth=[1, 0]), "positive"),
        (lambda z: ev.KDE(z, bandwidth=np.eye(2)), "bandwidth_matrix"),
        (lambda z: ev.KDE(z, bandwidth="sj"), "normal_reference"),
        (lambda z: ev.KDE(z, bandwidth_matrix=[[1, 2], [2, 1]]), "positive definite"),
        (lambda z: ev.KDE(z, bandwidth_matrix=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda z: ev.KDE(z, kernel=ev.kernel("gaussian", 4)), "signed"),
        (lambda z: ev.density(z, z), "tuple of 2 axes"),
        (lambda z: ev.density(z, 10**6), "limit"),
        (lambda z: ev.density(z.reshape(-1, 4)), r"KDE\(data\)\.pdf"),
    ],
)
def test_mistakes_are_named(rng, call, message):
    with pytest.raises(ValueError, match=message):
        call(rng.normal(size=(100, 2)))
