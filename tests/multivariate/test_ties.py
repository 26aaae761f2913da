"""Integer, dyadic and tied rows, which fall on the edges of supports, cells and bounds."""

import numpy as np
import pytest

import evidens as ev

KERNELS = ["gaussian", "epanechnikov", "uniform", "box", "triangular", "biweight", "triweight"]


def random_case(seed):
    """Rows, options, and the axes of a grid on the rows' own lattice."""
    rng = np.random.default_rng(seed)
    d, unit, span = rng.choice([2, 2, 3, 4]), rng.choice([1, 0.125]), rng.choice([1, 4, 12, 60])
    data = unit * rng.binomial(span, rng.choice([0.1, 0.5]), (rng.choice([2, 9, 250, 2500]), d))
    factor = unit * np.diag(rng.choice([0.5, 1, 2, 3, 5, 10, 13], rng.choice([1, d])) * np.ones(d))
    factor[-1, 0] = rng.choice([0, 0, 0.5, -1]) * factor[-1, -1]
    options = {
        "kernel": rng.choice(KERNELS) if rng.random() < 0.7 else "gaussian",
        "bandwidth_matrix": factor @ factor.T,
        "weights": rng.integers(1, 4, len(data)) if rng.random() < 0.4 else None,
    }
    boundary = rng.choice([None, None, "linear", "reflect", "periodic"])
    if boundary and factor.max() < unit * span:
        options |= {"bounds": [(0, unit * span)] * 2 + [None] * (d - 2), "boundary": boundary}
    steps = unit * rng.choice([0.5, 1, 2], d)
    return data, options, tuple(data[0, :, None] + steps[:, None] * np.arange(-6, 7))


@pytest.mark.parametrize("seed", range(40))
def test_compiled_equals_reference(isa, seed):
    data, options, axes = random_case(seed)
    kde = ev.KDE(data, **options)
    picks = np.random.default_rng(seed).integers(13, size=(len(axes), 200))
    points = np.vstack([np.take_along_axis(np.array(axes), picks, 1).T, data[:9]])
    # Scaling to unit mass is the same code on both backends, and slow on the reference.
    unscaled = kde._fit._estimator.log_density
    inside = kde.pdf(points) > 0 if "bounds" in options else slice(None)
    with ev.config(backend="reference"):
        expected = unscaled(points[inside][::-5])
        left_out = unscaled(data[:9], skip=np.arange(len(data))[:9])
    peak = max(expected.max(), left_out.max())
    for found, wanted in (
        (unscaled(points[inside])[::-5], expected),
        (unscaled(data, skip=np.arange(len(data)))[:9], left_out),
    ):
        np.testing.assert_allclose(np.exp(found - peak), np.exp(wanted - peak), 1e-9, 1e-10)
        if options["kernel"] == "gaussian":
            np.testing.assert_allclose(found, wanted, 1e-9, 1e-8)
    if len(axes) < 4:
        exact = kde.pdf(points)
        np.testing.assert_allclose(
            kde.grid(axes).values[*picks], exact[:200], 0, 1e-4 * exact.max()
        )
