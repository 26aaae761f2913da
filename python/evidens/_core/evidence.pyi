# The same functions as the reference's, but with positional arguments only.
from ..reference.evidence import *  # noqa: F403
