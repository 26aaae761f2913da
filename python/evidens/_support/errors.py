"""Warning classes, and warnings that point at the user's own line."""

import os
import sys
import warnings

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class EvidensWarning(UserWarning):
    """Base class of every warning from evidens."""


class ConvergenceWarning(EvidensWarning):
    """A sampler or an evidence estimate stopped short of what was asked."""


def warn(message: str, category: type[EvidensWarning] = EvidensWarning) -> None:
    """Warn at the first caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
