"""The test densities of Marron and Wand (1992)."""

from .._support.checks import check_count
from .mixture import NormalMixture

#: Each density's name, and the weight, mean and standard deviation of its components.
_DENSITIES: dict[str, list[tuple[float, float, float]]] = {
    "Gaussian": [(1, 0, 1)],
    "skewed unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
    "kurtotic unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 0.1)],
    "outlier": [(0.1, 0, 1), (0.9, 0, 0.1)],
    "bimodal": [(0.5, -1, 2 / 3), (0.5, 1, 2 / 3)],
    "separated bimodal": [(0.5, -1.5, 0.5), (0.5, 1.5, 0.5)],
    "skewed bimodal": [(0.75, 0, 1), (0.25, 1.5, 1 / 3)],
    "trimodal": [(0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)],
    "claw": [(0.5, 0, 1), *((0.1, k / 2, 0.1) for k in range(-2, 3))],
    "double claw": [
        *((0.49, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 350, k / 2, 0.01) for k in range(-3, 4)),
    ],
    "asymmetric claw": [
        (0.5, 0, 1),
        *((2 ** (1 - k) / 31, k + 0.5, 2**-k / 10) for k in range(-2, 3)),
    ],
    "asymmetric double claw": [
        *((0.46, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 300, mean, 0.01) for mean in (-1.5, -1, -0.5)),
        *((7 / 300, mean, 0.07) for mean in (0.5, 1, 1.5)),
    ],
    "smooth comb": [(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)],
    "discrete comb": [
        *((2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)),
        *((1 / 21, 2 * k / 7, 1 / 21) for k in range(8, 11)),
    ],
}


def marron_wand(number: int) -> NormalMixture:
    """One of the 15 normal mixtures of Marron and Wand (1992), numbered from 1."""
    if check_count(number, "number") > len(_DENSITIES):
        raise ValueError(f"number must be from 1 to {len(_DENSITIES)}; got {number}")
    name, components = list(_DENSITIES.items())[number - 1]
    weights, means, stds = zip(*components, strict=True)
    return NormalMixture(weights, means, stds, name=name)
