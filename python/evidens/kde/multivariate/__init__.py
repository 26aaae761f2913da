"""Density estimation in two or more dimensions, behind the same calls as in one."""

from .cross_validation import cv_score
from .fit import Fit, density
from .selection import Selection, select

__all__ = ["Fit", "Selection", "cv_score", "density", "select"]
