"""Products and factors that are made in pieces, so that Ctrl-C is heard."""

import numpy as np
import pytest

from evidens._support import blas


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
