"""Products and factors that are made in pieces, so that Ctrl-C is heard."""

import _thread
import threading

import numpy as np
import pytest

from evidens._support import blas
from evidens.sampling import factors


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(blas, "_PIECE", 100)


@pytest.mark.parametrize("shape", [(2, 3, 4), (41, 5, 7), (5, 41, 7), (3, 2, 400)])
def test_a_product_is_the_plain_one(rng, shape):
    left, right = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    np.testing.assert_allclose(blas.product(left, right), left @ right, atol=1e-13)


def test_a_factor_keeps_the_inner_products(rng):
    matrix = rng.normal(size=(43, 5))
    upper = blas.upper_factor(matrix)
    np.testing.assert_allclose(upper.T @ upper, matrix.T @ matrix, atol=1e-12)


def test_a_triangle_and_its_inverse_in_pieces(rng, monkeypatch):
    monkeypatch.setattr(factors, "_WHOLE_TRIANGLE", 18)
    lower = np.linalg.cholesky(matrix := np.cov(rng.normal(size=(41, 99))))
    np.testing.assert_allclose(factors.cholesky(matrix), lower, atol=1e-13)
    np.testing.assert_allclose(factors.lower_inverse(lower), np.linalg.inv(lower), atol=1e-13)


def test_a_long_factorisation_passes_on_its_error_and_ctrl_c():
    large, finish = np.zeros((401, 401)), threading.Event()
    with pytest.raises(np.linalg.LinAlgError):
        factors.interruptible(np.linalg.cholesky, large)
    with pytest.raises(KeyboardInterrupt):
        factors.interruptible(lambda _: _thread.interrupt_main() or finish.wait(60), large)
    finish.set()
