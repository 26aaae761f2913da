"""A likelihood as a function of one parameter."""

from dataclasses import dataclass

import numpy as np

from .._support.types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodCurve:
    """A likelihood at chosen values of one parameter.

    Attributes:
        points: The values, in the order given.
        log_likelihood: The log likelihood at each.
        error: Its standard error at each; 0 where no sampling is involved.
    """

    points: Floats
    log_likelihood: Floats
    error: Floats

    @property
    def values(self) -> Floats:
        """The likelihood itself, which may underflow to 0."""
        return np.exp(self.log_likelihood)

    def maximum(self) -> float:
        """The point with the highest likelihood."""
        return float(self.points[np.nanargmax(self.log_likelihood)])

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.points.size} points, highest log likelihood "
            f"{np.nanmax(self.log_likelihood):.6g} at {self.maximum():.6g})"
        )
