"""Type aliases used across the package."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
#: float64, float32, int64 or int32 at any stride: what the core reads without a copy.
Numbers: TypeAlias = NDArray[Any]
if TYPE_CHECKING:
    Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None
else:
    Seed = Any  # naming numpy.random would import it
