import ctypes
import pickle

import numpy as np
import pytest
from scipy import special, stats

import evidens as ev
from evidens.likelihoods import Compiled, LinearGaussian, Logistic, Poisson, Probit, StudentT

C_FUNCTION = ctypes.CFUNCTYPE(
    ctypes.c_double, ctypes.POINTER(ctypes.c_double), ctypes.c_int64, ctypes.c_void_p
)


def check_against_scipy(rng, size, dim, batch):
    design = None if dim is None else rng.normal(size=(size, dim)) / dim**0.5
    points = rng.normal(size=(batch, dim or size))
    fitted = points if design is None else points @ design.T
    values, scales = rng.normal(size=size), rng.uniform(0.5, 2, size)
    outcomes, counts = rng.random(size) < 0.4, rng.poisson(3, size)
    for like, terms in (
        (LinearGaussian(design, values, scales), stats.norm.logpdf(values, fitted, scales)),
        (Logistic(design, outcomes), stats.bernoulli.logpmf(outcomes, special.expit(fitted))),
        (Probit(design, outcomes), stats.norm.logcdf(np.where(outcomes, fitted, -fitted))),
        (Poisson(design, counts, values), stats.poisson.logpmf(counts, np.exp(fitted + values))),
        (StudentT(design, values, 3.5, scales), stats.t.logpdf(values, 3.5, fitted, scales)),
    ):
        np.testing.assert_allclose(like(points), terms.sum(axis=1), rtol=1e-12)
        assert like(points[-1]) == like(points)[-1]


SHAPES = [(1, 1, 1), (7, 3, 2), (9, None, 3), (70, 131, 15), (33, 260, 7), (4500, 2, 5)]


@pytest.mark.parametrize(("size", "dim", "batch"), SHAPES)
def test_built_ins_are_the_normalised_densities(isa, rng, size, dim, batch):
    check_against_scipy(rng, size, dim, batch)


@pytest.mark.parametrize(("size", "dim", "batch"), SHAPES[:4])
def test_the_reference_gives_the_same_densities(rng, size, dim, batch):
    with ev.config(backend="reference"):
        check_against_scipy(rng, size, dim, batch)


def test_far_tails_keep_their_digits(isa):
    x = np.r_[-np.logspace(-3, 6, 200), 0, np.logspace(-3, 6, 200)][:, None]
    for like, exact in (
        (Probit(None, [1]), special.log_ndtr),
        (Logistic(None, [1]), special.log_expit),
    ):
        np.testing.assert_allclose(like(x), exact(x[:, 0]), rtol=2e-14, atol=2e-14)
    assert Poisson(None, [2])([800.0]) == -np.inf
    logs = np.linspace(-60, 709.7, 1001)
    np.testing.assert_allclose(Poisson(None, [0])(logs[:, None]), -np.exp(logs), 2e-15, 1e-42)
    assert Probit(None, np.ones(200))(np.full(200, -1e30)) == pytest.approx(-1e62)
    assert StudentT(None, [0], 1e12, 1)([2.0]) == pytest.approx(stats.norm.logpdf(2), abs=1e-9)


def test_later_edits_do_not_reach_a_likelihood(rng):
    design, counts, offset = rng.normal(size=(6, 2)), np.arange(6.0), np.zeros(6)
    like = Poisson(design, counts, offset)
    before = pickle.loads(pickle.dumps(like))([0.1, 0.2])
    design[:], counts[:], offset[:] = 1, 1, 1
    assert like([0.1, 0.2]) == before


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Logistic(np.ones((2, 1)), [-1, 1]), "outcomes must be 0 or 1"),
        (lambda: Probit(np.ones((3, 2)), [0, 1]), "design must have a row for each of the 2"),
        (lambda: Poisson(None, [1.5]), "counts must be whole"),
        (lambda: Poisson(None, [1, 2], [0, 0, 0]), "offset must be one number or 2"),
        (lambda: LinearGaussian([[np.nan]], [1], 1), "matrix contains NaN"),
        (lambda: LinearGaussian([[1]], np.ma.masked_all(1), 1), "observed contains NaN"),
        (lambda: LinearGaussian([[1]], [1], 0), "noise_std must be positive"),
        (lambda: StudentT(None, [], 3, 1), "at least one entry"),
        (lambda: StudentT(None, [1], -3, 1), "df must be positive"),
        (lambda: Logistic(None, [0, 1])([1, 2, 3]), r"parameters must have shape \(2,\)"),
    ],
)
def test_bad_data_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_numba_function_gives_the_draws_of_the_same_python_function(backend, short_run):
    numba = pytest.importorskip("numba")

    @numba.cfunc("float64(CPointer(float64), int64, voidptr)")
    def function(point, dim, data):
        centre = numba.carray(data, 2, np.float64)
        return -((point[0] - centre[0]) ** 2) - (point[dim - 1] - centre[1]) ** 2

    centre, prior = np.array([1.0, 2.0]), ev.GaussianPrior([0, 0])
    like = Compiled(function, centre)
    centre[:] = 0
    ours = short_run(like, prior, proposal="prior")
    plain = short_run(lambda x: -((x[0] - 1) ** 2) - (x[1] - 2) ** 2, prior, proposal="prior")
    np.testing.assert_array_equal(ours.draws, plain.draws)
    with pytest.raises(TypeError, match="wrap it"):
        ev.sample_pcn(function, prior)


def test_ctypes_and_cffi_pointers_receive_their_data():
    def read(point, dim, data):
        return point[dim - 1] * ctypes.cast(data, ctypes.POINTER(ctypes.c_double))[0]

    factor = ctypes.c_double(3.0)
    for data in (factor, ctypes.pointer(factor), ctypes.addressof(factor), np.array([3.0])):
        assert Compiled(C_FUNCTION(read), data)([1.0, 2.0]) == 6

    ffi = pytest.importorskip("cffi").FFI()
    signature = "double(const double*, int64_t, void*)"
    function = ffi.callback(signature, lambda x, n, data: x[n - 1] * ffi.cast("double*", data)[0])
    assert Compiled(function, ffi.new("double[]", [4.0]))([1.0, 2.0]) == 8
    with pytest.raises(TypeError, match="signature"):
        Compiled(ffi.callback("double(double)", abs))


def test_anything_but_a_fitting_c_function_is_refused():
    for function in (abs, C_FUNCTION(), ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)):
        with pytest.raises(TypeError, match="function must"):
            Compiled(function)
    with pytest.raises(TypeError, match="data must"):
        Compiled(C_FUNCTION(lambda *_: 0.0), [1.0])
