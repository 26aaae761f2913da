"""What theory says about the error of a kernel density estimate."""

from .asymptotic import amise, optimal_bandwidth, pointwise_bandwidth
from .benchmarks import marron_wand
from .mixture import NormalMixture

__all__ = ["NormalMixture", "amise", "marron_wand", "optimal_bandwidth", "pointwise_bandwidth"]
