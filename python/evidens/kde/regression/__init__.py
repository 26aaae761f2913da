"""Local polynomial regression on the kernel sums."""

from .call import Regression, local_regression

__all__ = ["Regression", "local_regression"]
