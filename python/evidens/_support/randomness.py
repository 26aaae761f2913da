"""The `rng` argument of the public calls."""

import numpy as np

from .types import Seed


def as_generator(rng: Seed) -> "np.random.Generator":
    """The generator itself, or a new one from anything that NumPy takes as a seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(
            "rng must be a seed (an integer, 0 or more), a numpy.random.Generator, or None for "
            f"fresh randomness; got {rng!r:.80}"
        ) from None
