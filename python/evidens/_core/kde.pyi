# The same functions as the reference's, but with positional arguments only.
from ..reference.kde import *  # noqa: F403
