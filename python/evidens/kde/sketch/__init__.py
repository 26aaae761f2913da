"""A bounded, mergeable summary of a one-dimensional stream."""

from .stream import DensitySketch

__all__ = ["DensitySketch"]
