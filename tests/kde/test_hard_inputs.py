"""Inputs that commonly break density estimators, through both front calls and every estimator."""

import numpy as np
import pytest

import evidens as ev

ESTIMATORS = [{}, {"kernel": "epanechnikov"}, {"bias_correction": True}, {"adaptive": True}]


@pytest.fixture(params=["density", "KDE"])
def estimate(request):
    if request.param == "density":
        return ev.density
    return lambda data, points=None, **options: ev.KDE(data, **options).grid(points)


@pytest.mark.parametrize("options", ESTIMATORS, ids=str)
@pytest.mark.parametrize("outlier", [1e4, 1e12, -1e300])
def test_an_outlier_leaves_the_bulk_in_view(estimate, options, outlier, z):
    curve = estimate(np.append(z, outlier), **options)
    assert curve.mass == pytest.approx(1, abs=0.01)
    assert np.interp(0, curve.points, curve.values) == pytest.approx(0.39, abs=0.06)
    assert len(curve.points) < 5000


@pytest.mark.parametrize("options", ESTIMATORS, ids=str)
@pytest.mark.parametrize("size", [500, 60_000])
@pytest.mark.parametrize(
    "shape", ["lognormal", "bounded lognormal", "cauchy", "mostly zero", "far modes"]
)
def test_awkward_shapes_hold_unit_mass(options, size, shape, rng):
    z, u = rng.normal(size=size), rng.random(size)
    data = {
        "cauchy": np.tan(np.pi * u),
        "mostly zero": np.where(u < 0.8, 0, np.exp(z)),
        "far modes": z + 1e11 * (u < 0.5),
    }.get(shape, np.exp(3 * z))
    curve = ev.density(data, bounds=(0, None) if "bounded" in shape else None, **options)
    assert curve.mass == pytest.approx(1, abs=0.01)
    assert curve.values.min() >= 0
    assert len(curve.points) < 200_000


@pytest.mark.parametrize("options", [*ESTIMATORS, {"bounds": (-4, None)}], ids=str)
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-6, 0), (1e4, 0), (1e300, 0), (1e-300, 0), (1, 1e9)]
)
def test_the_curve_transforms_with_the_data(estimate, options, scale, offset, z):
    plain = estimate(z, **options)
    moved = options | ({"bounds": (-4 * scale + offset, None)} if "bounds" in options else {})
    curve = estimate(z * scale + offset, **moved)
    assert curve.bandwidth == pytest.approx(plain.bandwidth * scale, rel=1e-4, abs=0)
    values = np.interp(plain.points, (curve.points - offset) / scale, curve.values * scale)
    np.testing.assert_allclose(values, plain.values, atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"bias_correction": True}])
@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_summaries_transform_with_the_data(options, scale, z):
    def summaries(kde):
        return np.array([kde.mean(), kde.std(), kde.mode(), *kde.interval(), *kde.hdi()[0]])

    scaled = ev.KDE(z * scale, bandwidth=0.4 * scale, **options)
    np.testing.assert_allclose(
        summaries(scaled) / scale, summaries(ev.KDE(z, bandwidth=0.4, **options)), atol=1e-7
    )


def test_nanosecond_times(estimate, z):
    times = (z * 1e12).astype(np.int64) + 1_700_000_000_000_000_000
    curve = estimate(times)
    assert curve.bandwidth == pytest.approx(1e12 * estimate(z).bandwidth, rel=1e-4)
    np.testing.assert_array_equal(curve.values, estimate(times.astype(float)).values)


def test_a_bandwidth_below_the_spacing_of_floats_has_no_default_curve(estimate, z):
    with pytest.raises(ValueError, match="float64 cannot resolve"):
        estimate(1e17 + 100 * z, bandwidth=0.1)


@pytest.mark.parametrize("data", [np.full(50, 0.1), [0.1]])
def test_no_spread_needs_a_given_bandwidth(estimate, data):
    with pytest.raises(ValueError, match="spread"):
        estimate(data)
    assert estimate(data, [0.1], bandwidth=2).values[0] == pytest.approx(1 / np.sqrt(8 * np.pi))
    assert estimate(data, bandwidth=2).mass == pytest.approx(1, abs=0.01)


def test_zero_and_extreme_weights(backend, estimate, z, u):
    def assert_same(first, second):
        np.testing.assert_allclose(first.points, second.points, atol=1e-6)
        np.testing.assert_allclose(first.values, second.values, atol=1e-7)

    weighted = estimate(z, weights=u)
    assert_same(estimate(np.append(z, 1e9), weights=np.append(u, 0)), weighted)
    assert_same(estimate(z, weights=u * 1e-300), weighted)
    assert_same(estimate(z, weights=u * 1e308), weighted)
    assert_same(estimate(z, log_weights=z - 1e4), estimate(z, weights=np.exp(z)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "negative"),
        ([-3, -1, -2], "log_weights"),
        ([0, 0, 0], "all zero"),
        ([1, np.nan, 1], "NaN"),
        ([1, np.inf, 1], "infinite"),
        ([1, 1], "length 3"),
        ([1, 0, 0], "spread|weight"),
        ([1, 1e-30, 1e-30], "spread|weight"),
    ],
)
def test_bad_weights_are_named(estimate, weights, message):
    with pytest.raises(ValueError, match=message):
        estimate([1.0, 2.0, 4.0], weights=weights)


@pytest.mark.parametrize("masked", [False, True])
def test_missing_values_are_an_error_unless_omitted(backend, estimate, masked, z, u):
    data = np.ma.masked_greater(np.append(z, 1e20), 99) if masked else np.append(z, np.nan)
    with pytest.raises(ValueError, match="nan_policy='omit'"):
        estimate(data)
    omitted = estimate(data, 50, bandwidth=0.3, nan_policy="omit", weights=np.append(u, np.nan))
    np.testing.assert_allclose(
        omitted.values, estimate(z, 50, bandwidth=0.3, weights=u).values, atol=1e-14
    )


def test_infinity_is_always_an_error(estimate, z):
    with pytest.raises(ValueError, match="infinite in row 500"):
        estimate(np.append(z, np.inf), nan_policy="omit")


@pytest.mark.parametrize(
    "container",
    [
        lambda z: (z + 1e5).astype("f4"),
        lambda z: (z * 30).astype("i1"),
        lambda z: (z * 30).astype("i4")[::-1],
        lambda z: z.astype(">f8"),
        lambda z: np.column_stack([z, z])[:, :1],
        lambda z: np.frombuffer(b"x" + z.tobytes(), offset=1),
        list,
    ],
)
def test_containers_give_the_float64_result(isa, estimate, container, z):
    data = container(z)
    np.testing.assert_array_equal(
        estimate(data).values, estimate(np.array(data, float).ravel()).values
    )


@pytest.mark.parametrize(
    ("data", "error"),
    [([], ValueError), (["a"], TypeError), ([1j], TypeError), (np.ones((2, 2, 2)), ValueError)],
)
def test_what_is_not_a_sample_is_refused(estimate, data, error):
    with pytest.raises(error, match="data"):
        estimate(data)


def test_a_fit_does_not_follow_later_edits(z, u):
    expected = ev.KDE(z.copy(), weights=u.copy()).logpdf([0, 9])
    kde = ev.KDE(z, weights=u)
    z += 5
    u[:] = 1
    np.testing.assert_array_equal(kde.logpdf([0, 9]), expected)


@pytest.mark.parametrize("options", [*ESTIMATORS, {"bounds": (-4, 4)}], ids=str)
def test_order_and_repeats_act_as_weights(options, z, rng):
    counts, points = rng.integers(1, 4, len(z)), np.linspace(-3, 3, 30)
    options = options | {"bandwidth": 0.3, "effective_size": 500}
    repeated = ev.density(rng.permutation(np.repeat(z, counts)), points, **options)
    np.testing.assert_allclose(
        repeated.values, ev.density(z, points, weights=counts, **options).values, atol=1e-7
    )


def test_a_single_column_is_scored_row_by_row_as_wider_tables_are(z):
    rows, flat = ev.KDE(z[:, None]), ev.KDE(z)
    np.testing.assert_array_equal(rows.logpdf(z[:5, None]), flat.logpdf(z[:5]), strict=True)
    assert flat.pdf(z[:5, None]).shape == (5, 1)
