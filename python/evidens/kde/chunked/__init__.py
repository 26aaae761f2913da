"""Densities of data that is read a chunk at a time: Dask arrays and memory-mapped files."""

from .curves import density

__all__ = ["density"]
