import numpy as np
import pytest

PROFILES = {
    "gaussian": lambda u: np.exp(-0.5 * np.minimum(abs(u), 1e3) ** 2) / np.sqrt(2 * np.pi),
    "epanechnikov": lambda u: 0.75 * (1 - np.clip(u, -1, 1) ** 2),
    "uniform": lambda u: 0.5 * (abs(u) <= 1),
    "box": lambda u: 1.0 * (abs(u) <= 0.5),
    "triangular": lambda u: np.maximum(1 - abs(u), 0),
    "biweight": lambda u: 15 / 16 * ((1 - np.clip(u, -1, 1)) * (1 + np.clip(u, -1, 1))) ** 2,
    "triweight": lambda u: 35 / 32 * ((1 - np.clip(u, -1, 1)) * (1 + np.clip(u, -1, 1))) ** 3,
}


@pytest.fixture(params=PROFILES)
def kernel(request):
    return request.param


@pytest.fixture
def textbook():
    """The kernel sum written out, sharing no code with either backend."""

    def density(data, points, h, kernel="gaussian", weights=None):
        u = (np.asarray(points, float)[:, None] - np.asarray(data, float)) / h
        return np.average(PROFILES[kernel](u), axis=1, weights=weights) / h

    return density


@pytest.fixture
def z(rng):
    return rng.normal(size=500)


@pytest.fixture
def u():
    return np.random.default_rng(1).random(500)
