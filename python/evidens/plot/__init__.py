"""Pictures of results. Each function takes Matplotlib axes, or makes them, and returns them."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "plots need Matplotlib: pip install 'evidens[plot]'", name="matplotlib"
    ) from error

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
