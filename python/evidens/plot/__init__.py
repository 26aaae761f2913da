"""Pictures of results. Each function takes Matplotlib axes, or makes them, and returns them."""

from .bayes import posterior
from .curves import cross_validation, density, groups
from .graphs import network
from .samples import corner, traces
from .surfaces import contours

__all__ = [
    "contours",
    "corner",
    "cross_validation",
    "density",
    "groups",
    "network",
    "posterior",
    "traces",
]
