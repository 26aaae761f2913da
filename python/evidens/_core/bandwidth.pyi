# The same functions as the reference's, but with positional arguments only.
from ..reference.bandwidth import *  # noqa: F403
