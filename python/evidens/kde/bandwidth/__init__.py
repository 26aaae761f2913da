"""Choosing the bandwidth of one-dimensional data."""

from .selection import Selection
from .selectors import FAILURES, METHODS, select, settings_for

__all__ = ["FAILURES", "METHODS", "Selection", "select", "settings_for"]
