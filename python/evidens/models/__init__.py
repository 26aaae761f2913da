"""Models whose evidence is known exactly."""

from .beta_binomial import BetaBinomial
from .coalescent import Coalescent
from .coalescent_posterior import CoalescentPosterior
from .linear_inverse import LinearInverse
from .linear_regression import LinearRegression, NormalInverseGamma
from .normal_mean import NormalMean
from .uniform_pareto import UniformPareto, UniformParetoFit

__all__ = [
    "BetaBinomial",
    "Coalescent",
    "CoalescentPosterior",
    "LinearInverse",
    "LinearRegression",
    "NormalInverseGamma",
    "NormalMean",
    "UniformPareto",
    "UniformParetoFit",
]
