# The same functions as the reference's, but with positional arguments only.
from ..reference.multivariate import *  # noqa: F403
