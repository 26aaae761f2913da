import numpy as np
import pytest

import evidens as ev
from evidens._support.backend import primitives

SHAPES = {
    "normal": lambda z: z,
    "every magnitude": lambda z: np.sinh(np.clip(200 * z, -710, 710)),
    "infinite": lambda z: np.where(abs(z) > 2, np.inf * z, z),
    "subnormal": lambda z: z * 1e-321,
    "mostly signed zeros": lambda z: z * (abs(z) > 1.5),
    "a cluster and an outlier": lambda z: np.append(1e9 + z[1:], -1e300),
    "falling float32": lambda z: np.sort(z).astype("f4")[::-1],
    "integers": lambda z: (3 * z).astype("i8"),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("size", "threads"), [(1, 1), (25, 1), (3001, 1), (180_001, 3)])
def test_sorts_equal_a_stable_sort(shape, size, threads, rng):
    values, weights = SHAPES[shape](rng.normal(size=size)), rng.random(size)
    order, support = np.argsort(values, kind="stable"), primitives("support")
    with ev.config(threads=threads):
        np.testing.assert_array_equal(support.sort(values, None)[0], values[order])
        np.testing.assert_array_equal(support.sort(values, weights)[1], weights[order])
        np.testing.assert_array_equal(support.sort_with_order(values)[1], order)


@pytest.mark.parametrize("size", [100, 50_000])
def test_a_value_edited_to_nan_loses_no_row(size, rng):
    values = rng.choice([np.nan, -np.nan, 1.0, -2.0], size)
    order = primitives("support").sort_with_order(values)[1]
    np.testing.assert_array_equal(np.sort(order), np.arange(size))
