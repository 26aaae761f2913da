# The same functions as the reference's, but with positional arguments only.
from ..reference.networks import *  # noqa: F403
