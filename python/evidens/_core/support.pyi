# The same functions as the reference's, but with positional arguments only.
from ..reference.support import *  # noqa: F403
