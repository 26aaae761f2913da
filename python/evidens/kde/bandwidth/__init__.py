"""Choosing the bandwidth of one-dimensional data."""

from .selection import Selection
from .selectors import METHODS, select

__all__ = ["METHODS", "Selection", "select"]
