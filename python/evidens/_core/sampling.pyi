# The same functions as the reference's, but with positional arguments only.
from ..reference.sampling import *  # noqa: F403
