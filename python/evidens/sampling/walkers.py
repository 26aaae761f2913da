"""The plain data that goes into and out of the core's step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._support.types import Floats


class Walkers(NamedTuple):
    """The state of many chains or particles."""

    #: (walker, frame, dim): white coordinates, then the same point in each shape of the mixture.
    frames: Floats
    log_likelihood: Floats
    #: Proposals accepted in the call that returned this state.
    accepted: NDArray[np.int64]
    #: Each walker's random stream, and the position in them.
    keys: NDArray[np.uint64]
    step: int

    @property
    def white(self) -> Floats:
        """(walker, dim)."""
        return self.frames[:, 0]


class Move(NamedTuple):
    """The settings of a step; see `step.move`."""

    beta: float
    jump_rate: float
    temperature: float = 1.0
    correction: float = 1.0


class Trace(NamedTuple):
    """Where to store every `thin`-th state: arrays of (walker, draw, width) and (walker, draw)."""

    draws: Floats
    log_likelihood: Floats
    thin: int
    #: Store white coordinates, not parameters.
    white: bool
    #: The coordinates to store; all of them if empty.
    keep: tuple[int, ...]
