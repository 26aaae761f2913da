"""Properties of one-dimensional estimates on random samples, bandwidths, kernels and points."""

import numpy as np
import pytest
from scipy.special import logsumexp, ndtr

import evidens as ev
from evidens._support import large_arrays

KERNELS = ["gaussian"] * 5 + ["epanechnikov", "uniform", "box", "triangular", "triweight"]


def random_case(seed):
    """Data, integer weights, points and options, spread over every method of summing."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=int(10 ** rng.uniform(0, 3.5)))
    shapes = [z, np.sort(z), np.round(3 * z), z**3, np.exp(3 * z), z + 50 * (z > 1), z / z[::-1]]
    data, h = shapes[rng.integers(len(shapes))], 10 ** rng.uniform(-3, 1.5)
    count = int(10 ** rng.uniform(0.4, 2.5))
    near = rng.choice(data, count) + h * rng.normal(size=count)
    even = np.linspace(*np.quantile(data, [0.1, 0.9]) + np.array([-h, h]), count)
    points = [near, np.sort(near), even][rng.integers(3)]
    options = {"bandwidth": h, "kernel": KERNELS[rng.integers(len(KERNELS))]}
    return data, rng.integers(1, 12, len(data)), points, options


@pytest.mark.parametrize("batch", range(4))
def test_equivalent_samples_give_the_reference_density(isa, batch, rng):
    for seed in range(25 * batch, 25 * (batch + 1)):
        data, counts, points, options = random_case(seed)
        with ev.config(backend="reference"):
            expected = ev.density(data, points, weights=counts, **options).values
            peak = ev.density(data, data[:40], weights=counts, **options).values.max()
        # A power of two and a change of sign leave every rounding as it was.
        scale = -(2.0 ** rng.integers(-900, 900))
        scaled = options | {"bandwidth": -scale * options["bandwidth"]}
        with ev.config(threads=1 + seed % 3):
            found = [
                ev.density(data, points, weights=counts, **options).values,
                ev.density(rng.permutation(np.repeat(data, counts)), points, **options).values,
                ev.density(scale * data, scale * points, weights=counts, **scaled).values * -scale,
                ev.KDE(data, log_weights=np.log(counts) - 50, **options).pdf(points),
            ]
        error = abs(np.array(found) - expected).max(axis=1) / max(peak, expected.max())
        assert (error < 1e-10).all(), (seed, error)


@pytest.mark.parametrize("seed", range(30))
def test_the_default_curve_has_unit_mass_and_shifts_with_the_data(seed):
    data, counts, _, options = random_case(seed)
    curve = ev.density(data, weights=counts, **options)
    assert curve.mass == pytest.approx(1, abs=0.01)
    if not ev.kernel(options["kernel"]).jumps:
        shifted = ev.density(data + 1000, curve.points + 1000, weights=counts, **options)
        np.testing.assert_allclose(shifted.values, curve.values, atol=1e-7 * curve.values.max())


def on_a_lattice(seed):
    """The same case with everything a multiple of a power of two, so that values meet edges."""
    data, counts, points, options = random_case(seed)
    step = 2.0 ** np.floor(np.log2(options["bandwidth"]) - seed % 4)
    data, points, h = (np.round(x / step) * step for x in (data, points, options["bandwidth"]))
    return data, counts, points, options | {"bandwidth": h}


@pytest.mark.parametrize("case", [random_case, on_a_lattice])
@pytest.mark.parametrize("batch", range(2))
def test_a_fit_equals_the_reference_and_its_quantiles_invert_it(isa, case, batch):
    for seed in range(15 * batch, 15 * (batch + 1)):
        data, counts, points, options = case(seed)
        kde = ev.KDE(data[:600], weights=counts[:600] if seed % 2 else None, **options)
        for method in (kde.cdf, kde.sf):
            with ev.config(backend="reference"):
                expected = method(points)
            np.testing.assert_allclose(method(points), expected, 1e-9, 1e-14, err_msg=seed)
        shares = np.random.default_rng(seed).random(1 + seed % 20)
        np.testing.assert_allclose(kde.cdf(kde.ppf(shares)), shares, 0, 1e-8, err_msg=seed)
        if options["kernel"] == "gaussian":
            with ev.config(backend="reference"):
                expected = kde.logpdf(points)
            np.testing.assert_allclose(kde.logpdf(points), expected, 1e-8, 1e-8, err_msg=seed)


@pytest.mark.parametrize("h", [1, 2, 2.5, 3.3, 4])
def test_many_ties_on_the_edges_of_a_sweeps_boxes(isa, h, rng):
    data = np.round(5 * rng.normal(size=5000))
    kde = ev.KDE(data, bandwidth=h)
    for points in (
        np.linspace(-15, 15, 61),
        *np.linspace([9, 10, 11], [9.1, 10.1, 11.1], 40).T * h,
    ):
        u = (points[:, None] - data) / h
        np.testing.assert_allclose(kde.cdf(points), ndtr(u).mean(axis=1), 1e-9)
        logs = logsumexp(-u * u / 2, axis=1) - np.log(len(data) * h * np.sqrt(2 * np.pi))
        np.testing.assert_allclose(kde.logpdf(points), logs, 1e-8)


@pytest.mark.parametrize("columns", [(), (2,)])
def test_rows_taken_in_steps_give_the_same_fit(columns, monkeypatch, rng):
    data, logs = rng.normal(size=(100, *columns)), rng.normal(size=100)
    data[::9], logs[:20] = np.nan, -np.inf

    def results():
        kde = ev.KDE(data, bandwidth=0.4, log_weights=logs, nan_policy="omit")
        return np.append(kde.loo_logpdf(), kde.sample(30, rng=0))

    expected = results()
    monkeypatch.setattr(large_arrays, "ROWS_IN_A_STEP", 7)
    np.testing.assert_allclose(results(), expected, 1e-12)
