"""Log likelihoods that run in the compiled core.

Each is a normalised density, constants included. Call one on a parameter vector, or on a batch of
them in rows. A design has a row for each observation and no implicit intercept; None stands for
the identity.
"""

import math
from typing import Any

import numpy as np

from ._support.blas import upper_factor
from ._support.checks import check_positive
from ._support.types import Floats
from .sampling.factors import interruptible
from .sampling.maps import Dense
from .sampling.pointer import Compiled
from .sampling.prior_base import per_entry
from .sampling.regression import Regression, observations

__all__ = ["Compiled", "LinearGaussian", "Logistic", "Poisson", "Probit", "StudentT"]

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class LinearGaussian(Regression):
    """``observed = matrix @ parameters + noise``, with independent normal noise.

    Args:
        matrix: Shape ``(n, dim)``, or None for the identity.
        observed: Shape ``(n,)``.
        noise_std: One standard deviation, or one for each observation.
    """

    _term = "square"
    _factor = -0.5

    def __init__(self, matrix: Any, observed: Any, noise_std: Any) -> None:
        observed = observations(observed, "observed")
        std = per_entry(noise_std, "noise_std", len(observed), positive=True)
        self._set_predictors(matrix, "matrix", -observed / std, 1 / std)
        self._constant = -float(np.log(std).sum()) - len(std) * _LOG_ROOT_TWO_PI
        if isinstance(design := self._design, Dense) and design.outputs > 2 * design.inputs + 8:
            # A rotation keeps the residual's length and leaves only dim + 1 rows.
            triangle = interruptible(upper_factor, np.c_[design.matrix, design.shift])
            self._design = Dense(triangle[:, -1].copy(), triangle[:, :-1])

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        return -predictors, np.ones_like(predictors)


class _Binary(Regression):
    def __init__(self, design: Any, outcomes: Any) -> None:
        outcomes = observations(outcomes, "outcomes")
        if (other := outcomes[(outcomes != 0) & (outcomes != 1)]).size:
            raise ValueError(f"outcomes must be 0 or 1; found {other[0]:g}. Recode the classes.")
        self._set_predictors(design, "design", np.zeros(len(outcomes)), 2 * outcomes - 1)


class Logistic(_Binary):
    """Outcomes that are 1 with probability ``1 / (1 + exp(-design @ parameters))``.

    Args:
        design: Shape ``(n, dim)``, or None for the identity.
        outcomes: Zeros and ones, or booleans.
    """

    _term = "log_logistic"

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        miss = 1 / (1 + np.exp(np.minimum(predictors, 700)))
        return miss, miss * (1 - miss)


class Probit(_Binary):
    """Outcomes that are 1 with probability ``Phi(design @ parameters)``.

    Args:
        design: Shape ``(n, dim)``, or None for the identity.
        outcomes: Zeros and ones, or booleans.
    """

    _term = "log_normal_cdf"

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        from scipy.special import erfcx

        slope = math.sqrt(2 / math.pi) / erfcx(-predictors / math.sqrt(2))
        return slope, np.clip(slope * (slope + predictors), 0, 1)


class Poisson(Regression):
    """Counts with mean ``exp(design @ parameters + offset)``.

    Args:
        design: Shape ``(n, dim)``, or None for the identity.
        counts: Whole numbers, none negative.
        offset: The log exposure: one number, or one for each count.
    """

    _term = "count_minus_rate"
    _counts: Floats

    def __init__(self, design: Any, counts: Any, offset: Any = 0.0) -> None:
        from scipy.special import gammaln

        self._counts = counts = observations(counts, "counts")
        if (other := counts[(counts < 0) | (counts != np.floor(counts))]).size:
            raise ValueError(f"counts must be whole numbers, none negative; found {other[0]:g}")
        offset = per_entry(offset, "offset", len(counts))
        self._set_predictors(design, "design", offset, np.ones(len(counts)))
        self._constant = -float(gammaln(counts + 1).sum())
        self._ceiling = math.log1p(counts.max()) + 6

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        rate = np.exp(predictors)
        return self._counts - rate, rate


class StudentT(Regression):
    """``observed = design @ parameters + scale * noise``, with independent Student-t noise.

    Args:
        design: Shape ``(n, dim)``, or None for the identity.
        observed: Shape ``(n,)``.
        df: Degrees of freedom.
        scale: One scale, or one for each observation.
    """

    _term = "log1p_square"
    _concave = False

    def __init__(self, design: Any, observed: Any, df: float, scale: Any) -> None:
        from scipy.special import betaln

        observed, df = observations(observed, "observed"), check_positive(df, "df")
        width = per_entry(scale, "scale", len(observed), positive=True) * math.sqrt(df)
        self._set_predictors(design, "design", -observed / width, 1 / width)
        self._factor = -(df + 1) / 2
        self._constant = -float(np.log(width).sum() + len(width) * betaln(df / 2, 0.5))

    def _derivatives(self, predictors: Floats) -> tuple[Floats, Floats]:
        weight = -2 * self._factor / (1 + predictors**2)
        # The weight of reweighted least squares, scaled to have the Fisher information as its mean.
        return -weight * predictors, weight * self._factor / (self._factor - 1)
