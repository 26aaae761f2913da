"""The seam between the Python layer and its two backends."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .cpu_quota import cpu_quota
from .errors import warn

BACKENDS = ("compiled", "reference")


@contextmanager
def _brief_spinning() -> Iterator[None]:
    """Have libgomp, if it loads now, spin for about 0.2 ms before its idle threads sleep.

    Its default of several milliseconds is paid at every parallel loop whenever two of its threads
    share a core, as they do on a busy machine. The user's own setting stands.
    """
    if "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "10000"
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]


def _load_core() -> Any:
    """The extension, set up from the environment; None if it cannot be imported."""
    try:
        with _brief_spinning():
            core = importlib.import_module("evidens._core")
        # Without the extension, the folder of type stubs imports as an empty namespace package.
        if not hasattr(core, "use_isa"):
            raise ImportError("it has not been built")
    except ImportError as error:
        if os.environ.get("EVIDENS_BACKEND") != "reference":
            warn(
                f"evidens could not import its compiled extension ({error}), so it uses the far "
                "slower NumPy reference. Reinstall it with a C++20 compiler available."
            )
        return None
    if isa := os.environ.get("EVIDENS_ISA"):
        core.use_isa(isa.lower())
    if not os.environ.get("OMP_NUM_THREADS") and (quota := cpu_quota()):
        core.set_cpu_quota(quota)
    return core


def _default_backend() -> str:
    name = os.environ.get("EVIDENS_BACKEND") or "compiled"
    if name not in BACKENDS:
        raise ValueError(f"EVIDENS_BACKEND is {name!r}; set it to 'compiled' or 'reference'")
    return name if core else "reference"


core = _load_core()
_initial_backend = _default_backend()
backend_name: ContextVar[str] = ContextVar("evidens_backend", default=_initial_backend)


def primitives(area: str) -> Any:
    """``_core.<area>`` or ``reference.<area>``, whichever backend is in use."""
    if backend_name.get() == "compiled":
        return getattr(core, area)
    return importlib.import_module(f"evidens.reference.{area}")


def thread_count() -> int:
    """Threads that a call made now may use."""
    return core.max_threads() if backend_name.get() == "compiled" else 1
