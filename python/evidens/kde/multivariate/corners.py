"""A kernel's mass and moments where the bounds of two or three axes meet.

Whitened, the bounds are a slanted box about the kernel's centre. Each face spans a pyramid with the
centre, and as the kernel is radial, the pyramid's moments are one integral over the face.
"""

from itertools import combinations_with_replacement

import numpy as np

from ..._support.types import Floats
from .factors import triangular
from .radial import Radial, gauss_legendre

#: Along each side of a face, by the number of axes.
_NODES = {2: 20, 3: 12}
_NODES_AT_ONCE = 2**14


def corner_moments(
    kernel: Radial, directions: Floats, below: Floats, above: Floats
) -> tuple[Floats, Floats, Floats]:
    """The log mass, mean m and V^-1 m of the kernel cut to (axis, point) ends.

    The ends are in standard deviations, and `directions` is a root of the axes' correlation.
    """
    end, (count, size) = kernel.reach / kernel.deviation, below.shape
    ends = np.clip([below, above], -end, end)
    raw, step = (
        np.zeros((count + 1, count + 1, size)),
        _NODES_AT_ONCE // _NODES[count] ** (count - 1),
    )
    for axis in range(count):
        order = np.roll(np.arange(count), -axis)
        factor, places = triangular(directions[order]), np.r_[0, order + 1]
        for start in range(0, size, step):
            part = slice(start, start + step)
            raw[places[:, None], places, part] += _pyramids(kernel, factor, ends[:, order, part])
    mass = np.maximum(raw[0, 0], 1e-36)
    means, diagonal = raw[0, 1:] / mass, np.diag_indices(count)
    covariance = raw[1:, 1:] / mass - means * means[:, None]
    # The floor matters only where the box leaves far less room than the kernel is wide.
    covariance[diagonal] = np.maximum(covariance[diagonal], 1e-3) + 1e-9
    return np.log(mass), means, np.linalg.solve(covariance.T, means.T[..., None])[..., 0].T


def _pyramids(kernel: Radial, factor: Floats, ends: Floats) -> Floats:
    """The integrals of (1, u) (1, u)^T over the pyramids on the first axis's two faces."""
    count, size = ends.shape[1:]
    shares, weights = gauss_legendre(_NODES[count])
    # Arrays run over the nodes along each side so far, then the two faces, then the points.
    whitened, coordinates, volumes = [ends[:, 0]], [ends[:, 0]], np.abs(ends[:, 0])
    for axis in range(1, count):
        middle = sum(entry * each for entry, each in zip(factor[axis], whitened, strict=False))
        slant, shape = max(factor[axis, axis], 1e-12), (-1,) + (1,) * volumes.ndim
        # The nodes crowd about the foot of the perpendicular, where the integrand has its peak.
        first, last = (np.arcsinh((end - middle) / slant) for end in ends[:, axis])
        along = np.sinh(first + (last - first) * shares.reshape(shape))
        volumes = volumes * (last - first) * weights.reshape(shape) * np.sqrt(1 + along**2)
        whitened.append(along)
        coordinates.append(middle + slant * along)
    terms = kernel.sector_moments(np.sqrt(sum(each**2 for each in whitened)), count)
    terms *= volumes
    moments, factors = np.empty((count + 1, count + 1, size)), [np.ones(1), *coordinates]
    for i, j in combinations_with_replacement(range(count + 1), 2):
        products = terms[(i > 0) + (j > 0)] * (factors[i] * factors[j])
        moments[i, j] = moments[j, i] = products.reshape(-1, size).sum(axis=0)
    return moments
