import pickle

import numpy as np
import pytest

import evidens as ev


def test_published_constants():
    assert ev.kernel("gaussian").efficiency == pytest.approx(0.9512, abs=5e-5)
    assert ev.kernel("uniform").efficiency == pytest.approx(0.9295, abs=5e-5)
    assert ev.kernel("epanechnikov").canonical_scale == pytest.approx(15**0.2)
    assert ev.kernel("gaussian").equivalent_bandwidth(1, "epanechnikov") == pytest.approx(
        2.2138, abs=1e-4
    )
    assert ev.kernel("uniform").equivalent_bandwidth(1, "box") == pytest.approx(2)


def test_signed_kernels_have_their_textbook_forms(backend):
    u = np.linspace(-1, 1, 9)
    normal = np.exp(-u * u / 2) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(ev.kernel("gaussian", 4)(u), (3 - u**2) / 2 * normal)
    np.testing.assert_allclose(ev.kernel("gaussian", 6)(u), (15 - 10 * u**2 + u**4) / 8 * normal)
    np.testing.assert_allclose(
        ev.kernel("epanechnikov", 4)(u), 15 / 32 * (3 - 10 * u**2 + 7 * u**4)
    )


@pytest.mark.parametrize("order", [2, 4, 6])
def test_constants_are_the_kernels_integrals(kernel, order):
    shape = ev.kernel(kernel, order)
    nodes, rule = np.polynomial.legendre.leggauss(20)
    u = (np.arange(-12, 12, 0.5)[:, None] + (nodes + 1) / 4).ravel()
    mass = shape(u) * np.tile(rule / 4, 48)
    moments = [mass @ u**power for power in range(order + 1)]
    np.testing.assert_allclose(
        moments, [1] + [0] * (order - 1) + [shape.leading_moment], atol=1e-12
    )
    assert shape.second_moment == pytest.approx(moments[2], abs=1e-12)
    assert shape.roughness == pytest.approx(mass @ shape(u))
    assert pickle.loads(pickle.dumps(shape)) is shape


def test_bandwidths_do_not_convert_between_orders():
    with pytest.raises(ValueError, match="order"):
        ev.kernel("gaussian", 4).equivalent_bandwidth(1, "gaussian")
