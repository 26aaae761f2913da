"""SciPy's newer distribution objects, given the interface of its frozen ones."""

from typing import Any

import numpy as np

_NEWER_NAMES = {
    "ppf": "icdf",
    "isf": "iccdf",
    "sf": "ccdf",
    "logsf": "logccdf",
    "std": "standard_deviation",
    "var": "variance",
}


def as_frozen(value: Any) -> Any:
    """A frozen distribution for ``stats.Normal()`` and its kin; anything else is left as it is.

    The families that SciPy has in both forms become its own frozen ones, which files can hold.
    """
    if not hasattr(value, "iccdf"):
        return value
    from scipy import stats

    if any(kind.__name__ == "DiscreteDistribution" for kind in type(value).__mro__):
        return value
    if isinstance(value, stats.Normal):
        return stats.norm(value.mu, value.sigma)
    if isinstance(value, stats.Uniform):
        return stats.uniform(value.a, value.b - value.a)
    return Frozen(value)


class Frozen:
    """A continuous random variable under the older names for its methods."""

    def __init__(self, variable: Any) -> None:
        self.variable, self.name = variable, " ".join(str(variable).split())
        #: The ends stand in for the parameters: they are arrays if those are.
        self.args, self.kwds = variable.support(), dict[str, Any]()

    @property
    def dist(self) -> "Frozen":
        """The family, of which this is the only member."""
        return self

    def rvs(self, size: Any = (), random_state: Any = None) -> Any:
        """Independent draws."""
        return self.variable.sample(size, rng=random_state)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self.variable, _NEWER_NAMES.get(name, name))
        return lambda *points: method(*(np.asarray(x, float) for x in points))

    def __repr__(self) -> str:
        return self.name
