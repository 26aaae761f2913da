"""White coordinates turned so that a wide design reads only the first few of them."""

from typing import Any

import numpy as np

from .._support.blas import one_blas_thread, product
from .._support.types import Floats
from .factors import interruptible, lower_inverse
from .maps import Dense, Map

MIN_ROWS, MAX_ENTRIES = 16, 1 << 24
#: Turning a draw back costs as much as the design does in two moves, and set-up in hundreds.
MIN_STRIDE = 8


def may_rotate(proposal: str, stride: int) -> bool:
    """Whether any white axes will do, and draws are enough moves apart to gain from other ones."""
    return proposal == "prior" and stride >= MIN_STRIDE


def is_wide(design: Dense) -> bool:
    """Whether a step spends enough on the design for a rotation to pay."""
    return MIN_ROWS <= design.outputs <= design.inputs // 2 and design.matrix.size <= MAX_ENTRIES


class Rotated(Map):
    """`transform` after the rotation Q for which `design` Q is a lower triangle, then zeros.

    N(0, I) and the textbook step look the same from every direction, so chains keep their law, and
    a step costs rows^2 / 2 products, not rows x dim. Q is applied only to draws that are stored,
    as the reflections I - Y T Y' of a QR factorisation.
    """

    @one_blas_thread()
    def __init__(self, transform: Map, design: Dense) -> None:
        rows, dim = design.matrix.shape
        packed, scales = interruptible(np.linalg.qr, design.matrix.T, mode="raw")
        reflections = np.triu(packed, 1) + np.eye(rows, dim)
        overlaps = np.tril(product(reflections, reflections.T), -1) * scales + np.eye(rows)
        triangle = lower_inverse(overlaps).T * scales
        self._inner = Dense(np.zeros(rows), reflections)
        self._outer = Dense(np.zeros(dim), product(reflections.T, -triangle))
        self._transform, self.inputs, self.outputs = transform, dim, transform.outputs
        #: The design, on the turned coordinates.
        self.design = Dense(design.shift, np.tril(packed))

    def _build(self, backend: Any) -> Any:
        rotation = backend.low_rank_map(self._inner.core, self._outer.core)
        return backend.composed_map(rotation, self._transform.core)

    @one_blas_thread()
    def turn(self, white: Floats) -> Floats:
        """The turned coordinates of each row of the prior's own."""
        return white + self._inner.adjoint(self._outer.adjoint(white))
