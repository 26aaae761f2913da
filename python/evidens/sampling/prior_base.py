"""What every prior provides: a map from white coordinates, which are N(0, I), to parameters."""

from typing import Any, ClassVar, Self

import numpy as np

from .._support.arrays import finite_floats, positive_floats
from .._support.backend import primitives
from .._support.checks import check_count
from .._support.randomness import as_generator
from .._support.types import Floats, Seed
from .maps import Affine, Map

MAX_DIM = 1 << 24
#: Most rows of a dense covariance matrix.
MAX_COVARIANCE_DIM = 1 << 14
#: Most numbers in one array of draws (16 GiB).
MAX_STORED_VALUES = 1 << 31


class Prior:
    """A distribution of `dim` parameters."""

    _kind: ClassVar[str]
    #: From white coordinates to parameters. It may have more or fewer inputs than outputs.
    transform: Map

    @property
    def dim(self) -> int:
        """The number of parameters."""
        return self.transform.outputs

    def sample(self, size: int, rng: Seed = None) -> Floats:
        """Independent draws, of shape ``(size, dim)``."""
        width = max(self.dim, self.transform.inputs)
        size = check_count(size, "size", minimum=0, maximum=MAX_STORED_VALUES // width)
        return self.transform(normals(as_generator(rng), size, self.transform.inputs))

    def marginal(self, index: int) -> Any:
        """The prior of one parameter, with the methods of a frozen SciPy distribution."""
        raise NotImplementedError

    def support(self, index: int) -> tuple[float | None, float | None] | None:
        """The bounds of one parameter, with None for an open end; None if it has none."""
        return None

    def _whiten(self, points: Floats) -> Floats:
        """White coordinates that `transform` takes to each row."""
        raise NotImplementedError

    def _state(self) -> dict[str, Any] | None:
        """Arrays and JSON values that rebuild the prior; None if there are none."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        raise NotImplementedError


class NormalPrior(Prior):
    """A prior whose transform is affine."""

    transform: Affine
    #: The mean and the standard deviation of each parameter.
    mean: Floats
    std: Floats

    def marginal(self, index: int) -> Any:
        """The prior of one parameter, as a frozen SciPy distribution."""
        from scipy.stats import norm

        return norm(self.mean[index], self.std[index])


def normals(rng: "np.random.Generator", count: int, dim: int) -> Floats:
    """Rows of standard normals from the core, which is several times faster than NumPy."""
    key = int(rng.random() * 2**53) << 11
    return primitives("sampling").normals(key, count * dim).reshape(count, dim)


def per_entry(values: Any, name: str, size: int, *, positive: bool = False) -> Floats:
    """A finite vector of length `size`, from one number or from that many."""
    array = positive_floats(values, name) if positive else finite_floats(values, name)
    if array.shape not in ((), (size,)):
        raise ValueError(f"{name} must be one number or {size} of them; got shape {array.shape}")
    return np.broadcast_to(array, (size,))
