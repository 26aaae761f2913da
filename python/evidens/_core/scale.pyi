# The same functions as the reference's, but with positional arguments only.
from ..reference.scale import *  # noqa: F403
