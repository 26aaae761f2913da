"""A density for each of many groups, on shared points."""

from .call import density_by_group
from .table import DensityTable

__all__ = ["DensityTable", "density_by_group"]
