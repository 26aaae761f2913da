"""From samples to densities to Bayesian evidence.

The public names are listed in ``__init__.pyi``, and each is imported on first use.
"""

import lazy_loader

from ._support import backend as _backend  # noqa: F401  (picks the instruction set at import)

__version__ = "0.1.0"
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    # Keeping the name spares each later use a trip through the import system.
    value = globals()[name] = _import_name(name)
    return value
