"""Density estimation in one dimension."""

from ..bandwidth import Selection
from .criteria import cv_score
from .fit import Fit, density, select

__all__ = ["Fit", "Selection", "cv_score", "density", "select"]
