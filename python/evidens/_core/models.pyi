# The same functions as the reference's, but with positional arguments only.
from ..reference.models import *  # noqa: F403
