"""Kernel density estimation."""

from .calls import cv_score, density, select_bandwidth
from .fitted import KDE

__all__ = ["KDE", "cv_score", "density", "select_bandwidth"]
